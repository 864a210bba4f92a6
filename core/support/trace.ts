import { writeSync } from 'node:fs';

/** Writes a line of `--verbose` output. The switch is in the environment, so that worker threads inherit it. */
export function trace(line: () => string): void {
  if (process.env.SLUICE_VERBOSE) writeSync(2, `${line()}\n`);
}
