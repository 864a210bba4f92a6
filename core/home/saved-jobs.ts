import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { getStoreTraits } from '../store/kinds.ts';
import { resolveLocation, resolveWarehouse } from '../store/location.ts';
import type { Store } from '../store/store.ts';
import { Collection } from './collection.ts';
import { changeLocations } from '../job/locations.ts';
import { parseLastingJob } from '../job/parse.ts';
import { isRemote, type Lake, listResources } from '../job/resources.ts';
import type { DatabaseAccess, Job } from '../job/schema.ts';
import { withSiteCatalog } from '../job/site-catalog.ts';

export interface SavedJob {
  name: string;
  job: Job;
  /** It was created with a password in clear, which was not saved, so the command asks for it at each run. */
  asksPassword?: boolean;
  /** An ISO 8601 time, set by the client. */
  savedAt?: string;
  /**
   * Given by `get` once an incremental job has run. The job's `lastValue` is then the one that it has reached, and
   * this has the one that it was saved with.
   */
  started?: { lastValue?: string; location?: string };
}

/** The job to run for a saved one. */
export function runnableJob({ name, job, started }: SavedJob): Job {
  if (job.tool !== 'import' || !job.incremental) return { ...job, name };
  const { lastValue } = started ?? job.incremental;
  const saved = { reached: started && job.incremental.lastValue, location: started?.location };
  return { ...job, name, incremental: { ...job.incremental, lastValue, saved } };
}

/** The jobs saved in a home store. Their paths are made absolute, so that they run from any directory. */
export class SavedJobs extends Collection<SavedJob> {
  constructor(store: Store, filesystem?: string) {
    super(store, 'job', (value) => {
      const { name, job, asksPassword, savedAt } = value as SavedJob;
      return { name, job: withFixedPaths(parseLastingJob(upgraded(job)), filesystem), asksPassword, savedAt };
    });
  }
}

/** Version 0.1.0 saved `--batch`, which had no effect. */
function upgraded(job: Job): unknown {
  if (!job?.driver || !('batch' in job.driver)) return job;
  const { batch: _batch, ...driver } = job.driver;
  return { ...job, driver };
}

function withFixedPaths(original: Job, filesystem: string | undefined): Job {
  const job = structuredClone(withSiteCatalog(original, filesystem));
  // A job with no target writes under the working directory, which must be fixed too.
  job.to ??= {};
  fixModulePaths(job, '.');
  const { databases, lakes } = listResources(job);
  for (const { database } of databases) fixPasswordFile(database, lakes.at(0)?.lake.filesystem ?? filesystem);
  for (const { lake, parent } of lakes) {
    const underLink = lake.link ?? (lake.filesystem === undefined ? parent?.link : undefined);
    if (underLink !== undefined) continue;
    const inherits = lake.warehouse === undefined && parent?.warehouse !== undefined;
    fixLake(lake, lake.filesystem ?? parent?.filesystem ?? filesystem);
    if (inherits) delete lake.warehouse;
  }
  return job;
}

/** Resolves the job's modules and key files from a directory. A bare name is a deployed module's, and stays. */
export function fixModulePaths(job: Job, directory: string): void {
  const { modules, secrets, catalogs } = listResources(job);
  for (const each of modules.filter(({ module }) => /\/|\.[cm]?[jt]s$/.test(module)))
    each.module = resolve(directory, each.module);
  for (const each of [...secrets, ...catalogs]) {
    const [, path] = /^file:(?!\/)(.*)/s.exec(each.secret ?? '') ?? [];
    if (path !== undefined) each.secret = asUrl(resolve(directory, path.replace(/^~(?=\/)/, homedir)));
  }
}

export function fixPasswordFile(access: DatabaseAccess, filesystem: string | undefined): void {
  if (access.passwordFile !== undefined) access.passwordFile = fixedPath(access.passwordFile, filesystem);
}

function fixLake(lake: Lake, filesystem: string | undefined): void {
  // A catalog's server places the tables that the job does not.
  if (lake.table && !isRemote(lake.catalog))
    lake.warehouse = asUrl(resolveWarehouse(lake.warehouse, filesystem));
  else if ((lake.table ?? lake.directory ?? lake.onto) === undefined) lake.warehouse ??= '.';
  changeLocations(lake, (location, key) => {
    if (key !== 'filesystem') return fixedPath(location, filesystem);
    return location === 'local' ? location : fixedPath(location, undefined);
  });
}

function fixedPath(path: string, filesystem: string | undefined): string {
  return asUrl(resolveLocation(path, filesystem));
}

/** A bare path would resolve again, under the default filesystem of whoever runs the job. */
function asUrl(location: string): string {
  if (!getStoreTraits(location).isLocal) return location;
  // Resolving decodes `%XX` everywhere but in a partition directory.
  return `file://${location.replace(/[^/]+/g, (name) => (name.includes('=') ? name : name.replaceAll('%', '%25')))}`;
}
