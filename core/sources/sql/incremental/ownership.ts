// Whose rows a dataset's files hold.
import type { DataFile, DatasetState, Origin, Selection } from '../../../dataset/record.ts';
import { digest } from '../../../support/digest.ts';

/** A query may read any table, and two servers may be copies of each other. */
export function mayOverlap(left: Selection, right: Selection): boolean {
  return left.table === right.table || left.table === undefined || right.table === undefined;
}

/** Whether two jobs ask for the same rows, of whichever server. */
export function asksTheSame(left: Selection, right: Selection): boolean {
  return left.relation === right.relation && left.filter === right.filter;
}

/** Whether every row of `other` is one of `own`. */
export function covers(own: Selection, other: Selection | undefined): boolean {
  return own.source === other?.source && (own.filter === undefined || own.filter === other.filter);
}

/** Whether a job wrote a file. Format version 1 marks neither checkpoints nor files. */
export function wasWrittenBy(origin: Origin, checkpoint: { id?: string; upgraded?: true }): boolean {
  return origin.selection
    ? origin.checkpoint !== undefined && origin.checkpoint === checkpoint.id
    : Boolean(checkpoint.upgraded);
}

/** Changes when a file that no commit made comes or goes. */
export function strangersDigest(dataset: Pick<DatasetState, 'files' | 'committed'>): string {
  const strangers = dataset.files.filter(({ key }: DataFile) => !dataset.committed.has(key));
  return digest(strangers.map(({ key, size }) => [key, size]));
}
