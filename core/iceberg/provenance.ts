// Follows whose rows a table's files hold, through the rewrites of other engines and our own.
import type { Origin } from '../dataset/record.ts';
import { Numbering } from '../dataset/summary.ts';
import { digest } from '../support/digest.ts';
import { groupBy } from '../support/group.ts';
import { sumBy } from '../support/sum.ts';
import type { ScanFile } from './scan.ts';
import type { Provenance, TableState } from './state.ts';
import type { PlannedFile } from './upkeep.ts';

const ANY_RANGE = { low: -Number.MAX_VALUE, high: Number.MAX_VALUE, undated: true };
const SEVERAL_FILTERS = 'several';

export interface Traced {
  byPath: Map<string, Provenance>;
  /** One for each owner of whose rows another engine may have deleted some. */
  lost: Provenance[];
}

/** Equal for files that can be joined without hiding anything that a later run asks of them. */
function getOwner(provenance: Provenance | undefined): string {
  const { selection, checkpoint, treatments, mixed } = provenance?.origin ?? {};
  return digest([selection?.source, checkpoint && [checkpoint, selection?.filter], treatments, mixed]);
}

/** That of a file which has the rows of several. */
export function joinProvenances(all: Provenance[]): Provenance {
  const origins = all.map(({ origin }) => origin);
  const differ = (get: (origin: Origin) => unknown): boolean =>
    new Set(origins.map((origin) => JSON.stringify(get(origin)))).size > 1;
  // Rows that a plain import has brought must still be noticed by the job that shares their file.
  const plain = all.filter(({ origin }) => origin.checkpoint === undefined);
  const newest = (plain.length > 0 ? plain : all).reduce((most, each) =>
    each.commit > most.commit ? each : most,
  );
  const jobs = new Set(origins.flatMap(({ checkpoint }) => checkpoint ?? []));
  const isMixed =
    jobs.size > 1 ||
    origins.some(({ mixed }) => mixed) ||
    differ(({ selection, treatments }) => [selection?.source, treatments]);
  const ranges = origins.map(({ range }) => range ?? ANY_RANGE);
  const pick = (values: (number | null | undefined)[], choose: typeof Math.min) =>
    values.reduce<number | null>(
      (best, value) => (typeof value === 'number' ? choose(best ?? value, value) : best),
      null,
    );
  const { selection } = newest.origin;
  return {
    commit: newest.commit,
    columns: [...new Set(all.flatMap(({ columns }) => columns))],
    origin: {
      ...newest.origin,
      selection:
        selection && differ((origin) => origin.selection?.filter)
          ? { ...selection, filter: SEVERAL_FILTERS }
          : selection,
      startedMs:
        pick(
          origins.map(({ startedMs }) => startedMs),
          Math.min,
        ) ?? undefined,
      range: {
        low: pick(
          ranges.map(({ low }) => low),
          Math.min,
        ),
        high: pick(
          ranges.map(({ high }) => high),
          Math.max,
        ),
        undated: ranges.some(({ undated }) => undated),
      },
      mixed: isMixed || undefined,
    },
  };
}

/** Where files of ours have gone since the state was stored, their rows may be in any file that has come. */
export function traceFiles(state: TableState, files: ScanFile[]): Traced {
  const provenances = state.provenances.map((each): Provenance => ({
    ...each,
    columns: state.columns[each.columns],
  }));
  const present = new Set(files.map(({ path }) => digest(path)));
  const indexes = Object.entries(state.files).flatMap(([name, index]) =>
    index < 0 || present.has(name) ? [] : index,
  );
  const gone = [...new Set(indexes)].map((index) => provenances[index]);
  const inherited = gone.length > 0 ? joinProvenances(gone) : undefined;
  const byPath = new Map<string, Provenance>();
  const lost = [
    ...state.lost.map((index) => provenances[index]),
    ...(countRows(files) === state.rows ? [] : gone),
  ];
  for (const { path, deletes } of files) {
    const index = state.files[digest(path)] as number | undefined;
    const provenance = index === undefined ? inherited : provenances[index];
    if (!provenance) continue;
    byPath.set(path, provenance);
    if (deletes.some((own) => !(digest(own.path) in state.files))) lost.push(provenance);
  }
  return { byPath, lost: [...groupBy(lost, getOwner).values()].map(joinProvenances) };
}

/** The key by which a source knows an entry of `Traced.lost`. */
export function toLostKey(provenance: Provenance): string {
  return `lost/${getOwner(provenance)}`;
}

/** What a state holds of some files. */
export function recordFiles({ byPath, lost }: Traced, files: ScanFile[]) {
  const [columns, provenances] = [new Numbering<string[]>(), new Numbering<Provenance>()];
  const number = (provenance: Provenance | undefined): number =>
    provenance ? provenances.assign(provenance) : -1;
  const numbered = files.flatMap(({ path, deletes }) => [
    [digest(path), number(byPath.get(path))],
    ...deletes.map((own) => [digest(own.path), -1]),
  ]);
  return {
    files: Object.fromEntries(numbered),
    rows: countRows(files),
    lost: lost.map(number),
    provenances: provenances.items.map((each) => ({ ...each, columns: columns.assign(each.columns) })),
    columns: columns.items,
  } satisfies Partial<TableState>;
}

function countRows(files: ScanFile[]): number {
  return sumBy(files, ({ rows }) => rows);
}

export function toPlannedFiles({ byPath }: Traced, files: ScanFile[]): PlannedFile[] {
  return files.map((file) => ({ ...file, owner: getOwner(byPath.get(file.path)) }));
}
