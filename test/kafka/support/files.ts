import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDirectory } from '../../support/scratch.ts';

/** The path of a new file. Anything but text is written as JSON. */
export function writeScratch(content: unknown): string {
  const path = join(scratchDirectory(), 'file');
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}
