// Notices that a table's ids have started again, by looking at a few of its rows in every run.
import { createHash } from 'node:crypto';
import { compareValues, normalValue } from './check-column.ts';
import type { Samples } from './checkpoint.ts';
import { joinWithOr } from './condition.ts';
import type { SourceProbe } from './probe.ts';

const ROWS_AT_EACH_END = 8;
const MOST_COLUMNS = 16;
/** A check value may have many rows, and the one with the least key stands for it. */
const MOST_ROWS = 1000;
/** With fewer changed rows than this, an update is likelier than new rows. */
const ROWS_TO_JUDGE_BY = 3;

const byId = (left: { id: string }, right: { id: string }) => compareValues('number', left.id, right.id);

export interface SampleRequest {
  /** The lowest and highest check value now. */
  ends: string[];
  before?: Samples;
  /** Whether a column's values must leave no trace. */
  isHidden(column: string): boolean;
}

/** The rows at both ends of the source, and those that were sampled before. None where it cannot tell rows apart. */
export async function readSamples(
  probe: SourceProbe,
  { ends, before, isHidden }: SampleRequest,
): Promise<Samples | undefined> {
  const { session, description, sql } = probe;
  const { column } = probe.check;
  const imported = description.columns.filter(
    ({ name }) => name !== column && description.fields.some((field) => field.name === name),
  );
  const visible = imported.filter(({ name }) => !isHidden(name));
  // Hidden values are hashed only together, and only where nothing else tells rows apart.
  const groups = (visible.length > 0 ? visible.map((each) => [each]) : [imported])
    .slice(0, MOST_COLUMNS)
    .filter((group) => group.length > 0);
  const keys = description.primaryKey;
  const near = ends.map((end, isHighest) => {
    if (!/^-?\d+$/.test(end)) return `${sql} = ${end}`;
    const low = BigInt(end) - BigInt(isHighest * (ROWS_AT_EACH_END - 1));
    return `${sql} BETWEEN ${low} AND ${low + BigInt(ROWS_AT_EACH_END - 1)}`;
  });
  const old = before?.rows.length ? [`${sql} IN (${before.rows.map(({ id }) => id).join(', ')})`] : [];
  const list = [column, ...keys, ...groups.flat().map(({ name }) => name)]
    .map((name) => session.quoteName(name))
    .join(', ');
  // A row that has only left the filter is still the same row.
  const whole = hasOwnIds(probe)
    ? { ...description, source: { ...description.source, where: undefined } }
    : description;
  const { rows } = await session.query(
    session.limitSql(session.probeSql(whole, list, joinWithOr([...near, ...old])), MOST_ROWS),
  );
  const byValue = new Map(
    rows
      .map((row) => [JSON.stringify(row.slice(0, 1 + keys.length)), row] as const)
      .sort(([left], [right]) => (left < right ? 1 : -1))
      .map(([, row]) => [normalValue('number', row[0] ?? ''), row.slice(1 + keys.length)]),
  );
  const isAmbiguous = keys.length === 0 && byValue.size < rows.length;
  if (rows.length === MOST_ROWS || byValue.has(undefined) || isAmbiguous) return undefined;
  const hash = (values: (string | null)[]) => groups.map(({ length }) => shortHash(values.splice(0, length)));
  return {
    columns: groups.map((group) => group.map(({ name, sourceType }) => `${name} ${sourceType}`).join(', ')),
    rows: [...byValue].map(([id, values]) => ({ id: id!, hashes: hash(values) })).sort(byId),
    storage: await session.storageId(description),
  };
}

/** Whether an id that is absent is sure to have been deleted. */
export function hasOwnIds({ description: { primaryKey }, check }: SourceProbe): boolean {
  return primaryKey.length === 1 && primaryKey[0] === check.column;
}

/** An id that seems to name another row than it did, if there is one. */
export function findReusedId(before: Samples, now: Samples): string | undefined {
  const shared = now.columns.flatMap((column, at) =>
    before.columns.includes(column) ? [[before.columns.indexOf(column), at]] : [],
  );
  const pairs = before.rows.flatMap((old) => {
    const row = now.rows.find(({ id }) => id === old.id);
    return row ? { old, row, same: shared.map(([was, is]) => old.hashes[was] === row.hashes[is]) } : [];
  });
  const returned = pairs.find(({ old, same }) => old.gone && same.includes(false));
  if (returned) return returned.old.id;
  if (pairs.length === 0) {
    const [[lowest], [was]] = [now.rows, before.rows];
    return lowest && was && byId(lowest, was) < 0 ? lowest.id : undefined;
  }
  // The newest rows, back to the last one that is as it was.
  const changed = pairs.slice(pairs.findLastIndex(({ same }) => !same.includes(false)) + 1);
  const isKnown = before.storage !== undefined && now.storage !== undefined;
  if (isKnown && before.storage !== now.storage && changed.length > pairs.length / 2)
    return changed[0].old.id;
  // An update leaves most of the columns that tell rows apart, though it may stamp each row with a time.
  const tellsApart = (hashes: string[]): boolean => new Set(hashes).size > changed.length / 2;
  const telling = shared.flatMap(([was, is], at) =>
    tellsApart(changed.map(({ old }) => old.hashes[was])) &&
    tellsApart(changed.map(({ row }) => row.hashes[is]))
      ? {
          stays: changed.filter(({ same }) => same[at]).length > changed.length / 2,
          isTime: / (date|time)[^,]*$/i.test(now.columns[is]),
        }
      : [],
  );
  const staying = telling.filter(({ stays }) => stays).length;
  const isEnough = changed.length >= ROWS_TO_JUDGE_BY;
  const isReused =
    changed.length === pairs.length
      ? staying <= telling.length / 2 && (isEnough || !isKnown)
      : isEnough && staying === 0 && telling.some(({ isTime }) => !isTime);
  return isReused ? changed[0].old.id : undefined;
}

/** Keeps the lowest ids even once they are deleted, since ids start again there, and the newest that were deleted. */
export function nextSamples(before: Samples | undefined, now: Samples, deletionsShow: boolean): Samples {
  const highest = now.rows.at(-1)?.id;
  const isAboveAll = (id: string) => highest === undefined || compareValues('number', id, highest) > 0;
  const absent = (before?.rows ?? [])
    .filter(({ id }) => !now.rows.some((row) => row.id === id))
    .map((row) => ({
      ...row,
      hashes: now.columns.map((column) => row.hashes[before!.columns.indexOf(column)] ?? ''),
      gone: deletionsShow && isAboveAll(row.id) ? (true as const) : undefined,
    }));
  const all = [...absent, ...now.rows].sort(byId);
  const kept = new Set([
    ...all.slice(0, ROWS_AT_EACH_END),
    ...now.rows.slice(-ROWS_AT_EACH_END),
    ...absent.filter(({ gone }) => gone).slice(-ROWS_AT_EACH_END),
  ]);
  return { ...now, rows: all.filter((row) => kept.has(row)) };
}

/** Too short to find a value by, and long enough to show that one has changed. */
function shortHash(value: (string | null)[]): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, 3);
}
