import type { Split, SplitRequest } from '../database.ts';
import type { SplitProbes } from '../splits/key-ranges.ts';
import { splitCount, splitsOfRanges } from '../splits/plan-splits.ts';
import { queryColumn } from '../session.ts';
import { selectFrom } from '../source-sql.ts';
import { groupRanges, type KeyColumn } from '../splits/split-keys.ts';
import { columnType, type PostgresDescription } from './describe.ts';
import { explain, PAGES_TO_COUNT, samplePages } from './estimate.ts';
import { quoteName, quoteText } from './dialect.ts';
import type { Client } from './client.ts';
import { outputForm } from './types.ts';

const CTID: KeyColumn = { sql: 'ctid', textSql: 'ctid', literal: (text) => `'${text}'::tid`, kind: 'other' };
/** Before this version, the server scans the whole table for any range of `ctid`. */
const TID_RANGE_SCAN_VERSION = 14;
/** A filter that an index serves, and that keeps less than this share of the rows, beats reading every page. */
const SELECTIVE = 0.1;
const PAGES_PER_SPLIT = 64;
const ROWS_PER_SAMPLED_PAGE = 8;
/** With so few pages, sampling alone makes some splits look this much larger than the mean. */
const SAMPLING_NOISE = 1.4;

export function createProbes(client: Client, description: PostgresDescription): SplitProbes {
  const { storage, source, from } = description;
  const sampled = (list: string, condition: string | undefined, pages: number) => {
    const sample = samplePages(from, storage?.pages ?? 0, pages);
    return { sql: selectFrom({ ...description, from: sample.from }, list, condition), share: sample.share };
  };
  const explainWhere = (condition: string | undefined) =>
    explain(client, selectFrom(description, '1', condition));

  async function estimateRows(condition: string | undefined): Promise<number> {
    const plan = await explainWhere(condition);
    if (!storage || (storage.analysed && !plan.filters)) return plan.rows;
    // Without statistics, or for an expression, the optimizer's figure is a fixed guess.
    const { sql, share } = sampled('count(*)', condition, PAGES_TO_COUNT);
    const hits = Number(await client.value(sql));
    // A few pages' worth may be one lucky cluster, but still sets an upper bound.
    const enough = (4 * description.estimatedRows) / Math.max(1, storage.pages);
    return share === 1 || hits >= enough ? hits / share : Math.min(plan.rows, enough / share);
  }

  async function physicalSplits(request: SplitRequest): Promise<Split[] | undefined> {
    const keyed = description.primaryKey.length > 0;
    if (!storage?.ctidReadable || (keyed && client.server.version < TID_RANGE_SCAN_VERSION)) return undefined;
    let rows = description.estimatedRows;
    if (source.where !== undefined || request.within !== undefined) {
      rows = await estimateRows(request.within);
      if (splitCount(request, rows) === 1) return [{ estimatedRows: Math.round(rows) }];
      const selective = rows < description.estimatedRows * SELECTIVE;
      if (keyed && selective && !(await explainWhere(request.within)).uses('Seq Scan', 'Tid Range Scan'))
        return undefined;
    }
    const count = splitCount(request, rows);
    const pages = Math.max(PAGES_TO_COUNT, count * PAGES_PER_SPLIT);
    const [firstPage, lastPage] = pagesWithin(request.within, storage.lastPage);
    // A sample of the whole table would miss a short run of pages, and the server can read just that run.
    const short = lastPage - firstPage <= pages * 16 && lastPage - firstPage < storage.lastPage;
    const wanted = pages * Math.min(16, description.estimatedRows / rows);
    const { sql, share } = short
      ? { sql: selectFrom(description, 'ctid', request.within), share: 1 }
      : sampled('ctid', request.within, wanted);
    const kept = Math.min(1, (pages * ROWS_PER_SAMPLED_PAGE) / (rows * share));
    const sample = `SELECT ctid FROM (${sql}) AS sample WHERE random() < ${kept} ORDER BY ctid`;
    const tids = await queryColumn(client, sample);

    // Where rows lie evenly, as they mostly do, equal runs of pages are more even than the sample's own quantiles.
    const pagesEach = Math.ceil(Math.max(1, lastPage - firstPage) / count);
    const hits = new Array<number>(count).fill(0);
    for (const tid of tids)
      hits[Math.min(count - 1, Math.floor((parseInt(tid.slice(1), 10) - firstPage) / pagesEach))]++;
    const even =
      share < 1 && pagesEach >= count && hits.every((hit) => hit <= (tids.length / count) * SAMPLING_NOISE);
    const sampledRows = tids.map((tid) => ({ start: [tid], rows: rows / tids.length }));
    const ranges =
      even || (tids.length === 0 && share < 1)
        ? hits.map((_, at) => ({ start: [`(${firstPage + at * pagesEach},0)`], rows: rows / count }))
        : groupRanges(sampledRows, count);
    return ranges.length > 0 ? splitsOfRanges([CTID], ranges) : [{ estimatedRows: 0 }];
  }

  return {
    randomSql: 'random()',
    keyColumn: (name) => keyColumn(description, name),
    estimateRows,
    physicalSplits,
    async canSeek(select) {
      const [first, all] = [await explain(client, select), await explainWhere(undefined)];
      return first.cost * 100 < all.cost;
    },
    sampleSql: (list, condition, pages) => storage && sampled(list, condition, pages).sql,
  };
}

/** The pages that an earlier split's condition spans, when that split is cut again. */
function pagesWithin(within: string | undefined, lastPage: number): [first: number, last: number] {
  const bounds = (pattern: RegExp) => Array.from(within?.matchAll(pattern) ?? [], ([, page]) => Number(page));
  return [Math.max(0, ...bounds(/ctid >= '\((\d+)/g)), Math.min(lastPage, ...bounds(/ctid < '\((\d+)/g))];
}

function keyColumn(description: PostgresDescription, name: string): KeyColumn {
  const type = columnType(description, name);
  const column = quoteName(name);
  const kind = type.array ? undefined : type.scalar.key;
  const textSql = outputForm(column, type);
  // An extension's `<` may be off the search path, and would then disagree with ORDER BY. Its text never does.
  if (!kind) return { sql: `(${textSql})`, textSql, literal: quoteText, kind: 'other' };
  const hex = (digits: string) => quoteText(`\\x${digits}`);
  if (type.scalar.type.kind === 'binary')
    return { sql: column, textSql: `encode(${column}, 'hex')`, literal: hex, kind };
  return {
    // A domain over an enum has no operators of its own.
    sql: kind === 'other' && type.scalar.wire === 'bytes' ? `${column}::${type.name}` : column,
    textSql,
    // Unquoted, a bound beyond the column's own range still compares.
    literal: (text) => (kind === 'integer' && /^-?\d+$/.test(text) ? text : quoteText(text)),
    kind,
  };
}
