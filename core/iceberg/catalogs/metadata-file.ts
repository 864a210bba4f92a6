// Metadata files, for the catalogs that only point at one.
import { randomUUID } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { damaged } from '../../store/keys.ts';
import { openStore } from '../../store/registry.ts';
import type { Store } from '../../store/store.ts';
import { digest } from '../../support/digest.ts';
import { type Metadata, parseExactly, stringifyExactly, toMetadata } from '../metadata.ts';
import { findKey, readPath, toLocation } from '../paths.ts';
import type { LoadedTable } from './catalog.ts';

const USUAL_PREVIOUS_VERSIONS = 100;

export async function readMetadata(file: string): Promise<Metadata> {
  const bytes = await readPath(file);
  let parsed: unknown;
  try {
    parsed = parseExactly(
      new TextDecoder().decode(/\.gz(\.metadata\.json)?$/.test(file) ? gunzipSync(bytes) : bytes),
    );
  } catch (cause) {
    throw damaged(file, 'is not valid JSON', cause);
  }
  return toMetadata(parsed, file);
}

/** Trino takes only a UUID after the number. Its start is the attempt's, so that the file of a lost try can be found. */
export function createMetadataName(version: number, attempt: string): string {
  return `${String(version).padStart(5, '0')}-${toUuidStart(attempt)}${randomUUID().slice(13)}.metadata.json`;
}

export function toUuidStart(attempt: string): string {
  return digest(attempt).replace(/(.{8})(.{4}).*/, '$1-$2');
}

/** The number in a metadata file's name. */
export function parseVersion(path: string): number | undefined {
  const digits = /(?:^|\/)v?(\d+)(?:-[^/]*)?(?:\.gz)?\.metadata\.json(?:\.gz)?$/.exec(path)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function deletesOldMetadata({ properties }: Metadata): boolean {
  return properties['write.metadata.delete-after-commit.enabled']?.toLowerCase() !== 'false';
}

/** Encodes the next metadata, with `base` in its log. `tidy` removes the files that have left the log. */
export function encodeMetadata(base: LoadedTable | undefined, next: Metadata) {
  const previous = base
    ? [
        ...base.metadata['metadata-log'],
        { 'timestamp-ms': base.metadata['last-updated-ms'], 'metadata-file': base.file },
      ]
    : [];
  const most = Math.max(
    1,
    Number(next.properties['write.metadata.previous-versions-max']) || USUAL_PREVIOUS_VERSIONS,
  );
  const location = toLocation(next.location);
  const outdated = previous
    .slice(0, -most)
    .flatMap((entry) => findKey(location, entry['metadata-file']) ?? []);
  return {
    bytes: Buffer.from(stringifyExactly({ ...next, 'metadata-log': previous.slice(-most) })),
    async tidy(): Promise<void> {
      // The commit has been made, and a failure must not pass for a refusal of it.
      if (deletesOldMetadata(next)) await (await openStore(location)).delete(outdated).catch(() => {});
    },
  };
}

export async function listMetadataNames(store: Store): Promise<string[]> {
  // A disk gives names alone much faster, and S3 only so many of them.
  if (store.traits.isLocal) return store.listNames('metadata/', Infinity);
  return (await store.list('metadata/')).map(({ key }) => key.slice('metadata/'.length));
}
