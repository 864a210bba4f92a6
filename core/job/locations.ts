import type { Job, Target } from './schema.ts';

export type Lake = Pick<Target, 'link' | 'filesystem' | 'directory' | 'warehouse'> & {
  table?: { database?: string; name?: string; location?: string };
};

/** The sections of a job that name a place in the lake. */
export function lakesOf(job: Job): Lake[] {
  if (job.tool === 'export') return [job.from];
  const forks = job.tool === 'import' ? (job.forks ?? []) : [];
  return [job, ...forks].flatMap(({ to }) => to ?? []);
}

/** A copy of a job with each location of its data passed through `change`. */
export function mapLocations<T extends Job>(original: T, change: (location: string) => string): T {
  const job = structuredClone(original);
  const changeKeys = <Key extends string>(
    section: Partial<Record<Key, string>> | undefined,
    ...keys: Key[]
  ) => {
    for (const key of keys) if (section?.[key] !== undefined) section[key] = change(section[key]);
  };
  for (const lake of lakesOf(job)) {
    changeKeys(lake, 'filesystem', 'directory', 'warehouse');
    changeKeys(lake.table, 'location');
  }
  if (job.tool === 'merge') changeKeys(job.from, 'newData', 'onto');
  return job;
}

export function listLocations(job: Job): string[] {
  const locations: string[] = [];
  mapLocations(job, (location) => (locations.push(location), location));
  return locations;
}
