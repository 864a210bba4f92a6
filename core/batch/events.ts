import type { Field } from './types.ts';

/**
 * What a log says of each of its rows, as a batch beside them. Within a stream, a later row has a greater position.
 * Between streams, only the time tells.
 */
export const EVENT_FIELDS: readonly Field[] = [
  { name: 'stream', type: { kind: 'int32' } },
  { name: 'position', type: { kind: 'int64' } },
  { name: 'time', type: { kind: 'int64' } },
  { name: 'deletes', type: { kind: 'boolean' } },
];

/** The places of those fields. */
export const [STREAM, POSITION, TIME, DELETES] = [0, 1, 2, 3];
