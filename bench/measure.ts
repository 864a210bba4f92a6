import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { place } from './sources.ts';

export interface Measurement {
  seconds: number;
  /** The client's, without the database server's. */
  cpuSeconds?: number;
  /** For all of the client's processes together. */
  peakMb?: number;
  outputMb?: number;
}

export const REPEATS = Number(process.env.SLUICE_BENCH_REPEATS ?? 3);

export function shell(words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');
}

export function node(script: string, ...args: string[]): string {
  return shell([process.execPath, '--require', resolve('bench/peak-memory.cjs'), resolve(script), ...args]);
}

export function sluice(...args: string[]): string {
  return node('dist/sluice.js', ...args);
}

/** Runs shell commands side by side, from the start of their processes to their end. */
export async function measure(...commands: string[]): Promise<Measurement> {
  const script = `set -eo pipefail; ${commands.map((command) => `${command} & jobs+=($!);`).join(' ')}
    for job in "\${jobs[@]}"; do wait "$job"; done; times >&3`;
  const env = { ...process.env, SLUICE_HOME: place('output', 'home'), LC_ALL: 'C' };
  // Otherwise a commit's flush waits for whatever the set-up has left unwritten.
  execFileSync('sync');
  const started = performance.now();
  const child = spawn('bash', ['-c', script], { env, stdio: ['ignore', 'ignore', 'pipe', 'pipe'] });
  const [[status], errors, usage] = await Promise.all([
    once(child, 'close'),
    ...[2, 3].map((fd) => text(child.stdio[fd] as Readable)),
  ]);
  const seconds = (performance.now() - started) / 1000;
  if (status !== 0) throw new Error(`${commands[0]}\nfailed: ${errors}`);
  const sum = (pattern: RegExp, amount: (match: RegExpExecArray) => number): number =>
    [...usage.matchAll(pattern)].reduce((total, match) => total + amount(match), 0);
  return {
    seconds,
    cpuSeconds: sum(/(\d+)m([\d.]+)s/g, ([, minutes, rest]) => Number(minutes) * 60 + Number(rest)),
    peakMb: sum(/peak (\d+)/g, ([, kilobytes]) => Number(kilobytes) / 1024) || undefined,
  };
}

/** The run with the median wall time. */
export async function median(run: () => Promise<Measurement>, repeats = REPEATS): Promise<Measurement> {
  const runs: Measurement[] = [];
  while (runs.length < repeats) runs.push(await run());
  return runs.sort((left, right) => left.seconds - right.seconds)[(repeats - 1) >> 1];
}

/** A path that does not exist yet. */
export function freshOutput(name: string): string {
  const path = join(place('output'), name);
  rmSync(path, { recursive: true, force: true });
  return path;
}

/** Measures a writer of files, each time into a new directory. */
export function writing(
  name: string,
  run: (directory: string) => Promise<Measurement>,
  repeats?: number,
): Promise<Measurement> {
  return median(async () => {
    const directory = freshOutput(name);
    return { ...(await run(directory)), outputMb: sizeMb(directory) };
  }, repeats);
}

export function sizeMb(directory: string): number {
  const files = readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((path) =>
    /(^|\/)part-[^/]*$|^data\/.*\.parquet$/.test(path),
  );
  return files.reduce((total, path) => total + statSync(join(directory, path)).size, 0) / 1e6;
}
