import { FORMAT_VERSION, type Versioned } from '../store/versioned.ts';
import type { CommitOutcome, CommitRecord, DatasetState, Layout, NewFile, Origin } from './record.ts';

/** What the log adds up to, as of one commit. */
export interface Summary extends Versioned, Pick<DatasetState, 'number' | 'layout' | 'table' | 'notes'> {
  dataset?: string;
  layouts: Layout[];
  /** Absent in format version 1. */
  origins?: (Origin & { commit: number })[];
  /** `layout` and `origin` are indexes into the lists above. */
  files: (Omit<NewFile, 'handle'> & { etag: string; layout: number; origin?: number })[];
}

export const NO_COMMITS: Summary = {
  formatVersion: FORMAT_VERSION,
  number: 0,
  notes: {},
  layouts: [],
  files: [],
};

export function addCommit(summary: Summary, record: CommitRecord, outcome: CommitOutcome): Summary {
  const next = { ...summary, formatVersion: FORMAT_VERSION, dataset: record.dataset, number: record.number };
  if (!outcome.published) return next;

  const layouts = new Numbering<Layout>();
  const origins = new Numbering<Origin & { commit: number }>();
  const replaced = new Set([...record.remove, ...record.add].map(({ key }) => key));
  const kept = summary.files
    .filter(({ key }) => !replaced.has(key))
    .map((file) => ({
      ...file,
      layout: layouts.assign(summary.layouts[file.layout]),
      origin: file.origin === undefined ? undefined : origins.assign(summary.origins![file.origin]),
    }));
  const layout = layouts.assign(record.layout);
  const origin =
    record.origin && record.add.length > 0
      ? origins.assign({ ...record.origin, commit: record.number })
      : undefined;
  const etags = outcome.etags[record.fork?.index ?? 0];
  const added = record.add.map(({ key, size, rows, keyRange }, file) => ({
    key,
    etag: etags[file],
    size,
    rows,
    layout,
    origin,
    keyRange,
  }));
  const notes = Object.entries({ ...summary.notes, ...record.lastWinsNotes, ...record.notes });
  return {
    ...next,
    layout: record.layout,
    table: record.table && {
      warehouse: record.table.warehouse,
      metastore: record.table.metastore,
      table: record.table.table,
    },
    notes: Object.fromEntries(notes.filter(([, value]) => value !== null)),
    layouts: layouts.items,
    origins: origins.items,
    files: [...kept, ...added],
  };
}

/** Gives equal values one number, so that many files can share them. */
export class Numbering<Item extends object> {
  readonly items: Item[] = [];
  readonly #numbers = new Map<Item | string, number>();

  assign(item: Item): number {
    const known = this.#numbers.get(item);
    if (known !== undefined) return known;
    const text = JSON.stringify(item);
    const number = this.#numbers.get(text) ?? this.items.push(item) - 1;
    this.#numbers.set(item, number).set(text, number);
    return number;
  }
}
