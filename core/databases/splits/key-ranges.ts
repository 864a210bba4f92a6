import { sumBy } from '../../support/sum.ts';
import type { Description, Session, Split, SplitRequest } from '../database.ts';
import { joinWithAnd, selectFrom } from '../source-sql.ts';
import type { KeyColumn, KeyRange, KeyValue } from './split-keys.ts';
import { compareKey, evenCuts, groupRanges, guessesBetween, keyBetween, totalRows } from './split-keys.ts';

/** What the planner asks of an engine, about one source. Every answer is under the source's own filter. */
export interface SplitProbes {
  /** SQL for a random number. */
  randomSql: string;
  /** Undefined for a type that cannot be cut into ranges. */
  keyColumn(name: string): KeyColumn | undefined;
  /** The optimizer's guess at the rows that meet `condition`, without reading them. */
  estimateRows(condition: string | undefined): Promise<number>;
  /** Whether an index answers `select`, which asks for the first row by the key, without sorting the source. */
  canSeek(select: string): Promise<boolean>;
  /** Like `Session.probeSql`, over about `pages` random pages only. Undefined where the source has no pages. */
  sampleSql?(list: string, condition: string | undefined, pages: number): string | undefined;
  /** Splits by where rows are stored, or undefined where a key serves better. They hold under one snapshot only. */
  physicalSplits?(request: SplitRequest): Promise<Split[] | undefined>;
}

/** A source, with the means to ask about it. */
export interface SplitSource {
  session: Session;
  description: Description;
  probes: SplitProbes;
}

/** The keys to divide: those of the rows that meet `condition`, which rules out NULL. */
export interface KeySpace extends SplitSource {
  key: KeyColumn[];
  condition: string | undefined;
  /** Their estimated number, and the splits to make of them. */
  rows: number;
  count: number;
}

/** Reading this many keys costs less than the round trips that would avoid it, and is exact. */
const CHEAP_SCAN_ROWS = 100_000;
const SAMPLES_PER_SPLIT = 100;
const RUNS_PER_SPLIT = 8;
const MAX_RUNS = 256;
const MIN_SAMPLES = 2000;
const MAX_SAMPLES = 200_000;
/** Index estimates are rough, so equal spans of values count as even within this factor. */
const EVEN_ENOUGH = 1.4;

/** Ascending ranges with their estimated rows, fine enough to be grouped into `count` even splits. */
export async function measureRanges(space: KeySpace): Promise<KeyRange[]> {
  const { session, description, probes, key, condition, rows, count } = space;
  const size = Math.min(MAX_SAMPLES, Math.max(MIN_SAMPLES, count * SAMPLES_PER_SPLIT));
  const list = key
    .map(({ sql, textSql }, at) => `${sql} AS sluice_k${at}, ${textSql} AS sluice_t${at}`)
    .join(', ');
  const sample = async (select: string | undefined): Promise<KeyValue[]> => {
    if (select === undefined) return [];
    const names = (prefix: string) => key.map((_, at) => `sluice_${prefix}${at}`).join(', ');
    const drawn = session.limitSql(`${select} ORDER BY ${probes.randomSql}`, size);
    return queryKeys(session, `SELECT ${names('t')} FROM (${drawn}) AS sluice_sample ORDER BY ${names('k')}`);
  };
  if (description.estimatedRows > CHEAP_SCAN_ROWS) {
    const somePages = probes.sampleSql?.(list, condition, size / 2);
    const keys = await sample(somePages);
    // A narrow filter leaves too few of the sampled rows to go by.
    if (keys.length >= size / 2) return rangesOfSample(keys, rows);
    const seekable = rows > CHEAP_SCAN_ROWS && (await probes.canSeek(seekSql(space, 'ASC')));
    const probed = seekable ? await probeIndex(space) : [];
    if (probed.length > 0) return probed;
    const byRuns = somePages === undefined && rows > CHEAP_SCAN_ROWS;
    const keysOfRuns = byRuns ? await sample(await sampleRunsSql(space, list, size)) : [];
    if (keysOfRuns.length >= size / 2) return rangesOfSample(keysOfRuns, rows);
  }
  const keys = await sample(selectFrom(description, list, condition));
  return rangesOfSample(keys, keys.length < size ? keys.length : Math.max(rows, size));
}

/** Samples a column that has no index by reading short runs of rows, evenly spread over the primary key. */
async function sampleRunsSql(space: KeySpace, list: string, size: number): Promise<string | undefined> {
  const { session, description, probes, condition, count } = space;
  const key = keyColumns(description.primaryKey, probes);
  if (key.length === 0) return undefined;
  const runs = Math.min(MAX_RUNS, count * RUNS_PER_SPLIT);
  const ranges = groupRanges(await probeIndex({ ...space, key, count: runs }), runs);
  const selects = ranges.map(({ start }, at) => {
    const inside = joinWithAnd(condition, keyBetween(key, start, ranges[at + 1]?.start));
    return `(${session.limitSql(selectFrom(description, list, inside), Math.ceil(size / ranges.length))})`;
  });
  return selects.length > 0 ? `SELECT * FROM (${selects.join(' UNION ALL ')}) AS sluice_runs` : undefined;
}

