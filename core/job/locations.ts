import { type Lake, listResources } from './resources.ts';
import type { Job } from './schema.ts';

interface Places {
  filesystem?: string;
  linkLocation(name: string): Promise<string>;
}

/** The location under which a lake's paths resolve. */
export async function resolveFilesystem(lake: Lake, places: Places): Promise<string | undefined> {
  return lake.link ? places.linkLocation(lake.link) : (lake.filesystem ?? places.filesystem);
}

/** Passes each of a lake's locations through `change`, in place. */
export function changeLocations(lake: Lake, change: (location: string, key?: keyof Lake) => string): void {
  for (const key of ['filesystem', 'directory', 'warehouse', 'newData', 'onto'] as const)
    if (lake[key] !== undefined) lake[key] = change(lake[key], key);
  if (lake.table?.location !== undefined) lake.table.location = change(lake.table.location);
}

export function listLakeLocations(lake: Lake): string[] {
  const locations: string[] = [];
  changeLocations(lake, (location) => (locations.push(location), location));
  return locations;
}

export function listLocations(job: Job): string[] {
  return listResources(job).lakes.flatMap(({ lake }) => listLakeLocations(lake));
}

/** Whether a location is fixed to the disk of the machine that runs the job. */
export function isFileUrl(location: string): boolean {
  return /^file:/i.test(location);
}
