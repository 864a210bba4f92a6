import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'sluice');

/** A directory in the user's cache, which `fill` makes the first time, or after an install that was cut short. */
export function cached(name: string, fill: (directory: string) => void) {
  const directory = join(CACHE, name);
  if (!existsSync(join(directory, 'installed'))) {
    console.error(`Installing ${directory}.`);
    rmSync(directory, { recursive: true, force: true });
    fill(directory);
    writeFileSync(join(directory, 'installed'), '');
  }
  return directory;
}

export function runInstaller([program, ...args]: string[], env = {}) {
  execFileSync(program, args, { stdio: ['inherit', 2, 2], env: { ...process.env, ...env } });
}

/** Installs a Debian package, unless the command that shows its presence works. */
export function needPackage(name: string, [program, ...args]: string[]) {
  if (spawnSync(program, args).status === 0) return;
  const apt = [
    ...(process.getuid?.() === 0 ? [] : ['sudo']),
    'env',
    'DEBIAN_FRONTEND=noninteractive',
    'apt-get',
    '-q',
  ];
  runInstaller([...apt, 'update']);
  runInstaller([...apt, 'install', '-y', name]);
}

/** A program from PyPI, in an environment of its own. */
export function pythonProgram(name: string, version: string, program = name) {
  const directory = cached(`${name}-${version}`, (environment) => {
    needPackage('python3-venv', ['python3', '-c', 'import ensurepip']);
    runInstaller(['python3', '-m', 'venv', environment]);
    runInstaller([join(environment, 'bin/pip'), 'install', '--quiet', `${name}==${version}`]);
  });
  return join(directory, 'bin', program);
}

/** A short digest of files, for the name of what is made from them. */
export function digestFiles(...paths: string[]) {
  return paths
    .reduce((hash, path) => hash.update(readFileSync(path)), createHash('sha256'))
    .digest('hex')
    .slice(0, 12);
}

/** A directory with the jars that a POM depends on, from Maven Central. */
export function mavenJars(name: string, pom: string) {
  return cached(`${name}-${digestFiles(pom)}`, (directory) => {
    needPackage('maven', ['mvn', '--version']);
    runInstaller([
      'mvn',
      '--batch-mode',
      '--quiet',
      `--file=${pom}`,
      `-Dmaven.repo.local=${join(CACHE, 'maven')}`,
      `-DoutputDirectory=${directory}`,
      'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies',
    ]);
  });
}
