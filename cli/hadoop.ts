import { isHadoopConfigured, loadHadoopSettings } from '../core/hadoop/settings.ts';
import { recordProperty } from './arguments.ts';
import { type Options, usageError } from './options.ts';
import { log } from './output.ts';

/** The properties that count even where there are no site files. */
const CLUSTER_PROPERTY = /^(dfs|hive\.metastore|fs\.permissions)\./;
const FILESYSTEM_PROPERTY = /^fs\.default(FS|\.name)$/;

/** Reads the site files, with `-conf` and `-D` over them, before any location is resolved. A stack has no use for them. */
export async function configureHadoop(options: Options): Promise<void> {
  const files = options.values.get('conf') ?? [];
  const properties = new Map([...options.definitions].filter(([key]) => !FILESYSTEM_PROPERTY.test(key)));
  const isGiven = files.length > 0 || [...properties.keys()].some((key) => CLUSTER_PROPERTY.test(key));
  if (options.has('stack')) {
    if (files.length > 0) throw usageError('A stack reads no Hadoop files. Leave out -conf or --stack.');
    return;
  }
  if (options.has('tokenCacheFile'))
    process.env.HADOOP_TOKEN_FILE_LOCATION = options.filled('tokenCacheFile');
  const isConfigured = isGiven || isHadoopConfigured();
  const isLate = (word: string): boolean =>
    /^--?(conf|tokenCacheFile)(=|$)/.test(word) ||
    (isConfigured && CLUSTER_PROPERTY.test(word.replace(/^-D\s*/, '')));
  if (options.rest.some(isLate))
    throw usageError(
      '-conf, -tokenCacheFile, and -D for HDFS or the metastore, are not part of a job. Put them before the lone --.',
    );
  if (!isConfigured) return;
  if (files.length > 0) await takeOwnProperties(options, files);
  const { taken } = (await loadHadoopSettings({ files, properties, filesystem: options.filesystem }))!;
  if (options.has('verbose', 'dry-run')) for (const line of taken) log(`Hadoop: ${line}`);
}

/** What `-conf` says of codecs and the like works, or is refused, as it would be with `-D`. */
async function takeOwnProperties(options: Options, files: string[]): Promise<void> {
  const { readSiteFile } = await import('../core/hadoop/site-file.ts');
  // The last one counts, and none of those that -D has given.
  for (const { name, value } of files.flatMap((file) => readSiteFile(file)).reverse()) {
    if (value === undefined || options.definitions.has(name) || FILESYSTEM_PROPERTY.test(name)) continue;
    recordProperty(options, `${name}=${value}`);
  }
}
