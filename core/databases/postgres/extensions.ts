import { hasCode } from '../../support/errors.ts';
import type { Client } from './client.ts';
import type { Relation } from './relation.ts';

/** A table whose rows an extension keeps elsewhere than in its pages, so that it has no usable `ctid` or size. */
export type ManagedTable =
  /** TimescaleDB. Its chunks inherit from it, keep its constraints, and may be compressed. */
  | { kind: 'hypertable'; timeColumn: string }
  /** Citus. Its shards lie on other servers. */
  | { kind: 'distributed'; bytes: number };

export async function findManagedTable(client: Client, table: Relation): Promise<ManagedTable | undefined> {
  const { oid, tables, hasTimescale, hasCitus } = table;
  if (hasTimescale) {
    const timeColumn = await client.value(`
      SELECT column_name FROM timescaledb_information.dimensions, pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE c.oid = ${oid} AND hypertable_schema = nspname AND hypertable_name = relname AND dimension_number = 1`);
    if (timeColumn) return { kind: 'hypertable', timeColumn };
  }
  const isListed = `SELECT 1 FROM pg_dist_partition WHERE logicalrelid = ${oid}::regclass`;
  if (!hasCitus || !(await client.value(isListed))) return undefined;
  const size = `SELECT sum(citus_table_size(part::regclass)) FROM unnest('{${tables}}'::oid[]) AS part`;
  const bytes = await client.value(size).catch((error: unknown) => {
    // Citus cannot measure every table, and the size only decides the number of splits.
    if (!hasCode(error, 'DATABASE', 'DENIED')) throw error;
  });
  return { kind: 'distributed', bytes: Number(bytes ?? 0) };
}
