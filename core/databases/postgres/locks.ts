import { quoted, SluiceError, unlessDenied } from '../../support/errors.ts';
import type { Description } from '../database.ts';
import { selectFrom } from '../source-sql.ts';
import type { Client } from './client.ts';
import { quoteText } from './dialect.ts';
import { explain } from './estimate.ts';

/*
 * A snapshot covers rows, not the catalog: each statement finds its tables, partitions and files as they are at that
 * moment. A statement locks all that it finds, through views and queries too, so a transaction's locks tell what it read.
 */

export interface LockedRelation {
  /** Changes with the relation's oid, its file, its name, and a view's definition. */
  identity: string;
  /** Quoted, with its schema where the search path would find another. */
  sql: string;
  name: string;
  isStored: boolean;
  /** The snapshot does not know the relation's file, in which it would see no rows. */
  isNewer: boolean;
}

/** The functions read the catalog as it is now, and the subqueries as the snapshot has it. Indexes are left out. */
export const LOCKED_RELATIONS = `
  SELECT json_build_object('sql', sql, 'name', names[cardinality(names)], 'isStored', file IS NOT NULL,
    'identity', concat_ws(' ', relation, file, (SELECT md5(ev_action) FROM pg_rewrite WHERE ev_class = relation AND ev_type = '1'), sql),
    'isNewer', file IS NOT NULL AND file IS DISTINCT FROM (SELECT relfilenode FROM pg_class WHERE oid = relation))
  FROM (SELECT DISTINCT relation FROM pg_lock_status() WHERE pid = pg_backend_pid() AND relation >= 16384) AS locks,
    pg_relation_filenode(relation) AS file, textin(regclassout(relation)) AS sql, parse_ident(sql) AS names
  WHERE pg_index_has_property(relation, 'index_scan') IS NULL ORDER BY relation`;

export function relationsChanged({ label, source }: Description, how: string): SluiceError {
  const problem = `The tables behind ${label} changed during the run: ${how}.`;
  return new SluiceError('SNAPSHOT_LOST', problem, { subject: { table: source.table } });
}

/**
 * Fails unless the source consists of the `expected` relations. Tables that have joined it with no rows in the
 * snapshot, as a new partition does, are added to those.
 */
export async function requireRelations(
  client: Client,
  description: Description,
  expected: Set<string>,
  locked: LockedRelation[],
): Promise<void> {
  const extra = locked.filter(({ identity }) => !expected.has(identity));
  if (locked.length - extra.length < expected.size)
    throw relationsChanged(description, 'one was replaced, rewritten or taken away');
  if (extra.length === 0) return;
  // A function's tables are locked only once it has run, and are in no plan.
  const { tables } = await explain(client, selectFrom(description, description.expressions.join(', ')));
  for (const relation of extra) {
    if (tables.includes(relation.name)) {
      if (!(await showsNoRows(client, relation)))
        throw relationsChanged(description, `${quoted(relation.sql)} was added`);
      expected.add(relation.identity);
    } else if (relation.isNewer) {
      throw relationsChanged(description, `${quoted(relation.sql)} was created or rewritten`);
    }
  }
}

/** A table that is newer than the snapshot can still show rows: those of COPY FREEZE. */
async function showsNoRows(client: Client, { sql, isStored }: LockedRelation): Promise<boolean> {
  if (!isStored) return false;
  // This much needs no privilege on a partition itself.
  if ((await client.value(`SELECT pg_relation_size(${quoteText(sql)})`)) === '0') return true;
  return (await client.query(`SELECT 1 FROM ONLY ${sql} LIMIT 1`).catch(unlessDenied))?.rows.length === 0;
}
