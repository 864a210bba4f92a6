import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { isOnS3, resolveLocation, resolveWarehouse } from '../store/location.ts';
import type { Store } from '../store/store.ts';
import { Collection } from './collection.ts';
import { type Lake, listLocations } from '../job/locations.ts';
import { parseLastingJob } from '../job/parse.ts';
import type { DatabaseAccess, Job } from '../job/schema.ts';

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
  const job = structuredClone(original);
  fixModulePaths(job, '.');
  if (job.tool === 'merge') {
    const base = job.to.filesystem ?? filesystem;
    if (job.to.link === undefined) {
      job.from.newData = fixedPath(job.from.newData, base);
      job.from.onto = fixedPath(job.from.onto, base);
    }
    fixLake(job.to, filesystem);
    return job;
  }
  const [database, lake] = job.tool === 'export' ? [job.to, job.from] : [job.from, (job.to ??= {})];
  fixPasswordFile(database, lake.filesystem ?? filesystem);
  fixLake(lake, filesystem);
  for (const { to } of job.tool === 'import' ? (job.forks ?? []) : []) {
    if (lake.link !== undefined && to.filesystem === undefined) continue;
    const inherits = to.warehouse === undefined && lake.warehouse !== undefined;
    fixLake(to, lake.filesystem ?? filesystem);
    if (inherits) delete to.warehouse;
  }
  return job;
}

/** The first place for data that a job fixes to this machine's disk. */
export function localPathOf(job: Job): string | undefined {
  return listLocations(job).find((path) => /^file:/i.test(path));
}

/** Resolves the job's modules and key files from a directory. A bare name is a deployed module's, and stays. */
export function fixModulePaths(job: Job, directory: string): void {
  if (job.tool !== 'import') return;
  for (const { converters = [], checks = [] } of [job, ...(job.forks ?? [])]) {
    for (const stage of [...converters, ...checks]) {
      if (stage.type === 'module' && /\/|\.[cm]?[jt]s$/.test(stage.module))
        stage.module = resolve(directory, stage.module);
      if (stage.type === 'hash' && /^file:(?!\/)/.test(stage.secret))
        stage.secret = asUrl(
          resolve(directory, stage.secret.slice('file:'.length).replace(/^~(?=\/)/, homedir)),
        );
    }
  }
}

export function fixPasswordFile(access: DatabaseAccess, filesystem: string | undefined): void {
  if (access.passwordFile !== undefined) access.passwordFile = fixedPath(access.passwordFile, filesystem);
}

function fixLake(lake: Lake, defaultFilesystem: string | undefined): void {
  if (lake.link !== undefined) return;
  const filesystem = lake.filesystem ?? defaultFilesystem;
  if (lake.filesystem && lake.filesystem !== 'local') lake.filesystem = fixedPath(lake.filesystem, undefined);
  if (lake.directory !== undefined) lake.directory = fixedPath(lake.directory, filesystem);
  if (lake.table) {
    lake.warehouse = asUrl(resolveWarehouse(lake.warehouse, filesystem));
    if (lake.table.location !== undefined) lake.table.location = fixedPath(lake.table.location, filesystem);
  } else if (lake.directory === undefined) {
    lake.warehouse = fixedPath(lake.warehouse ?? '.', filesystem);
  }
}

function fixedPath(path: string, filesystem: string | undefined): string {
  return asUrl(resolveLocation(path, filesystem));
}

/** A bare path would resolve again, under the default filesystem of whoever runs the job. */
function asUrl(location: string): string {
  if (isOnS3(location)) return location;
  // Resolving decodes `%XX` everywhere but in a partition directory.
  return `file://${location.replace(/[^/]+/g, (name) => (name.includes('=') ? name : name.replaceAll('%', '%25')))}`;
}
