import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { sluice } from '../../support/command.ts';
import { filesUnder, scratchDirectory } from '../../support/scratch.ts';

/** Runs a command that must succeed, and gives its standard output. */
export async function output(args, options?) {
  const { status, stdout, stderr } = await sluice(args, options);
  expect(status, stderr).toBe(0);
  return stdout;
}

/** Runs a command that must fail with one line and no result, and gives that line. */
export async function failure(args, options?) {
  const { status, stdout, stderr } = await sluice(args, options);
  expect({ status, stdout, stderr }).toEqual({
    status: 1,
    stdout: '',
    stderr: expect.stringMatching(/^Error: .*\n$/),
  });
  return stderr;
}

/** The text of a directory's data files, in the order of their names. */
export function textIn(directory) {
  const parts = readdirSync(directory).filter((name) => name.startsWith('part-'));
  return parts.map((name) => readFileSync(join(directory, name), 'utf8')).join('');
}

export function linesIn(directory) {
  return textIn(directory).split('\n').slice(0, -1).sort();
}

/** Everything stored under a directory, as one text. */
export function everythingIn(directory) {
  return filesUnder(directory)
    .map((path) => readFileSync(path, 'utf8'))
    .join('\n');
}

/** A new working directory with these files, and a home inside it. An object is written as JSON. */
export function workplace(files = {}) {
  const cwd = scratchDirectory();
  for (const [path, content] of Object.entries(files)) {
    const isPlain = typeof content === 'string' || Buffer.isBuffer(content);
    mkdirSync(join(cwd, path, '..'), { recursive: true });
    writeFileSync(join(cwd, path), isPlain ? content : JSON.stringify(content));
  }
  return { cwd, env: { SLUICE_HOME: join(cwd, 'home') } };
}

/** A command line as arguments. Double quotes group words, and a word that `macros` names stands for its arguments. */
export function argumentsOf(line, macros = {}) {
  return (line.match(/"[^"]*"|\S+/g) ?? []).flatMap((word) =>
    Object.hasOwn(macros, word) ? macros[word] : word.replace(/^"(.*)"$/s, '$1'),
  );
}
