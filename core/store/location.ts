import { homedir } from 'node:os';
import { posix, resolve } from 'node:path';
import { findCluster } from '../hadoop/addresses.ts';
import { getHadoopSettings } from '../hadoop/settings.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { resolveUnder } from './keys.ts';
import { getStoreKind, STORE_KINDS } from './kinds.ts';

export { joinLocation } from './keys.ts';

const HIVE_WAREHOUSE = '/user/hive/warehouse';
const URL_PARTS = /^([a-z][a-z\d+.-]*):(?:\/\/([^/]*)|(?=\/))(.*)$/is;
const CREDENTIALS = [
  /:\/\/[^/]*@/,
  // An AWS secret key may hold slashes, so the `@` may come anywhere. Only HDFS has a port to mistake for one.
  /(?<!hdfs):\/\/[^/]*:.*@/is,
  /hdfs:\/\/[^/]*:(?!\d+\/).*@/is,
  // Mistyped: a slash too few or too many, or no `@`.
  /\bs3[an]?:(\/?|\/{3,})[^/]+:.*@|\bs3[an]?:\/\/[^/]*:(?!\d+(\/|$))/is,
  // DuckDB's URLs, and presigned ones.
  /:\/\/.*[?&][\w.-]*(secret|password|token|delegation|signature|credential|access_?key)[\w.-]*=/is,
];

/** Call it before a location is stored or shown. The error quotes none of it. */
export function refuseCredentials(location: string): void {
  if (!CREDENTIALS.some((pattern) => pattern.test(location))) return;
  const wayOut = /hdfs:/i.test(location)
    ? 'Use kinit, or set HADOOP_USER_NAME or HADOOP_TOKEN_FILE_LOCATION.'
    : /^\s*(kafka|thrift|https?):/i.test(location)
      ? 'Keep the account in a link or a secret.'
      : 'Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.';
  throw new SluiceError('USAGE', 'A location cannot hold credentials.', wayOut);
}

/** Turns a location as users write it into a URL such as `s3://bucket/prefix` or an absolute path, with no trailing slash. */
export function resolveLocation(text: string, filesystem?: string): string {
  refuseCredentials(text);
  if (text.trim() === '' || text.includes('\0')) {
    throw new SluiceError('USAGE', `${quoted(text)} is not a location.`, 'Give a path or an s3:// URL.');
  }
  const url = URL_PARTS.exec(text);
  if (!url) return filesystem ? underFilesystem(text, filesystem) : localPath(text);
  const [, typedScheme, authority = '', path] = url;
  const scheme = typedScheme.toLowerCase();
  if (!Object.hasOwn(STORE_KINDS, scheme)) {
    const wayOut = 'Use s3://, s3a://, hdfs://, webhdfs://, swebhdfs://, file:// or a path.';
    throw new SluiceError('UNSUPPORTED', `${quoted(text)} is on an unknown filesystem.`, wayOut);
  }
  // An old script's HDFS is wherever its default filesystem has moved to.
  if (scheme === 'hdfs' && filesystem && (!authority || standsIn(filesystem, authority)))
    return underFilesystem(path || '/', filesystem);
  return STORE_KINDS[scheme].resolve({ text, authority, path });
}

export function resolveWarehouse(text: string | undefined, filesystem?: string): string {
  const hadoop = getHadoopSettings();
  // Any other default filesystem has a warehouse of its own.
  const isOnCluster = (url = hadoop?.filesystem): boolean =>
    url === hadoop?.filesystem || /^hdfs:\/\/[^/]*$/.test(resolveFilesystem(url!));
  const usual = hadoop?.warehouse && isOnCluster(filesystem) ? hadoop.warehouse : HIVE_WAREHOUSE;
  return resolveLocation(text ?? usual, filesystem);
}

/** Whether a default filesystem stands in for the cluster, rather than being part of what the site files describe. */
export function hasMoved(filesystem: string): boolean {
  return filesystem !== getHadoopSettings()?.filesystem && !resolveFilesystem(filesystem).startsWith('hdfs:');
}

/** `-fs local` is how scripts have Hadoop read bare paths from the disk, and their `hdfs://` URLs still mean the cluster. */
function standsIn(filesystem: string, authority: string): boolean {
  return hasMoved(filesystem) && !(resolveFilesystem(filesystem) === '/' && findCluster(authority));
}

/** A bucket or `/` is its own parent, with an empty name. */
export function splitLocation(location: string): [parent: string, name: string] {
  const slash = location.lastIndexOf('/');
  if (/^\w+:\/\/[^/]*$/.test(location)) return [location, ''];
  return [location.slice(0, slash) || '/', location.slice(slash + 1)];
}

function localPath(path: string): string {
  const normal = posix.normalize(path);
  if (`${normal}/`.startsWith(`${HIVE_WAREHOUSE}/`)) {
    return resolveUnder(resolve('warehouse'), normal.slice(HIVE_WAREHOUSE.length));
  }
  // No shell expands the tilde in an options file or after `--target-dir=`.
  return resolve(path.replace(/^~(?=\/|$)/, homedir));
}

function resolveFilesystem(filesystem: string): string {
  // Hadoop's two names for the local disk leave paths as they are.
  return filesystem === 'local' ? '/' : resolveLocation(filesystem);
}

function underFilesystem(path: string, filesystem: string): string {
  const root = resolveFilesystem(filesystem);
  if (root === '/') return localPath(path);
  const isFromRoot = path.startsWith('/') || splitLocation(root)[1] !== '';
  const directory = isFromRoot ? undefined : getStoreKind(root).workingDirectory?.();
  return resolveUnder(root, directory ? `${directory}/${path}` : path);
}
