import { groupBy } from '../support/group.ts';
import { sumBy } from '../support/sum.ts';
import { fixedDirectory } from '../shuffle/directories.ts';
import type { UpsertPlan, Output, Spill, OldSection } from './state.ts';
import { getDirectory } from '../dataset/stored-file.ts';

const MB = 1 << 20;
/** Small files that are written anew share one, until it is no longer small. */
const SMALL_BYTES = 8 * MB;
/** When a merge finds more small files of ours than this in a directory that it changes, it makes fewer of them. */
const MOST_SMALL_FILES = 32;

interface Findings {
  spills: Spill[];
  /** What was set aside, by directory. */
  newRows: ReadonlyMap<string, { bytes: number }>;
  /** All sections of the files that have a replaced row. */
  changed: OldSection[];
  /** The most new rows that one output may take. */
  outputBytes: number;
  cutFiles(files: number[]): Promise<OldSection[]>;
}

/** The files that are still to be written, in the order of their directories. */
export async function planOutputs(upsert: UpsertPlan, findings: Findings): Promise<Output[]> {
  const { spills, newRows, changed, outputBytes } = findings;
  const getOldDirectory = ({ file }: OldSection) => getDirectory(upsert.oldFiles[file].key);
  const nextIndexes = new Map<string, number>();
  for (const { split, files } of spills) {
    for (const { key } of files) {
      const directory = getDirectory(key);
      nextIndexes.set(directory, Math.max(nextIndexes.get(directory) ?? 0, split + 1));
    }
  }
  const touched = new Set([...nextIndexes.keys(), ...newRows.keys(), ...changed.map(getOldDirectory)]);
  const carried = await findings.cutFiles(unchangedToCarry(upsert, changed, touched));
  const sections = [...changed, ...carried].sort((left, right) => left.file - right.file);
  const byDirectory = groupBy(sections, getOldDirectory);

  const outputs: Output[] = [];
  for (const directory of [...new Set([...byDirectory.keys(), ...newRows.keys()])].sort()) {
    let index = nextIndexes.get(directory) ?? 0;
    let small: Output | undefined;
    const outputFor = (bytes: number): Output => {
      if (small && sumBy(small.sections, (old) => old.bytes) >= SMALL_BYTES) small = undefined;
      if (small && bytes < SMALL_BYTES) return small;
      const output: Output = { directory, index: index++, sections: [] };
      outputs.push(output);
      if (bytes < SMALL_BYTES) small = output;
      return output;
    };
    for (const old of byDirectory.get(directory) ?? []) outputFor(old.bytes).sections.push(old);
    const bytes = newRows.get(directory)?.bytes ?? 0;
    const shares = Math.ceil(bytes / outputBytes);
    for (let share = 0; share < shares; share++)
      outputFor(shares > 1 ? Infinity : bytes).share = [share, shares];
  }

  const directory = fixedDirectory(upsert);
  const keepsFiles =
    !upsert.oldLocation && upsert.oldFiles.length > new Set(sections.map(({ file }) => file)).size;
  if (directory === undefined || keepsFiles || nextIndexes.size > 0) return outputs;
  return [{ ...(outputs[0] ?? { directory, index: 0, sections: [] }), keepEmpty: true }, ...outputs.slice(1)];
}

/** The files with no replaced row that are written anew all the same. */
function unchangedToCarry(upsert: UpsertPlan, changed: OldSection[], touched: Set<string>): number[] {
  const { oldFiles, oldLocation, mergeKey } = upsert;
  if (!mergeKey) return [];
  const changedFiles = new Set(changed.map(({ file }) => file));
  const unchanged = [...oldFiles.keys()].filter((file) => !changedFiles.has(file));
  if (oldLocation) return unchanged.filter((file) => oldFiles[file].size > 0);
  const small = unchanged.filter((file) => oldFiles[file].recorded && oldFiles[file].size < SMALL_BYTES);
  return [...groupBy(small, (file) => getDirectory(oldFiles[file].key))].flatMap(([directory, files]) =>
    touched.has(directory) && files.length > MOST_SMALL_FILES ? files : [],
  );
}
