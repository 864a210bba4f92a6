import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { Sequence, Target, TargetColumn, ValueLimits } from '../loader.ts';
import { findNamed, sourceLabel } from '../source-sql.ts';
import { sequencesSql } from './load-sequences.ts';
import { quoteText } from './quote.ts';
import { findRelation } from './relation.ts';
import type { PostgresSession } from './session.ts';
import { fieldType, type PostgresType, resolveTypes, type TypeId } from './types.ts';

/** The types whose binary form we write. A numeric is among them where it is read as a decimal. */
const BINARY =
  /^(boolean|bytea|(big|small)int|integer|text|json|real|double precision|character( varying)?|date|timestamp(tz)?)$/;
const NAME_BYTES = 63;
const MONEY_DIGITS = 2;

async function queryJson<T>(session: PostgresSession, sql: string): Promise<T[]> {
  const { rows } = await session.query(`SELECT row_to_json(found) FROM (${sql}) AS found`);
  return rows.map(([json]) => JSON.parse(json ?? '') as T);
}

export async function describeTable(
  session: PostgresSession,
  table: string,
  schema?: string,
): Promise<Target> {
  const { oid, columns } = await findRelation(session, { table, schema });
  // Through JSON, since older servers lack some of these columns.
  const facts = await queryJson<{
    generated: string | null;
    identity: string | null;
    collate: string | null;
  }>(
    session,
    `SELECT to_jsonb(a) ->> 'attgenerated' AS generated, to_jsonb(a) ->> 'attidentity' AS identity,
       (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation c WHERE c.oid = attcollation) AS "collate"
     FROM pg_attribute a WHERE attrelid = ${oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
  );
  const names = (numbers: string) =>
    `ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = ${oid} AND attnum = ANY (${numbers}))`;
  const constraints = await queryJson<Target['constraints'][number]>(
    session,
    `SELECT conname AS name, ${names('conkey')} AS columns, false AS indexed FROM pg_constraint WHERE conrelid = ${oid}
     UNION ALL SELECT relname, ${names('indkey')}, true FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = ${oid}`,
  );
  // COPY ignores rules, and is refused for views and under row-level security.
  const [own] = await queryJson<Pick<Target, 'schema' | 'name' | 'bulk'>>(
    session,
    `SELECT nspname AS schema, relname AS name,
       relkind IN ('r', 'p') AND NOT relhasrules AND NOT row_security_active(c.oid) AS bulk
     FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ${oid}`,
  );
  const sequences = await queryJson<Sequence & { column: string }>(session, sequencesSql(oid));
  const types = await resolveTypes(session, columns);
  return {
    ...own,
    label: sourceLabel({ table, schema }),
    kind: 'table',
    transactional: true,
    rowByRow: false,
    constraints,
    columns: columns.map(({ name, sourceType }, at) => ({
      ...toColumn(name, types[at], sourceType + (facts[at].collate ?? '')),
      generated: facts[at].generated ? 'always' : facts[at].identity === 'a' ? 'on-insert' : undefined,
      sequence: sequences.find(({ column }) => column === name),
    })),
  };
}

interface Routine {
  schema: string;
  name: string;
  kind: string | null;
  parameters: (TypeId & { name: string; sqlType: string })[];
}

export async function describeRoutine(
  session: PostgresSession,
  typed: string,
  schema?: string,
): Promise<Target> {
  const [, qualifier = schema, bare = typed] = /^([^."]+)\.(.+)$/s.exec(typed) ?? [];
  const all = await queryJson<Routine>(
    session,
    `SELECT nspname AS schema, proname AS name, to_jsonb(p) ->> 'prokind' AS kind,
       ARRAY(SELECT json_build_object('oid', type::int8, 'modifier', -1, 'sqlType', format_type(type, -1),
           'name', coalesce(nullif(proargnames[place], ''), '$' || place))
         FROM unnest(coalesce(proallargtypes, proargtypes::oid[])) WITH ORDINALITY AS parameter(type, place)
         WHERE coalesce(proargmodes[place], 'i') IN ('i', 'b') ORDER BY place) AS parameters
     FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
     WHERE lower(proname) = lower(btrim(${quoteText(bare)}, '"'))
       AND ${qualifier === undefined ? 'pg_function_is_visible(p.oid)' : `lower(nspname) = lower(${quoteText(qualifier)})`}`,
  );
  const routine = findNamed(all, bare);
  const label = `procedure ${quoted(typed)}`;
  if (!routine) throw new SluiceError('NOT_FOUND', `There is no ${label}.`, 'Check its name and schema.');
  if (all.filter(({ name }) => name === routine.name).length > 1)
    throw new SluiceError(
      'USAGE',
      `The ${label} is overloaded.`,
      `Give ${setting('call')} a wrapper with a name of its own.`,
    );
  const types = await resolveTypes(session, routine.parameters);
  return {
    label,
    kind: routine.kind === 'p' ? 'procedure' : 'function',
    schema: routine.schema,
    name: routine.name,
    columns: routine.parameters.map(({ name, sqlType }, at) => toColumn(name, types[at], sqlType)),
    transactional: true,
    rowByRow: true,
    bulk: false,
    constraints: [],
  };
}

function toColumn(name: string, type: PostgresType, sqlType: string): TargetColumn {
  const field = fieldType(type);
  const binary = BINARY.test(type.name) || field.type.kind === 'decimal';
  return { name, ...field, sqlType, limits: limitsOf(type), transfer: binary ? 'binary' : undefined };
}

/** The bits of an interval's type modifier that say which fields it keeps, smallest field first. */
const INTERVAL_FIELDS = [
  ['second', 12],
  ['minute', 11],
  ['hour', 10],
  ['day', 3],
  ['month', 1],
  ['year', 2],
] as const;

function limitsOf({ name, modifier }: PostgresType): ValueLimits {
  const fractionDigits = modifier < 0 ? 6 : Math.min(6, modifier & 0xffff);
  switch (name.replace('[]', '')) {
    case 'character varying':
      return modifier < 0 ? {} : { characters: modifier - 4 };
    case 'name':
      return { bytes: NAME_BYTES };
    case 'numeric':
      return modifier < 0 ? {} : { fractionDigits: ((modifier - 4) << 21) >> 21 };
    case 'money':
      return { fractionDigits: MONEY_DIGITS };
    case 'time':
      return { fractionDigits, form: 'time' };
    case 'timetz':
    case 'timestamp':
    case 'timestamptz':
      return { fractionDigits };
    case 'interval':
      return {
        fractionDigits,
        smallestUnit: INTERVAL_FIELDS.find(([, bit]) => (modifier >> (16 + bit)) & 1)?.[0],
      };
    default:
      return {};
  }
}
