// Hadoop's paths look like URLs, but hold no escapes. One with no scheme would lie on each reader's default filesystem.
import { plainLocation } from '../entry.ts';

/** Hadoop 3 has no `s3://`. */
export function toHadoopPath(location: string): string {
  return location.startsWith('/') ? `file:${location}` : location.replace(/^s3:/, 's3a:');
}

/** As `resolveLocation` takes it. That leaves the name of a partition's directory as it is. */
export function fromHadoopPath(path: string): string {
  const local = /^file:\/*(\/.*)$/s.exec(path)?.[1];
  const escape = (name: string): string => (name.includes('=') ? name : name.replaceAll('%', '%25'));
  return plainLocation(local ? `file://${local.replace(/[^/]+/g, escape)}` : path);
}
