// How a reader learns that a listing may be a mix of old and new files.
import { setting } from '../support/errors.ts';
import { joinLocation } from '../store/location.ts';
import { Log, LOG_DIRECTORY, MARKER } from './log.ts';

export function describeUnfinished(location: string, run: string): string {
  // A round or a table of a run commits under the run's id and a suffix.
  const id = /^\d{14}-[\da-f]{10}/.exec(run)?.[0] ?? run;
  return (
    `Run ${id} has committed to ${location} but not finished, so the files there may be a mix of old and new. ` +
    `If it is still running, wait for it. If not, finish it with "sluice stop ${id}" or with any import into the ` +
    `dataset, such as one with ${setting('append')} and ${setting('where', '1=0')}.`
  );
}

/**
 * Looks at the datasets below a directory that were listed without their marker. Says which is unfinished, or
 * that one has been finished since, which outdates the listing.
 */
export async function checkDatasetsIn(
  location: string,
  keys: readonly string[],
  matters: (directory: string) => boolean,
): Promise<{ unfinished?: string; isOutdated?: boolean }> {
  const logs = keys.filter((key) => key.includes(`/${LOG_DIRECTORY}`));
  const unmarked = new Set(logs.map((key) => key.slice(0, key.lastIndexOf(LOG_DIRECTORY))));
  for (const key of keys) if (key.endsWith(`/${MARKER}`)) unmarked.delete(key.slice(0, -MARKER.length));
  for (const directory of [...unmarked].filter(matters)) {
    const log = await Log.open(joinLocation(location, directory));
    const { unfinished } = await log.head();
    if (unfinished) return { unfinished: describeUnfinished(log.store.location, unfinished.run) };
    if (await log.store.head(MARKER)) return { isOutdated: true };
  }
  return {};
}
