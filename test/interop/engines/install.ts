// Installs the other engines once, under the user's cache. They run on the system's Java and Python, on any processor.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached, needPackage, runInstaller } from '../../support/install.ts';

const TRINO_VERSION = '434';
const REQUIREMENTS = join(import.meta.dirname, 'requirements.txt');

/** The servers live for minutes, so the optimising compiler would cost more than it saves. */
export const JAVA_OPTIONS = [
  '-Duser.timezone=UTC',
  '-XX:TieredStopAtLevel=1',
  '-XX:ReservedCodeCacheSize=256m',
];

/** The interpreter of an environment that has pyspark and the other readers. */
export function installPython(): string {
  const pins = createHash('sha256').update(readFileSync(REQUIREMENTS)).digest('hex').slice(0, 12);
  const environment = cached(`python-${pins}`, (directory) => {
    runInstaller(['python3', '-m', 'venv', directory]);
    runInstaller([
      join(directory, 'bin/pip'),
      'install',
      '--quiet',
      '--no-cache-dir',
      '--requirement',
      REQUIREMENTS,
    ]);
  });
  return join(environment, 'bin/python');
}

/** The directory that holds Trino's `lib` and `plugin`. */
export function installTrino(): string {
  const prefix = cached(`trino-${TRINO_VERSION}`, (directory) =>
    runInstaller([installPython(), join(import.meta.dirname, 'fetch_trino.py'), directory, TRINO_VERSION]),
  );
  return join(prefix, 'opt/trino-server');
}

export function installSystemPackages(): void {
  needPackage('default-jre-headless', ['java', '-version']);
  needPackage('python3-venv', ['python3', '-c', 'import ensurepip']);
}

export default function install(): void {
  installSystemPackages();
  installPython();
  installTrino();
}
