import type { NewFile } from '../dataset/record.ts';
import { sumBy } from '../support/sum.ts';
import type { UpsertResult, MergeCounts, Spill } from './state.ts';

/** What the splits and all rounds have come to: the new files, and the old ones that those take the place of. */
export function sumUp<File>(
  oldFiles: File[],
  written: (Spill | UpsertResult)[],
): MergeCounts & { add: NewFile[]; remove: File[] } {
  const results = written.filter((each) => 'sections' in each);
  const writes = results.filter(({ kind }) => kind === 'write');
  const rewritten = new Set(writes.flatMap(({ sections }) => sections.map(({ file }) => file)));
  return {
    add: written.flatMap(({ files }) => files),
    remove: oldFiles.filter((_, file) => rewritten.has(file)),
    replaced: sumBy(results, ({ replaced = 0 }) => replaced),
    deleted: sumBy(results, ({ deleted = 0 }) => deleted),
  };
}
