// Tables in which a log of their own, and not the listing, says which files and rows count.
import { setting, SluiceError, unlessDenied } from '../support/errors.ts';
import { listAncestors, firstChildren, MOST_CHILDREN } from '../store/children.ts';
import { joinLocation } from '../store/location.ts';

export const ICEBERG_SIGN =
  /(^|\/)metadata\/(v?\d[^/]*\.metadata\.json(\.gz)?|version-hint\.text|(snap-\d[^/]*|[\da-f-]{36}-m\d+)\.avro)$/;

/** Each sign begins at the table's directory, or at that of a partition. */
const SIGNS: [format: string, sign: RegExp][] = [
  ['a Delta Lake table', /(^|\/)_delta_log\/./],
  ['an Iceberg table', ICEBERG_SIGN],
  ['a Hudi table', /(^|\/)\.hoodie(\/.|_partition_metadata)/],
  [
    'a transactional Hive table',
    /(^|\/)((base|(delete_)?delta_\d{7})_\d{7}(_\d{4})?(_v\d+)?(\/|$)|[^/]+\/_(orc_acid_version|metadata_acid)$)/,
  ],
  ['a Paimon table', /(^|\/)(snapshot\/snapshot|schema\/schema)-\d+$/],
  ['the output of a Spark stream', /(^|\/)_spark_metadata\/./],
];
const LOG_DIRECTORIES = ['_delta_log', 'metadata', '.hoodie', 'schema', '_spark_metadata'];
const ANY_SIGN = new RegExp(SIGNS.map(([, sign]) => sign.source).join('|'));

/** Refuses a directory that is, or holds, such a table. `matters` gets the table's place in it: `''` or ending in `/`. */
export function refuseTablesIn(
  location: string,
  keys: readonly string[],
  matters: (directory: string) => boolean = () => true,
): void {
  for (const key of keys.filter((each) => ANY_SIGN.test(each))) {
    const [format, sign] = SIGNS.find(([, each]) => each.test(key))!;
    const { index, 1: slash } = sign.exec(key)!;
    const directory = key.slice(0, index) + slash;
    if (!matters(directory)) continue;
    throw new SluiceError(
      'UNSUPPORTED',
      `${joinLocation(location, directory)} is ${format}, whose own log says which of its files count. Reading them ` +
        'would bring rows that are gone, and writing among them would harm it.',
      sign === ICEBERG_SIGN
        ? `Only an import or verify with ${setting('as-iceberg')}, or an export, can name that table. For plain files, name a directory that is neither in it nor above it.`
        : 'To read its rows, have an engine that knows the format copy them to plain files. To write, name a directory that is neither in it nor above it.',
    );
  }
}

/** Refuses a place inside such a table. An account may be allowed the place and nothing above it. */
export async function refuseTablesAbove(location: string): Promise<void> {
  const refuseAt = async (place: string): Promise<void> => {
    const namesIn = async (directory: string) =>
      (await firstChildren(place, directory).catch(unlessDenied)) ?? [];
    const names = await namesIn('');
    const logs = LOG_DIRECTORIES.filter((log) => names.length === MOST_CHILDREN || names.includes(log));
    const logged = logs.map(async (log) => (await namesIn(`${log}/`)).map((name) => `${log}/${name}`));
    refuseTablesIn(place, [...names, ...(await Promise.all(logged)).flat()]);
  };
  await Promise.all(listAncestors(location).map(refuseAt));
}
