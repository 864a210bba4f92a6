import type { Column } from '../column.ts';

/**
 * Stores the value that some text spells in a row that the column has room for. If it spells none, gives the
 * reason as a phrase that follows the value and does not repeat it, such as `is not a number`.
 * Strings are taken as they are, so the caller vouches for their UTF-8.
 */
export type Parser = (
  bytes: Buffer,
  start: number,
  end: number,
  column: Column,
  row: number,
) => string | undefined;
