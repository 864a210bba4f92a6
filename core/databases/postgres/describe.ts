import { type Field, JDBC } from '../../batch/types.ts';
import { SluiceError } from '../../errors.ts';
import type { Description, Source } from '../database.ts';
import { chooseColumns, queryAsTable, selectFrom, sourceLabel } from '../source-sql.ts';
import { mapFields } from '../type-mapping.ts';
import { explain, PAGES_TO_COUNT, samplePages } from './estimate.ts';
import { quoteName } from './quote.ts';
import { findRelation, type Relation } from './relation.ts';
import type { PostgresSession } from './session.ts';
import {
  fieldType,
  MONEY,
  type PostgresType,
  resolveTypes,
  selection,
  type TypeId,
  type Wire,
} from './types.ts';

export interface PostgresDescription extends Description {
  /** The FROM item. For a table or view, its quoted name with its schema. */
  from: string;
  /** Absent for a query. */
  oid?: number;
  /** The type of each of `columns`. */
  types: PostgresType[];
  /** For each of `fields`: what is selected, and what it is decoded to before any cast. */
  selected: { sql: string; wire: Wire; field: Field }[];
  /** Present if all rows lie in the server's own pages, where they can be sampled and have a `ctid`. */
  storage?: { pages: number; lastPage: number; analysed: boolean; ctidReadable: boolean };
  /** Some rows come from another server, which no snapshot covers. */
  hasForeignRows: boolean;
}

export function asPostgres(description: Description): PostgresDescription {
  if ('selected' in description) return description as PostgresDescription;
  throw new SluiceError('INTERNAL', `Another engine described ${description.label}.`);
}

export function columnType({ columns, types }: PostgresDescription, name: string): PostgresType {
  return types[columns.findIndex((column) => column.name === name)];
}

export async function describe(session: PostgresSession, source: Source): Promise<PostgresDescription> {
  const { table, query = '' } = source;
  const label = sourceLabel(source);
  const relation = table === undefined ? undefined : await findRelation(session, { ...source, table });
  const from = relation?.sql ?? queryAsTable('postgres', query);
  const found: (TypeId & { name: string; sourceType?: string; notNull?: boolean })[] =
    relation?.columns ?? (await session.run(`SELECT * FROM ${from} LIMIT 0`))[0].columns;
  const types = await resolveTypes(session, found);
  const chosen = chooseColumns(
    found.map(({ name }, at) => ({ name, type: types[at] })),
    source,
  );
  const { decoded, fields } = mapFields(
    chosen.map(({ name, type }) => ({ name, ...fieldType(type) })),
    source,
    label,
  );
  const selected = chosen.map(({ name, type }, at) => {
    const field = decoded[at];
    // Mapped to a number, money loses its currency sign and separators.
    if (type.oid === MONEY && fields[at].jdbcType !== JDBC.VARCHAR)
      return { sql: `${quoteName(name)}::numeric::text`, wire: 'bytes' as const, field };
    return { ...selection(quoteName(name), type, field.type.kind === 'string'), field };
  });
  // A parent's constraints bind neither the tables that inherit from it nor foreign ones.
  const constrained =
    relation && !relation.hasForeignRows && (relation.kind === 'p' || relation.tables === 1);
  if (source.where !== undefined) await explain(session, selectFrom('postgres', source, from, '1'));
  return {
    source,
    dialect: 'postgres',
    label,
    kind: !relation ? 'query' : relation.kind === 'v' ? 'view' : 'table',
    fields,
    columns: found.map(({ name, sourceType, notNull }, at) => ({
      name,
      sourceType: sourceType ?? types[at].name,
      nullable: !(constrained && notNull),
      unconstrained: types[at].scalar.unconstrained,
    })),
    primaryKey: constrained ? relation.primaryKey : [],
    from,
    oid: relation?.oid,
    types,
    selected,
    ...(await measure(session, from, relation, chosen.map(({ name }) => quoteName(name)).join(', '))),
  };
}

async function measure(
  session: PostgresSession,
  from: string,
  relation: Relation | undefined,
  list: string,
): Promise<Pick<PostgresDescription, 'estimatedRows' | 'estimatedBytes' | 'storage' | 'hasForeignRows'>> {
  // An export's account may be allowed to insert and nothing else.
  if (relation && !relation.readable)
    return {
      estimatedRows: relation.rows ?? 0,
      estimatedBytes: relation.bytes,
      hasForeignRows: relation.hasForeignRows,
    };
  if (!relation || relation.kind === 'v' || relation.hasForeignRows) {
    const plan = await explain(session, `SELECT ${list} FROM ${from}`);
    return {
      estimatedRows: plan.rows,
      estimatedBytes: plan.rows * plan.width,
      hasForeignRows: plan.uses('Foreign Scan'),
    };
  }
  const { pages, lastPage, bytes, rows, ctidReadable } = relation;
  const countSample = async () => {
    const sample = samplePages(from, pages, PAGES_TO_COUNT);
    return Math.round(
      Number((await session.query(`SELECT count(*) FROM ${sample.from}`)).rows[0][0]) / sample.share,
    );
  };
  return {
    estimatedRows: rows ?? (await countSample()),
    estimatedBytes: bytes,
    storage: { pages, lastPage, analysed: rows !== null, ctidReadable },
    hasForeignRows: false,
  };
}
