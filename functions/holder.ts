import { lambda } from './handler.ts';
import { holdUntilHandover, type Lane } from './handover.ts';

export const handler = lambda((lane: Lane) => lane, holdUntilHandover);
