// The rounds that follow the splits where rows are shuffled. A task gets only the old files that it reads.
import { type PackedFiles, packFiles, unpackFiles } from '../../dataset/packed-files.ts';
import type { DataFile } from '../../dataset/record.ts';
import type { Context } from '../../runner/context.ts';
import { type UpsertTask, type UpsertPlan, nextRound, runUpsertTask } from '../../upsert/index.ts';
import type { Round } from '../sink.ts';
import type { TargetPlan, Work } from './target.ts';

export interface RoundTask {
  task: UpsertTask;
  files: PackedFiles;
  /** The places of those among all old files. */
  indexes: number[];
}

export async function planRound(
  { plan: { change }, writer, written }: Work,
  mappers: number,
  context: Context,
): Promise<Round<RoundTask> | undefined> {
  const oldFiles = change.mode === 'merge' ? unpackFiles(change.old) : [];
  const spills = written.filter((each) => each.kind === 'split');
  const results = written.filter((each) => each.kind !== 'split');
  const round = await nextRound(withOldFiles(writer, oldFiles), spills, results, mappers, context);
  const withFiles = (task: UpsertTask): RoundTask => {
    const readers = task.kind === 'write' ? task.outputs : task.kind === 'join' ? [] : [task];
    const indexes = [...new Set(readers.flatMap(({ sections }) => sections.map(({ file }) => file)))];
    return { task, indexes, files: packFiles(indexes.map((index) => oldFiles[index])) };
  };
  return round && { ...round, tasks: round.tasks.map(withFiles) };
}

export function runRoundTask(writer: TargetPlan, { task, files, indexes }: RoundTask, context: Context) {
  const oldFiles: DataFile[] = [];
  unpackFiles(files).forEach((file, at) => (oldFiles[indexes[at]] = file));
  return runUpsertTask(withOldFiles(writer, oldFiles), task, context);
}

function withOldFiles(writer: TargetPlan, oldFiles: DataFile[]): UpsertPlan {
  const oldLocation = writer.route.kind === 'shuffle' ? writer.route.oldLocation : undefined;
  return { ...writer, oldFiles, oldLocation };
}
