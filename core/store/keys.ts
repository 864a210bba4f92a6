import { posix } from 'node:path';
import { quoted, SluiceError } from '../support/errors.ts';
import type { Entry } from './store.ts';

/** Holds Sluice's own files in any location. Readers skip it for its underscore. */
export const OWN_DIRECTORY = '_sluice';

/** Starts the name of every file that is not yet an object. Listings leave these out. */
export const SCRATCH_PREFIX = '.sluice-';

export const CALLS_AT_ONCE = 32;

/** A run that has staged nothing new for this long is taken for dead. */
export const ABANDONED_AFTER_MS = 7 * 24 * 3600 * 1000;

/** Refuses a key that could lead out of its store. */
export function checkKey(key: string): string {
  if (!/(^|\/)\.\.?(\/|$)|\0/.test(key)) return key;
  throw new SluiceError('USAGE', `${quoted(key)} cannot name a file: it holds ".", ".." or a NUL character.`);
}

/** A place inside a resolved location. Parts may hold slashes, but cannot lead out of it. */
export function joinLocation(location: string, ...parts: string[]): string {
  const names = parts.flatMap((part) => checkKey(part).split('/')).filter(Boolean);
  return names.length === 0 ? location : [location === '/' ? '' : location, ...names].join('/');
}

/** As `joinLocation`, for a path that a user wrote, whose `..` may stay inside `root`. */
export function resolveUnder(root: string, path: string): string {
  const normal = posix.normalize(`./${path}`).replace(/\/$/, '');
  if (`${normal}/`.startsWith('../')) throw new SluiceError('USAGE', `${quoted(path)} leads out of ${root}.`);
  return normal === '.' ? root : joinLocation(root, normal);
}

export function checkRun(run: string): string {
  if (/^[\w-]{1,200}$/.test(run)) return run;
  throw new SluiceError(
    'USAGE',
    `${quoted(run)} is not a run name, which has only letters, digits, - and _.`,
  );
}

export function byKey(left: Entry, right: Entry): number {
  return left.key < right.key ? -1 : Number(left.key > right.key);
}

/** The runs that have nothing but dead uploads. */
export function deadRuns(uploads: readonly { run: string; dead: boolean }[]): string[] {
  const runs = new Set(uploads.map(({ run }) => run));
  for (const { run, dead } of uploads) if (!dead) runs.delete(run);
  return [...runs];
}

export function changedWhileRead(file: string): SluiceError {
  const details = { wayOut: 'Run the job again.', subject: { file } };
  return new SluiceError('CONFLICT', `${file} was changed or removed while it was being read.`, details);
}

/** For a file of Sluice's own that cannot be read. */
export function damaged(file: string, problem: string, cause?: unknown): SluiceError {
  const wayOut = 'Restore it from a copy.';
  return new SluiceError('BAD_FILE', `${file} ${problem}.`, { wayOut, subject: { file }, cause });
}
