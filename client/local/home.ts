import { chmodSync, lstatSync, readdirSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { MISSING, unless } from '../../core/store/local/files.ts';
import { SCRATCH_PREFIX } from '../../core/store/keys.ts';
import { LocalStore } from '../../core/store/local/store.ts';
import { getStoreTraits } from '../../core/store/kinds.ts';
import { resolveLocation } from '../../core/store/location.ts';
import { openStore } from '../../core/store/registry.ts';
import type { Store } from '../../core/store/store.ts';

/** A home may be a directory that holds other things too, even a lake. Only these are ours to change. */
const OWN_NAMES = [
  'checkpoints',
  'connection-claims',
  'job-records',
  'jobs',
  'links',
  'runs',
  'running',
  'pruned.json',
];

const SETGID = 0o2000;
const STICKY = 0o1000;
const GROUP = 0o070;
const GROUP_WRITE = 0o020;
const OTHERS = 0o007;
const OTHERS_WRITE = 0o002;
/** A home that cannot be looked at or changed is reported by the first call that needs it. */
const OUT_OF_REACH = [...MISSING, 'EACCES', 'EPERM', 'EROFS'];

/**
 * Opens the store of jobs, links and runs: the one `given` by --meta-connect, else the user's own. On disk it is
 * private unless it is shared on purpose, and one that an earlier release left open is closed here.
 */
export async function openHome(given: string | undefined): Promise<Store> {
  const named = given ?? (process.env.SLUICE_HOME || undefined);
  const location = resolveLocation(named ?? join(homedir(), '.sluice'));
  if (!getStoreTraits(location).isLocal) return openStore(location);
  const stats = unless(OUT_OF_REACH, () => statSync(location));
  if (!stats) return new LocalStore(location, { isPrivate: !(named && isInTeamDirectory(location)) });
  if (isSharedOnPurpose(stats, given !== undefined)) return new LocalStore(location);
  // The user's own group may write under a umask of 002, or by an ACL, or because a team has one group. So it stays.
  const withGroup = named !== undefined && (stats.mode & GROUP_WRITE) !== 0;
  const closed = withGroup ? OTHERS : GROUP | OTHERS;
  const names = unless(OUT_OF_REACH, () => readdirSync(location)) ?? [];
  const own = names.filter((name) => OWN_NAMES.includes(name) || name.startsWith(SCRATCH_PREFIX));
  for (const name of own) closeTree(join(location, name), closed);
  if (named === undefined || own.length === names.length) close(location, stats, closed);
  return new LocalStore(location, { isPrivate: !withGroup });
}

function isSharedOnPurpose(stats: Stats, byMetaConnect: boolean): boolean {
  const { uid, mode } = stats;
  if (uid !== process.geteuid?.() || mode & OTHERS_WRITE) return true;
  if (byMetaConnect) return (mode & (GROUP | OTHERS)) !== 0;
  return hasChosenGroup(stats) && (mode & GROUP) !== 0;
}

function hasChosenGroup({ gid, mode }: Stats): boolean {
  return (mode & SETGID) !== 0 || gid !== process.getegid?.();
}

/** Whether a group may write where this path will be made. A sticky directory, like /tmp, is nobody's team's. */
function isInTeamDirectory(path: string): boolean {
  const parent = dirname(path);
  const stats = unless(OUT_OF_REACH, () => statSync(parent));
  if (!stats) return parent !== path && isInTeamDirectory(parent);
  return hasChosenGroup(stats) && (stats.mode & (GROUP_WRITE | STICKY)) === GROUP_WRITE;
}

/** A directory is closed last, so one that is closed needs no second look. */
function closeTree(path: string, bits: number): void {
  const stats = unless(OUT_OF_REACH, () => lstatSync(path));
  if (!stats || stats.isSymbolicLink() || !(stats.mode & bits)) return;
  const names = stats.isDirectory() ? unless(OUT_OF_REACH, () => readdirSync(path)) : [];
  for (const name of names ?? []) closeTree(join(path, name), bits);
  close(path, stats, bits);
}

function close(path: string, { mode }: Stats, bits: number): void {
  if (mode & bits) unless(OUT_OF_REACH, () => chmodSync(path, mode & 0o7777 & ~bits));
}
