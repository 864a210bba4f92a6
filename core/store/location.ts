import { homedir } from 'node:os';
import { posix, resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { setting, quoted, SluiceError } from '../support/errors.ts';
import { checkKey } from './keys.ts';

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
  /:\/\/.*[?&][\w.-]*(secret|password|token|signature|credential|access_?key)[\w.-]*=/is,
];

/** Call it before a location is stored or shown. The error quotes none of it. */
export function refuseCredentials(location: string): void {
  if (!CREDENTIALS.some((pattern) => pattern.test(location))) return;
  throw new SluiceError(
    'USAGE',
    'A location cannot hold credentials.',
    'Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.',
  );
}

/** Turns a location as users write it into `s3://bucket/prefix` or an absolute path, with no trailing slash. */
export function resolveLocation(text: string, filesystem?: string): string {
  refuseCredentials(text);
  if (text.trim() === '' || text.includes('\0')) {
    throw new SluiceError('USAGE', `${quoted(text)} is not a location.`, 'Give a path or an s3:// URL.');
  }
  const url = URL_PARTS.exec(text);
  if (!url) return filesystem ? underFilesystem(text, filesystem) : localPath(text);
  const [, scheme, authority = '', path] = url;
  switch (scheme.toLowerCase()) {
    case 's3':
    case 's3a':
    case 's3n':
      if (/^[a-z\d][\w.-]*$/i.test(authority)) return within(`s3://${authority}`, path);
      throw new SluiceError('USAGE', `${quoted(text)} names no bucket.`, 'Write s3://BUCKET/PREFIX.');
    case 'file':
      if (authority === '' || authority === 'localhost') return resolve('/', decodeFilePath(path));
      throw new SluiceError(
        'USAGE',
        `${quoted(text)} names a host. A local path takes three slashes: file:///PATH.`,
      );
    case 'hdfs':
      if (filesystem) return underFilesystem(path || '/', filesystem);
      throw new SluiceError(
        'USAGE',
        `Sluice does not use HDFS. Say where the path of ${quoted(text)} lives with ${setting('fs', 's3://BUCKET')} or ` +
          `${setting('fs', 'file:///DIRECTORY')}, or set SLUICE_FS.`,
      );
    default:
      throw new SluiceError(
        'UNSUPPORTED',
        `${quoted(text)} is on an unknown filesystem.`,
        'Use s3://, s3a://, file:// or a path.',
      );
  }
}

export function resolveWarehouse(text: string | undefined, filesystem?: string): string {
  return resolveLocation(text ?? HIVE_WAREHOUSE, filesystem);
}

/** A place inside a resolved location. Parts may hold slashes, but cannot lead out of it. */
export function joinLocation(location: string, ...parts: string[]): string {
  const names = parts.flatMap((part) => checkKey(part).split('/')).filter(Boolean);
  return names.length === 0 ? location : [location === '/' ? '' : location, ...names].join('/');
}

/** A bucket or `/` is its own parent, with an empty name. */
export function splitLocation(location: string): [parent: string, name: string] {
  const slash = location.lastIndexOf('/');
  if (isOnS3(location) && slash < 's3://'.length) return [location, ''];
  return [location.slice(0, slash) || '/', location.slice(slash + 1)];
}

export function isOnS3(location: string): boolean {
  return location.startsWith('s3://');
}

function localPath(path: string): string {
  const normal = posix.normalize(path);
  if (`${normal}/`.startsWith(`${HIVE_WAREHOUSE}/`)) {
    return within(resolve('warehouse'), normal.slice(HIVE_WAREHOUSE.length));
  }
  // No shell expands the tilde in an options file or after `--target-dir=`.
  return resolve(path.replace(/^~(?=\/|$)/, homedir));
}

function underFilesystem(path: string, filesystem: string): string {
  refuseCredentials(filesystem);
  if (/^hdfs:/i.test(filesystem)) {
    throw new SluiceError(
      'USAGE',
      'Sluice does not use HDFS.',
      `Set ${setting('fs')} or SLUICE_FS to s3://BUCKET or file:///DIRECTORY.`,
    );
  }
  // Hadoop's two names for the local disk leave paths as they are.
  const root = filesystem === 'local' ? '/' : resolveLocation(filesystem);
  return root === '/' ? localPath(path) : within(root, path);
}

function within(root: string, path: string): string {
  const normal = posix.normalize(`./${path}`).replace(/\/$/, '');
  if (`${normal}/`.startsWith('../')) throw new SluiceError('USAGE', `${quoted(path)} leads out of ${root}.`);
  return normal === '.' ? root : joinLocation(root, normal);
}

/** A partition directory's `%XX` is part of its name on disk. */
function decodeFilePath(path: string): string {
  return path.replace(/[^/]+/g, (name) => (name.includes('=') ? name : unescape(name)));
}
