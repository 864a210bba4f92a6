import { join } from 'node:path';
import { explained, namesIn } from './local/files.ts';
import { isOnS3, splitLocation } from './location.ts';

export const MOST_CHILDREN = 200;

/** The names directly in a directory, but only so many: a store's listing of one far up could take hours. */
export async function firstChildren(location: string, directory = ''): Promise<string[]> {
  if (isOnS3(location))
    return (await import('./s3/children.ts')).firstChildren(location, directory, MOST_CHILDREN);
  return explained('read', location, () => {
    const names: string[] = [];
    for (const name of namesIn(join(location, directory))) if (names.push(name) === MOST_CHILDREN) break;
    return names;
  });
}

/** The directories above a location, nearest first. */
export function ancestorsOf(location: string): string[] {
  const [parent, name] = splitLocation(location);
  return name === '' ? [] : [parent, ...ancestorsOf(parent)];
}
