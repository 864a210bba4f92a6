// Which of a table's files are worth writing anew, and how many of those one run takes on.
import type { RankRange } from '../dataset/ranks.ts';
import { groupBy } from '../support/group.ts';
import { sumBy } from '../support/sum.ts';
import { countLiveRows, type ScanFile } from './scan.ts';

const MB = 1 << 20;
/** A file is written anew once this share of its rows is deleted, or readers must open this many delete files for it. */
const DEAD_SHARE = 1 / 8;
const MOST_DELETE_FILES = 4;
const SMALL_BYTES = 32 * MB;
const JOINED_BYTES = 128 * MB;
/** Opening a file costs as much as reading this does. */
const FILE_BYTES = 64 * 1024;
const MOST_SMALL_FILES = 8;
/** A run may rewrite so many times what it brings, which is more than its rows will ever make due. */
const BUDGET_FACTOR = 20;
const LEAST_BUDGET = 16 * MB;

/** A data file as a run plans on it. Plain JSON. */
export interface PlannedFile extends ScanFile {
  /** Only the files of one owner are joined. */
  owner: string;
  /** Of the first column of the merge key. */
  range?: RankRange;
}

export interface Due {
  /** Indexes of files, which become one. */
  files: number[];
  bytes: number;
}

/**
 * All that is due, the most pressing first. `newlyDead` counts the rows that the run itself takes out of a file.
 * With `isThorough`, any deleted row and any two small files are reason enough.
 */
export function listDue(
  files: PlannedFile[],
  newlyDead: (file: number) => number,
  isThorough = false,
): Due[] {
  const getDeadShare = (index: number): number => {
    const { deletes, rows } = files[index];
    if (deletes.length >= (isThorough ? 1 : MOST_DELETE_FILES)) return 1;
    return (rows - countLiveRows(files[index]) + newlyDead(index)) / rows;
  };
  const readable = [...files.keys()].filter(
    (index) => ![files[index], ...files[index].deletes].some(({ unreadable }) => unreadable),
  );
  const small = readable.filter((index) => files[index].size < SMALL_BYTES);
  const weigh = (index: number): number => Math.max(FILE_BYTES, files[index].size);
  const joins = [...groupBy(small, (index) => files[index].owner + files[index].tag).values()].flatMap(
    (group) =>
      listJoins(
        group.sort((a, b) => weigh(a) - weigh(b)),
        weigh,
        isThorough,
      ),
  );
  const joined = new Set(joins.flat());
  const dead = readable.filter((index) => !joined.has(index) && getDeadShare(index) >= DEAD_SHARE);
  return [
    ...joins.sort((a, b) => b.length - a.length),
    ...dead.sort((a, b) => getDeadShare(b) - getDeadShare(a)).map((index) => [index]),
  ].map((own) => ({ files: own.sort((a, b) => a - b), bytes: sumBy(own, weigh) }));
}

/** A file is joined only with others that are as large together, so each row is rewritten but a few times in all. */
function listJoins(
  smallestFirst: number[],
  weigh: (file: number) => number,
  isThorough: boolean,
): number[][] {
  const joins: number[][] = [];
  for (const left = smallestFirst; left.length >= (isThorough ? 2 : MOST_SMALL_FILES);) {
    let [count, bytes] = [0, 0];
    for (let at = 0; at < left.length && bytes + weigh(left[at]) <= JOINED_BYTES; bytes += weigh(left[at++]))
      if (isThorough || weigh(left[at]) <= bytes) count = at + 1;
    if (count < 2) break;
    joins.push(left.splice(0, count));
  }
  return joins;
}

/** What one run takes on. It is at least one piece of work, unless that would outlast a task. */
export function withinBudget(due: Due[], newBytes: number, taskBytes: number): Due[] {
  let left = Math.max(LEAST_BUDGET, newBytes * BUDGET_FACTOR);
  return due.filter(({ bytes }) => bytes <= taskBytes && (left -= bytes) + bytes > 0);
}
