import { mysql } from './mysql/engine.ts';
import { postgres } from './postgres/engine.ts';

/** The registry. A new engine is a folder beside these, and an entry here. */
export const ENGINES = [mysql, postgres];

export type ConnectorName = (typeof ENGINES)[number]['connector'];

export const CONNECTOR_NAMES = ENGINES.map(({ connector }) => connector);
