// The reader's shop and shell, as the pages imagine them.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { expect } from 'vitest';
import { ADMIN } from '../../../scripts/servers.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { run } from '../package/support.ts';

/** The programs that do nothing here, and why. */
const NOT_RUN = {
  npm: 'CI and test:package install, build and test; pages.test.ts checks that the scripts exist',
  npx: 'the CDK CLI needs an AWS account; the example app is synthesized in test/built/aws',
  aws: 'the AWS CLI is not a dependency; test/built/aws starts executions',
  git: 'the checkout is here already',
  cd: 'it only leads to the commands above',
};

const END_OF_BLOCK = '--- end of block ---';

export const createShop = (db) =>
  db.sql(`
  CREATE TABLE orders (id int PRIMARY KEY, customer_id int, country varchar(2), total decimal(10,2), placed date, updated timestamp(6));
  INSERT INTO orders SELECT n, n % 3, 'DE', n * 1.25, DATE '2025-01-31', TIMESTAMP '2025-02-01 10:00:00' FROM ${db.series(20)};
  ALTER TABLE orders ADD shop int DEFAULT 1, ADD updated_at timestamp(6) DEFAULT '2025-02-01 10:00:00';
  CREATE TABLE orders_copy AS SELECT * FROM orders WHERE 1 = 0;
  CREATE TABLE sales AS SELECT id, shop, total, updated AS sold_at FROM orders;
  CREATE TABLE customers (id int PRIMARY KEY, name varchar(40), email varchar(40));
  INSERT INTO customers VALUES (1, 'first', 'first@example.com'), (2, 'second', NULL)`);

/** Runs the `sh` blocks in one shell, and holds each `text output` block to what the one before it printed. */
export async function runBlocks(blocks, localize) {
  const cwd = scratchDirectory();
  for (const name of ['.shop-password', 'db.password']) writeFileSync(join(cwd, name), `${ADMIN.password}\n`);
  mkdirSync(join(cwd, 'tools'));
  symlinkSync(resolve('dist/sluice.js'), join(cwd, 'tools/sluice'));
  const commands = { sh: localize, 'sh fails': (code) => `if ${localize(code)}then exit 1; fi` };
  const script = [
    'exec 2>&1',
    ...Object.keys(NOT_RUN).map((program) => `${program}() { :; }`),
    // Answers -P.
    'sluice() { command sluice "$@" < db.password; }',
    ...blocks.flatMap(({ kind, code }) => [commands[kind]?.(code) ?? '', `echo '${END_OF_BLOCK}'`]),
  ];
  const PATH = `${join(cwd, 'tools')}${delimiter}${process.env.PATH}`;
  const env = { ...process.env, PATH, HOME: cwd, SLUICE_HOME: join(cwd, 'home') };
  const printed = await run('bash', ['-eo', 'pipefail', '-c', script.join('\n')], { cwd, env });
  const outputs = printed.split(`${END_OF_BLOCK}\n`).map(maskVariables);
  for (const [index, { kind, code }] of blocks.entries()) {
    if (kind !== 'text output') continue;
    for (const lines of maskVariables(code).split(/^\.\.\.\n/m)) expect(outputs[index - 1]).toContain(lines);
  }
}

/** Paths, times and sizes differ from run to run. */
function maskVariables(text) {
  return text
    .replace(/\/\S*\/(?=lake\/)| \([\d,]+ rows\/s\)| +$/gm, '')
    .replace(/[\d.]+ (s|kB)\b|(?<=up to )\d{4}-\S+ [\d:.]+\d/g, 'N');
}
