import { posix } from 'node:path';
import pMap from 'p-map';
import { CALLS_AT_ONCE, SCRATCH_PREFIX } from '../keys.ts';
import type { FileStatus, FileSystem } from './file-system.ts';
import { findBetweenRenames, QUEUE_PREFIX, toQueueName } from './put.ts';

/** Calls `visit` with each directory's prefix, from `start` down. It gives the names of the directories to enter. */
export async function walk(start: string, visit: (prefix: string) => Promise<string[]>): Promise<void> {
  const enter = async (prefix: string) => (await visit(prefix)).map((name) => `${prefix}${name}/`);
  for (let level = [start]; level.length > 0;)
    level = (await pMap(level, enter, { concurrency: CALLS_AT_ONCE })).flat();
}

export function isScratch({ pathSuffix }: FileStatus): boolean {
  return pathSuffix.startsWith(SCRATCH_PREFIX);
}

/** What a directory holds for readers: no drafts, but for those whose file has already taken its place in all but name. */
export async function listChildren(files: FileSystem, directory: string): Promise<FileStatus[]> {
  const all = await files.list(directory);
  const children = all.filter((child) => !isScratch(child));
  const queues = all.map(({ pathSuffix }) => pathSuffix).filter((name) => name.startsWith(QUEUE_PREFIX));
  if (queues.length === 0) return children;
  const missing = new Set(queues);
  for (const { pathSuffix } of children) missing.delete(toQueueName(pathSuffix));
  for (const queue of missing) {
    const found = await findBetweenRenames(files, posix.join(directory, queue));
    if (found && missing.delete(queue)) children.push(found.status);
  }
  if (missing.size === 0) return children;
  // The second rename may have come since the listing.
  const arrived = (await files.list(directory)).filter(({ pathSuffix }) =>
    missing.has(toQueueName(pathSuffix)),
  );
  return [...children, ...arrived];
}
