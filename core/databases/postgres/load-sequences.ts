import type { Sequence } from '../loader.ts';
import { lockSql } from './load-receipts.ts';
import { quoteText } from './dialect.ts';
import type { Client } from './client.ts';

/**
 * `setval` would move a sequence back if an application had just drawn past the value. So a short way is covered by
 * drawing the numbers, and only one this long, which nobody covers within a statement, is jumped.
 */
const MOST_DRAWN = 10_000n;

/** The sequences of a table's columns. A partition has those of its parents too, and a view of one table, that table's. */
export function sequencesSql(oid: number): string {
  const isRelation = (column: string) => `${column} = 'pg_class'::regclass`;
  return String.raw`
    WITH RECURSIVE base(oid, depth) AS (
      SELECT ${oid}::oid, 0
      UNION SELECT next.oid, depth + 1 FROM base, LATERAL (
        SELECT inhparent AS oid FROM pg_inherits WHERE inhrelid = base.oid
        UNION ALL SELECT min(refobjid) FROM pg_rewrite r
          JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND ${isRelation('refclassid')}
          WHERE ev_class = base.oid AND ev_type = '1' AND refobjid <> base.oid HAVING count(DISTINCT refobjid) = 1
      ) AS next WHERE depth < 16)
    SELECT attname AS "column", format('%s.%I', relnamespace::regnamespace, relname) AS name, seqincrement::text AS increment,
      (CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END)::text AS "end"
    FROM base JOIN pg_attribute ON attrelid = base.oid LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum,
      LATERAL (
        SELECT objid AS id FROM pg_depend WHERE d.oid IS NULL AND ${isRelation('classid')} AND ${isRelation('refclassid')}
          AND refobjid = attrelid AND refobjsubid = attnum AND deptype IN ('a', 'i')
        UNION SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid
          AND ${isRelation('refclassid')} AND pg_get_expr(adbin, adrelid) ~ '^\(?nextval\(''[^'']*''::regclass\)(\)::[a-z ]+)?$'
      ) AS used JOIN pg_sequence ON seqrelid = used.id JOIN pg_class c ON c.oid = seqrelid
    ORDER BY depth`;
}

export async function advance(
  client: Client,
  sequence: Sequence,
  value: bigint,
): Promise<string | undefined> {
  const { name } = sequence;
  const [text, increment] = [quoteText(name), BigInt(sequence.increment)];
  const before = increment > 0 ? '<' : '>';
  const advice = `SELECT setval(${text}, ${value}) FROM ${name} WHERE last_value ${before}= ${value}`;
  const first = async (sql: string) => (await client.query(sql)).rows.at(0) ?? [];

  // The lock keeps two exports from undoing each other's jump. The name alone is an error without the schema's USAGE.
  const privileges = ['SELECT', 'USAGE', 'UPDATE'].map((name) => `has_sequence_privilege(c.oid, '${name}')`);
  const rights = await first(
    `${lockSql(name)}; SELECT ${privileges} FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
     WHERE format('%s.%I', relnamespace::regnamespace, relname) = ${text} AND has_schema_privilege(relnamespace, 'USAGE')`,
  );
  const [mayRead, mayUse, mayUpdate] = rights.map((right) => right === 't');
  if (!mayRead && !mayUse) return advice;
  const [last] = await first(
    mayRead
      ? `SELECT last_value::numeric - CASE WHEN is_called THEN 0 ELSE ${increment} END FROM ${name}`
      : `SELECT coalesce(pg_sequence_last_value(${text}), nextval(${text}))`,
  );
  const steps = (value - BigInt(last!)) / increment;
  if (steps <= 0) return undefined;
  // In whole steps, so that sequences which interleave stay apart.
  const goal = BigInt(last!) + steps * increment;
  if (steps > MOST_DRAWN ? !mayUpdate : !mayUpdate && !mayUse) return advice;
  await client.query(
    steps > MOST_DRAWN
      ? `SELECT setval(${text}, ${goal}) WHERE coalesce(pg_sequence_last_value(${text}) ${before} ${goal}, true)`
      : `WITH RECURSIVE drawn(n) AS (SELECT nextval(${text}) UNION ALL SELECT nextval(${text}) FROM drawn WHERE n ${before} ${goal})
         SELECT count(*) FROM drawn`,
  );
  return undefined;
}
