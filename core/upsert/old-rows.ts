// The rows of a section of an old file, with the numbers by which the rounds of a merge know them.
import type { Batch } from '../batch/batch.ts';
import { type Field, indexOfField } from '../batch/types.ts';
import { toRank, type RankRange, ranksAgree } from '../dataset/ranks.ts';
import type { StoredFile } from '../dataset/stored-file.ts';
import type { RowGroup, Section } from '../formats/format.ts';

/** Rows that can be read, or left unread, by themselves: a row group, or else all that a task was given of a file. */
export interface NumberedSection {
  section?: Section;
  firstRow: number;
  group?: RowGroup;
  getRange?(column: Field): RankRange | undefined;
}

/** The parts of a file, or of one section of it, whose rows are numbered from 0. */
export async function numberRows(file: StoredFile, section?: Section): Promise<NumberedSection[]> {
  const { fields = [], rowGroups } = (await file.listRowGroups()) ?? {};
  // Neighbours are read as one section, which takes them to lie in the order of their rows.
  if (!rowGroups?.every((group, at) => at === 0 || group.section.start >= rowGroups[at - 1].section.end))
    return [{ section, firstRow: 0 }];
  const { start, end } = section ?? { start: 0, end: Infinity };
  let rows = 0;
  const number = (group: RowGroup): NumberedSection => ({
    section: group.section,
    firstRow: (rows += group.rows) - group.rows,
    group,
    getRange({ name, type }) {
      const stored = fields[indexOfField(fields, name)] as Field | undefined;
      const bounds = stored && ranksAgree(stored.type, type) ? group.bounds(name) : undefined;
      return bounds && { min: toRank(bounds.min), max: toRank(bounds.max) };
    },
  });
  const own = rowGroups.filter((group) => group.section.start >= start && group.section.start < end);
  return own.map(number);
}

/** Reads each run of neighbours as one section, so that the file's footer is read once for the run. */
export async function readOldRows(
  file: StoredFile,
  sections: readonly NumberedSection[],
  fields: readonly Field[],
  consume: (batch: Batch, firstRow: number) => Promise<void>,
): Promise<void> {
  const runs: NumberedSection[] = [];
  let next = -1;
  for (const { section, firstRow, group } of sections) {
    const run = runs.at(-1)?.section;
    if (run && section && firstRow === next) run.end = section.end;
    else runs.push({ section: section && { ...section }, firstRow });
    next = firstRow + (group?.rows ?? 0);
  }
  for (const { section, firstRow } of runs) {
    next = firstRow;
    await file.read(fields, section, (batch) => consume(batch, (next += batch.rows) - batch.rows));
  }
}
