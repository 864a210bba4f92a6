// Installs the other engines once, under the user's cache. They run on the system's Java and Python, on any processor.
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const TRINO_VERSION = '434';
const REQUIREMENTS = join(import.meta.dirname, 'requirements.txt');

/** The servers live for minutes, so the optimising compiler would cost more than it saves. */
export const JAVA_OPTIONS = [
  '-Duser.timezone=UTC',
  '-XX:TieredStopAtLevel=1',
  '-XX:ReservedCodeCacheSize=256m',
];

export const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'sluice');

/** The interpreter of an environment that has pyspark and the other readers. */
export function installPython(): string {
  const pins = createHash('sha256').update(readFileSync(REQUIREMENTS)).digest('hex').slice(0, 12);
  const environment = once(`python-${pins}`, (directory) => {
    run('python3', '-m', 'venv', directory);
    run(join(directory, 'bin/pip'), 'install', '--quiet', '--no-cache-dir', '--requirement', REQUIREMENTS);
  });
  return join(environment, 'bin/python');
}

/** The directory that holds Trino's `lib` and `plugin`. */
export function installTrino(): string {
  const prefix = once(`trino-${TRINO_VERSION}`, (directory) =>
    run(installPython(), join(import.meta.dirname, 'fetch_trino.py'), directory, TRINO_VERSION),
  );
  return join(prefix, 'opt/trino-server');
}

export function installSystemPackages(): void {
  const fails = (program: string, ...args: string[]): boolean => spawnSync(program, args).status !== 0;
  const missing = [
    ...(fails('java', '-version') ? ['default-jre-headless'] : []),
    ...(fails('python3', '-c', 'import ensurepip') ? ['python3-venv'] : []),
  ];
  if (missing.length === 0) return;
  const root = [...(process.getuid?.() === 0 ? [] : ['sudo']), 'env', 'DEBIAN_FRONTEND=noninteractive'];
  run(...root, 'apt-get', 'update', '-q');
  run(...root, 'apt-get', 'install', '-y', '-q', ...missing);
}

export default function install(): void {
  installSystemPackages();
  installPython();
  installTrino();
}

/** An install that was cut short has no marker, and is begun again. */
function once(name: string, fill: (directory: string) => void): string {
  const directory = join(CACHE, name);
  const marker = join(directory, 'installed');
  if (existsSync(marker)) return directory;
  console.error(`Installing ${directory}.`);
  rmSync(directory, { recursive: true, force: true });
  fill(directory);
  writeFileSync(marker, '');
  return directory;
}

function run(...[program, ...args]: string[]): void {
  execFileSync(program, args, { stdio: ['inherit', 2, 2] });
}