/** The leading columns that have an order. */
export function keyColumns(names: readonly string[], probes: SplitProbes): KeyColumn[] {
  const key: KeyColumn[] = [];
  for (const name of names) {
    const column = probes.keyColumn(name);
    if (!column) break;
    key.push(column);
  }
  return key;
}

async function queryKeys(session: Session, sql: string): Promise<KeyValue[]> {
  const { rows } = await session.query(sql);
  return rows.filter((row): row is string[] => !row.includes(null));
}

function rangesOfSample(keys: KeyValue[], rows: number): KeyRange[] {
  const ranges: KeyRange[] = [];
  for (const start of keys) {
    const last = ranges.at(-1);
    if (last && firstDifference(last.start, start) < 0) last.rows += rows / keys.length;
    else ranges.push({ start, rows: rows / keys.length });
  }
  return ranges;
}

function firstDifference(left: KeyValue, right: KeyValue): number {
  return left.findIndex((text, at) => text !== right[at]);
}

function seekSql(space: KeySpace, direction: 'ASC' | 'DESC', condition?: string, skip = 0): string {
  const { session, description, key } = space;
  // Without an alias, ORDER BY could take the text for the column of the same name.
  const list = key.map(({ textSql }, at) => `${textSql} AS sluice_t${at}`).join(', ');
  const order = key.map(({ sql }) => `${sql} ${direction}`).join(', ');
  const select = selectFrom(description, list, joinWithAnd(space.condition, condition));
  return session.limitSql(`${select} ORDER BY ${order}`, 1, skip);
}

/** The lowest or highest key among the rows that meet `condition`, after skipping some. */
export async function seek(space: KeySpace, direction: 'ASC' | 'DESC', condition?: string, skip = 0) {
  return (await queryKeys(space.session, seekSql(space, direction, condition, skip))).at(0);
}

/** A range whose first and last keys both exist, so that a gap between keys costs one probe however wide it is. */
interface Span extends KeyRange {
  last: KeyValue;
  indivisible?: boolean;
}

/** Halves the fullest range again and again, asking the index how many rows each half holds. */
async function probeIndex(space: KeySpace): Promise<KeyRange[]> {
  const { key, rows, count } = space;
  const [start, last] = [await seek(space, 'ASC'), await seek(space, 'DESC')];
  if (!start || !last) return [];
  const measure = async (start: KeyValue, last: KeyValue): Promise<Span> => {
    const inside = joinWithAnd(space.condition, compareKey(key, '>=', start), compareKey(key, '<=', last));
    return { start, last, rows: await space.probes.estimateRows(inside) };
  };
  const spans = [await measure(start, last)];
  // An optimizer that misses most rows even here has no statistics, and would call any ranges even.
  if (spans[0].rows < rows / 100) return [];
  const even = await evenRanges(space, start[0], last[0]);
  if (even) return even;

  for (let budget = 64 + count * 16; budget > 0; budget--) {
    const [fullest] = spans.filter((span) => !span.indivisible).sort((a, b) => b.rows - a.rows);
    if (!fullest || fullest.rows <= totalRows(spans) / count / 4) break;
    const middle = await keyInside(space, fullest);
    const before = middle && (await seek(space, 'DESC', keyBetween(key, fullest.start, middle)));
    if (!middle || !before) fullest.indivisible = true;
    else {
      const halves = [await measure(fullest.start, before), await measure(middle, fullest.last)];
      spans.splice(spans.indexOf(fullest), 1, ...halves);
    }
  }
  return spans;
}

/** The usual case, a counter or a clock, needs only a check that equal spans of values hold equal rows. */
async function evenRanges(space: KeySpace, low: string, high: string): Promise<KeyRange[] | undefined> {
  const { key, probes, condition, count } = space;
  // InnoDB never estimates a range at more than half of the table, which would hide skew among few parts.
  const parts = count * Math.ceil(8 / count);
  const cuts = evenCuts(key[0].kind, low, high, parts);
  if (cuts?.length !== parts - 1) return undefined;
  const starts = [low, ...cuts].map((cut) => [cut]);
  const estimates: number[] = [];
  for (const [at, start] of starts.entries())
    estimates.push(await probes.estimateRows(joinWithAnd(condition, keyBetween(key, start, starts[at + 1]))));
  const mean = sumBy(estimates, (rows) => rows) / parts;
  if (Math.max(...estimates) > mean * EVEN_ENOUGH) return undefined;
  return starts.map((start) => ({ start, rows: mean }));
}

/** A key after the span's first, as near its middle as can be guessed. */
async function keyInside(space: KeySpace, { start, last, rows }: Span): Promise<KeyValue | undefined> {
  const { key } = space;
  const at = firstDifference(start, last);
  if (at < 0) return undefined;
  const inside = joinWithAnd(compareKey(key, '>', start), compareKey(key, '<=', last));
  for (const guess of guessesBetween(key[at].kind, start[at], last[at])) {
    const cut = [...start.slice(0, at), guess];
    const below = await seek(space, 'ASC', keyBetween(key, start, cut));
    const found = below && (await seek(space, 'ASC', joinWithAnd(inside, compareKey(key, '>=', cut))));
    if (found) return found;
  }
  // With no usable guess, walk a bounded stretch of the index.
  const skip = Math.floor(Math.min(rows / 4, CHEAP_SCAN_ROWS));
  return (await seek(space, 'ASC', inside, skip)) ?? seek(space, 'ASC', inside);
}
