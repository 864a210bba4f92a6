import { randomBytes } from 'node:crypto';
import { Column } from '../../batch/column.ts';
import { columnList, type Loader, type Rows, type TargetColumn } from '../../databases/loader.ts';
import { SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import { queryNumber } from './connection.ts';
import { errorAt } from './read.ts';
import { type Counts, NO_ROWS, type Plan, type StagedSplit, type Table, type Writer } from './state.ts';
import { insertInto, insertRows, REPEATED_KEY } from './statements.ts';

/** Rows staged for an update carry their split in the high word, and their number in it, from 1, in the low. */
const ORIGIN: TargetColumn = {
  name: '_sluice_row',
  type: { kind: 'int64' },
  sqlType: 'bigint',
  limits: {},
  transfer: 'binary',
};
const ROWS_PER_SPLIT = 2 ** 32;
const ALL = '1 = 1';
const UPDATE_PART_ROWS = 100_000;
/** Each part scans the whole staging table. */
const MAX_UPDATE_PARTS = 16;

function stagedColumns({ columns, keys }: Plan): TargetColumn[] {
  return keys.length > 0 ? [...columns, ORIGIN] : columns;
}

export async function createStaging({ plan, loader }: Writer, temporary: boolean): Promise<Table> {
  const name = `${plan.runTable ?? '_sluice'}_${randomBytes(5).toString('hex')}`;
  const table = { schema: plan.target.schema, name };
  return { ...(await loader.createStaging(table, stagedColumns(plan), temporary)), bulk: true };
}

export function stageRows({ plan, loader }: Writer, table: Table, split: number, rows: Rows) {
  const fields = stagedColumns(plan);
  return insertRows(loader, table, fields, plan.keys.length > 0 ? withOrigins(fields, split, rows) : rows);
}

function withOrigins(fields: TargetColumn[], split: number, rows: Rows): Rows {
  const origins = new Column(ORIGIN.type, 0);
  let count = 0;
  return (consume) =>
    rows((batch) => {
      origins.reserveRows(batch.rows);
      origins.valid.fill(1);
      for (let row = 0; row < batch.rows; row++) {
        origins.words[row * 2] = ++count;
        origins.words[row * 2 + 1] = split;
      }
      return consume({ fields, columns: [...batch.columns, origins], rows: batch.rows });
    });
}

/** The condition for a split's staged rows from `start` up to `end`. */
export function originRange(split: number, start: number, end: number): string {
  const base = split * ROWS_PER_SPLIT;
  return `s.${ORIGIN.name} > ${base + start} AND s.${ORIGIN.name} <= ${base + end}`;
}

/** MySQL collects an UPDATE's new values in a temporary table, which is slow once it spills to disk. */
function updateParts(split: number, rows: number): string[] {
  const size = Math.max(UPDATE_PART_ROWS, Math.ceil(rows / MAX_UPDATE_PARTS));
  return Array.from({ length: Math.ceil(rows / size) }, (_, part) =>
    originRange(split, part * size, (part + 1) * size),
  );
}

type Staged = Pick<StagedSplit, 'table' | 'rows'>;

function selectUnion({ session }: Loader, columns: { name: string }[], staged: Staged[], where = ''): string {
  const list = columnList(session, columns);
  return staged.map(({ table }) => `SELECT ${list} FROM ${table} ${where}`).join(' UNION ALL ');
}

/** The server compares the keys, under the target's collation. A NULL key matches nothing, so it repeats nothing. */
export async function refuseRepeatedKeys(writer: Writer, staged: Staged[]) {
  const { plan, loader } = writer;
  const { session } = loader;
  const keys = plan.keys.map((name) => ({ name }));
  const present = plan.keys.map((name) => `${session.quoteName(name)} IS NOT NULL`).join(' AND ');
  const union = selectUnion(loader, [...keys, ORIGIN], staged);
  // The comment has MySQL sort the keys, which is faster than grouping them on disk.
  const select = `SELECT /*! SQL_BIG_RESULT */ max(${ORIGIN.name}) FROM (${union}) s WHERE ${present}
     GROUP BY ${columnList(session, keys)} HAVING count(*) > 1`;
  const { rows } = await session.query(session.limitSql(select, 1));
  if (rows.length === 0) return;
  const origin = Number(rows[0][0]);
  const [split, ordinal] = [Math.floor(origin / ROWS_PER_SPLIT), (origin % ROWS_PER_SPLIT) - 1];
  throw await errorAt(writer, split, ordinal, { columns: plan.keys, message: REPEATED_KEY });
}

/** A crash of the server empties unlogged tables, and anyone may write to a user's staging table. */
export async function checkStaged(loader: Loader, staged: Staged[]): Promise<void> {
  for (const { table, rows } of staged) {
    const found = await queryNumber(loader, `SELECT count(*) FROM ${table}`);
    if (found === rows) continue;
    throw new SluiceError(
      'CONFLICT',
      `${rows} rows were staged in ${table}, but it holds ${found}: the server has restarted, or something else writes there.`,
      'Run the export again.',
    );
  }
}

/** On PostgreSQL one statement, so that a row may refer to a later one. MySQL would first copy a UNION. */
export async function insertStaged({ plan, loader }: Writer, staged: Staged[]): Promise<Counts> {
  const { session } = loader;
  const insert = insertInto(loader, loader.tableSql(plan.target), plan.columns);
  const where = `WHERE ${loader.stagedCondition}`;
  let inserted = 0;
  for (const tables of plan.target.rowByRow ? staged.map((table) => [table]) : [staged])
    inserted += (await session.query(`${insert} ${selectUnion(loader, plan.columns, tables, where)}`))
      .affectedRows;
  const rows = sumBy(staged, (table) => table.rows);
  // If they are all there, a trigger has skipped some, or sent them elsewhere.
  if (inserted !== rows) await checkStaged(loader, staged);
  return { ...NO_ROWS, rows, inserted };
}

/** Applies the staged rows that meet `condition`. The update key alone decides which rows match. */
export async function updateStaged(
  { run, plan, loader }: Writer,
  { table: source, rows, split }: StagedSplit,
  condition?: string,
): Promise<Counts> {
  const { session } = loader;
  const { target, keys, columns } = plan;
  const table = loader.tableSql(target);
  const match = keys.map((key) => `t.${session.quoteName(key)} = s.${session.quoteName(key)}`).join(' AND ');
  const set = columns.map(({ name }) => name).filter((name) => !keys.includes(name));
  const parts = condition ? [condition] : target.rowByRow ? updateParts(split, rows) : [ALL];
  await loader.prepareJoins(target, keys);
  const on = `${match} AND ${loader.stagedCondition}`;
  let matched = 0;
  for (const part of set.length > 0 ? parts : [])
    matched += (await session.query(loader.updateSql(target, { from: source, on, part, keys, set })))
      .affectedRows;
  const absent = `FROM ${source} s LEFT JOIN ${table} t ON ${match}
    WHERE t.${session.quoteName(keys[0])} IS NULL AND ${condition ?? ALL} AND ${loader.stagedCondition}`;
  const list = columns.map(({ name }) => `s.${session.quoteName(name)}`).join(', ');
  const upsert = run.job.to.updateMode === 'allowinsert';
  const missing = upsert
    ? (await session.query(`${insertInto(loader, table, columns)} SELECT ${list} ${absent}`)).affectedRows
    : await queryNumber(loader, `SELECT count(*) ${absent}`);
  // No lock keeps others from adding a key between the two statements. On PostgreSQL a trigger may skip a row too.
  if (target.rowByRow && !condition && set.length > 0 && matched + missing < rows) {
    const message = `Another session added some of the exported keys to ${target.label} during the update.`;
    throw new SluiceError('DATABASE', message, { wayOut: 'Run the export again.', transient: true });
  }
  return { rows, inserted: upsert ? missing : 0, updated: rows - missing, unmatched: upsert ? 0 : missing };
}
