import { existsSync, mkdtempSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/** A new directory, removed when the test file ends. */
export function scratchDirectory() {
  return mkdtempSync(join(process.env.SLUICE_TEST_SCRATCH!, 'dir-'));
}

/** The path of every file under a directory, which need not exist. */
export function filesUnder(directory: string) {
  if (!existsSync(directory)) return [];
  const entries = readdirSync(directory, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => !entry.isDirectory()).map((entry) => join(entry.parentPath, entry.name));
}
