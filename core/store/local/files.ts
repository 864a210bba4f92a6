import fs from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { type ErrorCode, getMessage, setting, SluiceError } from '../../support/errors.ts';

// Calls on names are synchronous in this folder: each takes microseconds, less than a trip through the thread pool.
// Flushes and bulk data, which wait for the disk, are not.

export const flushFile = promisify(fs.fsync);

type Cause = [code: ErrorCode, reason: string, wayOut?: string];

const DENIED: Cause = ['DENIED', 'permission denied', 'Grant this user access or choose another place.'];
const NO_DIRECTORY: Cause = [
  'STORE',
  'a file is in the way of this directory',
  'Move it or choose another place.',
];
const CAUSES: Record<string, Cause> = {
  EACCES: DENIED,
  EPERM: DENIED,
  EROFS: ['DENIED', 'the filesystem is read-only', 'Choose another place.'],
  ENOSPC: ['STORE', 'the disk is full', 'Free some space and run again.'],
  EDQUOT: ['STORE', 'the disk quota is used up', 'Free some space and run again.'],
  EFBIG: ['LIMIT', 'a file has reached the largest size allowed', `Raise ${setting('num-mappers')}.`],
  ENAMETOOLONG: ['LIMIT', 'a name is too long for the filesystem', 'Use a shorter one.'],
  EMFILE: ['LIMIT', 'too many files are open', 'Raise the limit with ulimit -n.'],
  ENOTDIR: NO_DIRECTORY,
  EEXIST: NO_DIRECTORY,
};

function getErrorCode(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? '';
}

/** Runs `action`, turning a system error into a message that says what to do. */
export async function explained<T>(verb: string, place: string, action: () => T | Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (cause) {
    if (cause instanceof SluiceError) throw cause;
    const [code, reason, wayOut] = CAUSES[getErrorCode(cause)] ?? ['STORE', getMessage(cause)];
    const subject = { file: place };
    throw new SluiceError(code, `Cannot ${verb} ${place}: ${reason}.`, { wayOut, subject, cause });
  }
}

export const MISSING = ['ENOENT', 'ENOTDIR'];

/** The result of `action`, or undefined if it fails with one of `codes`. */
export function unless<T>(codes: readonly string[], action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (codes.includes(getErrorCode(error))) return undefined;
    throw error;
  }
}

/** Whether `action` ran without failing with one of `codes`. */
export function succeeds(codes: readonly string[], action: () => void): boolean {
  return unless(codes, () => (action(), true)) ?? false;
}

export function statIfPresent(path: string): fs.BigIntStats | undefined {
  return unless(MISSING, () => fs.statSync(path, { bigint: true, throwIfNoEntry: false }));
}

/** Leaves the inode out, so that a dataset moved with its times keeps what its log says of each file. */
export function computeEtag(stats: fs.BigIntStats): string {
  return `${stats.size}-${stats.mtimeNs}`;
}

export function readEtag(path: string): string | undefined {
  const stats = statIfPresent(path);
  return stats && computeEtag(stats);
}

export function readOpenEtag(descriptor: number): string {
  return computeEtag(fs.fstatSync(descriptor, { bigint: true }));
}

/** Times are set in whole microseconds, rounded down. */
const STAMP_STEP_MS = 0.002;

let lastStampMs = 0;

/**
 * The kernel's file clock ticks in milliseconds, too slowly to tell two versions apart. A version that replaces
 * another gets a later time whatever this process's clock says, so that an ETag never comes back.
 */
export function stamp(descriptor: number, replacedEtag?: string): void {
  lastStampMs = Math.max(lastStampMs + STAMP_STEP_MS, Date.now() + (performance.now() % 1));
  const replacedMs = Number(replacedEtag?.split('-')[1]) / 1e6 || 0;
  const seconds = Math.max(lastStampMs, replacedMs + STAMP_STEP_MS) / 1000;
  fs.futimesSync(descriptor, seconds, seconds);
}

export function removeFile(path: string): void {
  unless(MISSING, () => fs.unlinkSync(path));
}

/** Removes `directory` and its parents while they are empty, stopping short of `kept`. */
export function removeEmpty(directory: string, kept: string): void {
  const stays = [...MISSING, 'ENOTEMPTY', 'EEXIST', 'EACCES', 'EPERM', 'EBUSY'];
  for (let path = directory; path.length > kept.length; path = dirname(path)) {
    if (!succeeds(stays, () => fs.rmdirSync(path))) return;
  }
}

/**
 * Runs `create`, which puts a file in `directory`, making that if need be. Tells the topmost directory made. Those
 * from `privateRoot` down are for this user alone; those above it may come to hold a lake too.
 */
export function inDirectory<T>(directory: string, create: () => T, privateRoot?: string) {
  let made: string | undefined;
  // Another run may remove the directory, still empty, between the two calls.
  for (let tries = 0; tries < 20; tries++) {
    const done = unless(['ENOENT'], () => ({ created: create(), made }));
    if (done) return done;
    if (privateRoot) unless(['ENOENT'], () => fs.mkdirSync(dirname(privateRoot), { recursive: true }));
    const mode = privateRoot ? 0o700 : 0o777;
    const top = unless(['ENOENT'], () => fs.mkdirSync(directory, { recursive: true, mode }));
    made ??= top;
  }
  return { created: create(), made };
}

export function listEntries(directory: string): fs.Dirent[] {
  return unless(MISSING, () => fs.readdirSync(directory, { withFileTypes: true })) ?? [];
}

/** Undefined, with `use` never called, if nothing is at `path`. */
export async function withFile<T>(path: string, use: (descriptor: number) => T | Promise<T>) {
  const descriptor = unless(MISSING, () => fs.openSync(path, 'r'));
  if (descriptor === undefined) return undefined;
  try {
    return await use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** The names in a directory, read only as far as they are asked for. */
export function* namesIn(path: string): Generator<string> {
  const directory = statIfPresent(path) && unless(MISSING, () => fs.opendirSync(path));
  if (!directory) return;
  try {
    for (let entry = directory.readSync(); entry; entry = directory.readSync()) yield entry.name;
  } finally {
    directory.closeSync();
  }
}

export function flushDirectory(path: string): Promise<void> {
  return withFile(path, (descriptor) =>
    flushFile(descriptor).catch((error: unknown) => {
      // Some network filesystems cannot flush a directory.
      if (!['EINVAL', 'ENOTSUP'].includes(getErrorCode(error))) throw error;
    }),
  );
}
