import { JDBC } from '../../batch/types.ts';
import type { Description, SqlSource } from '../database.ts';
import { chooseColumns, queryAsTable, selectFrom, sourceLabel } from '../source-sql.ts';
import { mapFields } from '../type-mapping.ts';
import { explain, PAGES_TO_COUNT, samplePages } from './estimate.ts';
import { findManagedTable, type ManagedTable } from './extensions.ts';
import { quoteName, syntax } from './dialect.ts';
import { locate, type Relation } from './relation.ts';
import type { Client } from './client.ts';
import type { TypeId } from './type-id.ts';
import { fieldType, MONEY, type PostgresType, resolveTypes, selection, type Wire } from './types.ts';

export interface PostgresDescription extends Description {
  /** Absent for a query. */
  oid?: number;
  /** The type of each of `columns`. */
  types: PostgresType[];
  /** How each of `fields` travels. */
  wires: Wire[];
  /** Present if all rows lie in the server's own pages, where they can be sampled and have a `ctid`. */
  storage?: { pages: number; lastPage: number; analysed: boolean; ctidReadable: boolean };
  /** Some rows come from another server, which no snapshot covers. */
  hasForeignRows: boolean;
}

type Size = Pick<PostgresDescription, 'estimatedRows' | 'estimatedBytes' | 'storage' | 'hasForeignRows'>;

const ROW_OVERHEAD_BYTES = 28;

export function columnType({ columns, types }: PostgresDescription, name: string): PostgresType {
  return types[columns.findIndex((column) => column.name === name)];
}

export async function describe(client: Client, asked: SqlSource): Promise<PostgresDescription> {
  const { source, relation } = await locate(client, asked);
  const label = sourceLabel(source);
  const managed = relation && (await findManagedTable(client, relation));
  const from = relation?.sql ?? queryAsTable(syntax, source.query ?? '');
  const found: (TypeId & { name: string; sourceType?: string; notNull?: boolean; hasOldNulls?: boolean })[] =
    relation?.columns ?? (await client.run(`SELECT * FROM ${from} LIMIT 0`))[0].columns;
  const types = await resolveTypes(client, found);
  const typed = found.map(({ name }, at) => ({ name, type: types[at] }));
  const chosen = chooseColumns(typed, source);
  const natural = chosen.map(({ name, type }) => ({ name, ...fieldType(type) }));
  const { decoded, fields } = mapFields(natural, source, label);
  const selected = chosen.map(({ name, type }, at) => {
    // Mapped to a number, money loses its currency sign and separators.
    if (type.oid === MONEY && fields[at].jdbcType !== JDBC.VARCHAR)
      return { sql: `${quoteName(name)}::numeric::text`, wire: 'bytes' as const };
    return selection(quoteName(name), type, decoded[at].type.kind === 'string');
  });
  // A parent's constraints bind neither the tables that inherit from it nor foreign ones.
  const constrained =
    relation &&
    !relation.hasForeignRows &&
    (relation.kind === 'p' || relation.tables.length === 1 || managed?.kind === 'hypertable');
  const list = chosen.map(({ name }) => quoteName(name)).join(', ');
  if (source.where !== undefined) await explain(client, selectFrom({ syntax, source, from }, '1'));
  const hasPages = relation?.isHeap && relation.kind !== 'v' && !relation.hasForeignRows && !managed;
  // An export's account may be allowed to insert and nothing else.
  const size =
    relation && (hasPages || !relation.readable)
      ? await measureByCatalog(client, relation)
      : await measureByPlan(client, `SELECT ${list} FROM ${from}`, managed);
  return {
    source,
    syntax,
    label,
    kind: !relation ? 'query' : relation.kind === 'v' ? 'view' : 'table',
    fields,
    columns: found.map(({ name, sourceType, notNull, hasOldNulls }, at) => ({
      name,
      sourceType: sourceType ?? types[at].name,
      nullable: !(constrained && notNull && !hasOldNulls),
      unconstrained: types[at].scalar.unconstrained,
    })),
    primaryKey: constrained ? relation.primaryKey : [],
    storedBy: managed?.kind === 'hypertable' ? managed.timeColumn : undefined,
    from,
    oid: relation?.oid,
    types,
    decoded,
    expressions: selected.map(({ sql }) => sql),
    wires: selected.map(({ wire }) => wire),
    ...size,
  };
}

async function measureByPlan(client: Client, select: string, managed?: ManagedTable): Promise<Size> {
  const { rows: planned, width, isRemote } = await explain(client, select);
  // The plan of a distributed table gives a fixed number of rows.
  const isDistributed = managed?.kind === 'distributed';
  const rows = isDistributed ? Math.round(managed.bytes / (width + ROW_OVERHEAD_BYTES)) : planned;
  return { estimatedRows: rows, estimatedBytes: rows * width, hasForeignRows: isDistributed || isRemote };
}

async function measureByCatalog(client: Client, relation: Relation): Promise<Size> {
  const { pages, lastPage, bytes, rows, ctidReadable, hasForeignRows } = relation;
  const size = { estimatedRows: rows ?? 0, estimatedBytes: bytes, hasForeignRows };
  if (!relation.readable) return size;
  if (rows === null) {
    const { from, share } = samplePages(relation.sql, pages, PAGES_TO_COUNT);
    size.estimatedRows = Math.round(Number(await client.value(`SELECT count(*) FROM ${from}`)) / share);
  }
  return { ...size, storage: { pages, lastPage, analysed: rows !== null, ctidReadable } };
}
