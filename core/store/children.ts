import { splitLocation } from './location.ts';
import { openStore } from './registry.ts';

export const MOST_CHILDREN = 200;

/** The names directly in a directory, but only so many: a store's listing of one far up could take hours. */
export async function firstChildren(location: string, directory = ''): Promise<string[]> {
  return (await openStore(location)).listNames(directory, MOST_CHILDREN);
}

/** The directories above a location, nearest first. */
export function listAncestors(location: string): string[] {
  const [parent, name] = splitLocation(location);
  return name === '' ? [] : [parent, ...listAncestors(parent)];
}
