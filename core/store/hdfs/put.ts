// Conditional writes with no lock, which a killed holder would never release. The writers of one file queue their
// drafts in one directory. Each waits a little for those before it, and then ends them by force. Only then does it
// test its condition, so whoever could still change the file comes later, and will end this draft first.
import { posix } from 'node:path';
import { digest } from '../../support/digest.ts';
import { SluiceError } from '../../support/errors.ts';
import { poll } from '../../support/poll.ts';
import { SCRATCH_PREFIX } from '../keys.ts';
import type { PutOptions } from '../store.ts';
import { retryingData } from './data-node.ts';
import { checkPath, computeEtag, createDraftName, isAbandoned, moveIn, OLD, statTarget } from './draft.ts';
import type { FileStatus, FileSystem } from './file-system.ts';

/** Followed by a digest of the file's name. */
export const QUEUE_PREFIX = `${SCRATCH_PREFIX}draft.`;

const COURTESY_MS = 2000;

export interface Found {
  path: string;
  status: FileStatus;
}

export function toQueueName(name: string): string {
  return QUEUE_PREFIX + digest(name);
}

function toQueue(path: string): string {
  return posix.join(posix.dirname(path), toQueueName(posix.basename(path)));
}

export async function putFile(files: FileSystem, path: string, bytes: Uint8Array, options: PutOptions) {
  const holds = (status?: FileStatus): boolean =>
    options.ifAbsent
      ? !status
      : options.ifMatch === undefined || (!!status && computeEtag(status) === options.ifMatch);
  checkPath(path);
  if (options.ifMatch !== undefined && !holds((await findFile(files, path))?.status)) return false;
  const queue = toQueue(path);
  let own: FileStatus | undefined;
  let mayHaveMoved = false;
  return retryingData(async () => {
    await files.makeDirectories(posix.dirname(path));
    const draft = posix.join(queue, createDraftName());
    const file = posix.join(draft, posix.basename(path));
    try {
      await (await files.create(file)).end(bytes);
      const written = await files.statWritten(file, bytes.length);
      await waitForTurn(files, path, posix.basename(draft));
      const there = await statTarget(files, path);
      if (mayHaveMoved && there?.fileId === own?.fileId) return true;
      if (!holds(there)) return false;
      [own, mayHaveMoved] = [written, true];
      if (await moveIn(files, file, path, there)) return true;
      const now = (await findFile(files, path))?.status;
      if (now?.fileId === own.fileId) return true;
      if (!holds(now)) return false;
      throw new SluiceError('STORE', `Other runs kept changing ${files.root}${path}.`, { transient: true });
    } finally {
      // What stays is ended by the next writer, or swept.
      await endDraft(files, draft, path)
        .then(() => files.remove(queue))
        .catch(() => {});
    }
  });
}

async function waitForTurn(files: FileSystem, path: string, name: string): Promise<void> {
  const queue = toQueue(path);
  let before: FileStatus[] = [];
  const isFirst = async (): Promise<boolean> => {
    const drafts = await files.list(queue);
    const own = drafts.find(({ pathSuffix }) => pathSuffix === name);
    before = drafts.filter(({ fileId }) => own && fileId < own.fileId);
    return before.every(isAbandoned);
  };
  await poll(isFirst, { pauseMs: (waitedMs) => 10 + waitedMs / 4, timeoutMs: COURTESY_MS });
  for (const { pathSuffix } of before) await endDraft(files, posix.join(queue, pathSuffix), path);
}

/** Stops a draft for good, or finishes it if it has already moved the old file away. */
async function endDraft(files: FileSystem, draft: string, path: string): Promise<void> {
  if (await files.remove(draft)) return;
  const file = posix.join(draft, posix.basename(path));
  // One rename both takes its file and bars the way for the old one, and fails if the old one came first.
  const old = posix.join(draft, OLD);
  if (!(await files.rename(file, old)) && (await files.stat(old))) await files.rename(file, path);
  await files.remove(draft, { recursive: true });
}

/** Ends the drafts in a queue that are `chosen`. False if it had none. */
export async function endDrafts(files: FileSystem, queue: string, chosen = isAbandoned): Promise<boolean> {
  const drafts = (await files.list(queue)).filter(chosen);
  for (const { pathSuffix } of drafts) {
    const draft = posix.join(queue, pathSuffix);
    const name = (await files.list(draft)).find((child) => child.pathSuffix !== OLD)?.pathSuffix;
    if (name) await endDraft(files, draft, posix.join(posix.dirname(queue), name));
    else await files.remove(draft, { recursive: true });
  }
  await files.remove(queue);
  return drafts.length > 0;
}

export async function removeFile(files: FileSystem, path: string): Promise<void> {
  if ((await files.remove(path)) || !(await findBetweenRenames(files, toQueue(path)))) return;
  await endDrafts(files, toQueue(path), () => true);
  await files.remove(path);
}

/** A file, even while it is being replaced, or if the process that did so has died. */
export async function findFile(files: FileSystem, path: string): Promise<Found | undefined> {
  const inPlace = async (): Promise<Found | undefined> => {
    const status = await files.stat(path);
    return status && { path, status };
  };
  const found = (await inPlace()) ?? (await findBetweenRenames(files, toQueue(path))) ?? (await inPlace());
  return found?.status.type === 'FILE' ? found : undefined;
}

export async function findBetweenRenames(files: FileSystem, queue: string): Promise<Found | undefined> {
  for (const { pathSuffix } of await files.list(queue)) {
    const children = await files.list(posix.join(queue, pathSuffix));
    const status = children.find((child) => child.pathSuffix !== OLD);
    if (status && children.length > 1)
      return { path: posix.join(queue, pathSuffix, status.pathSuffix), status };
  }
  return undefined;
}
