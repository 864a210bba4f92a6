import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { describe, test } from 'vitest';
import { ADMIN } from '../../../scripts/servers.ts';
import { useAws } from '../../support/aws/index.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { useStack } from '../../support/stack/index.ts';
import { run } from '../package/support.ts';
import { pages } from './pages.ts';

/** The programs that do nothing here, and why. */
const NOT_RUN = {
  npm: 'CI and test:package install, build and test; pages.test.ts checks that the scripts exist',
  npx: 'the CDK CLI needs an AWS account; the example app is synthesized in test/built/aws',
  aws: 'the AWS CLI is not a dependency; test/built/aws starts executions',
  git: 'the checkout is here already',
  cd: 'it only leads to the commands above',
};

const IMPORT_ORDERS = 'sluice import --connect "$URL" --username "$DB_USER" -P --table orders';

/** What a page takes to have happened before its first command. */
const GIVEN = {
  'docs/reference/partitions-and-merge.md': `export SLUICE_FS=s3://lake
    for place in staging lake; do ${IMPORT_ORDERS} --target-dir /$place/orders; done`,
  'docs/reference/export.md': `${IMPORT_ORDERS} --target-dir s3://lake/orders`,
};

// The reader's shop, as the pages imagine it.
const tablesOf = (db) => `
  CREATE TABLE orders (id int PRIMARY KEY, customer_id int, country varchar(2), total decimal(10,2), placed date, updated timestamp(6));
  INSERT INTO orders SELECT n, n % 3, 'DE', n * 1.25, DATE '2025-01-31', TIMESTAMP '2025-02-01 10:00:00' FROM ${db.series(20)};
  ALTER TABLE orders ADD shop int DEFAULT 1, ADD updated_at timestamp(6) DEFAULT '2025-02-01 10:00:00';
  CREATE TABLE sales AS SELECT id, shop, total, updated AS sold_at FROM orders;
  CREATE TABLE customers (id int PRIMARY KEY, name varchar(40), email varchar(40));
  INSERT INTO customers VALUES (1, 'first', 'first@example.com'), (2, 'second', NULL)`;

const withCommands = pages
  .map(({ path, blocks }) => ({
    path,
    script: blocks.flatMap(({ kind, code }) => (kind === 'sh' ? code : [])).join(''),
  }))
  .filter(({ script }) => script !== '');

describe.each(withCommands)('$path', ({ path, script }) => {
  const aws = useAws();
  const databases = { postgresql: useDatabase('postgres'), mysql: useDatabase('mysql') };
  if (script.includes('--stack'))
    useStack(aws, { links: { shop: databases.postgresql }, props: { name: 'lake' } });

  test('its commands succeed, in order', async () => {
    const cwd = scratchDirectory();
    for (const db of Object.values(databases)) await db.sql(tablesOf(db));
    for (const name of new Set(['lake', ...(script.match(/(?<=s3a?:\/\/)[\w.-]+/g) ?? [])]))
      aws.s3.createBucket(name);
    aws.secrets.set('shop', ADMIN.password);
    for (const name of ['.shop-password', 'db.password'])
      writeFileSync(join(cwd, name), `${ADMIN.password}\n`);
    mkdirSync(join(cwd, 'bin'));
    symlinkSync(resolve('dist/sluice.js'), join(cwd, 'bin/sluice'));

    const prelude = [
      'shopt -s expand_aliases',
      ...Object.keys(NOT_RUN).map((program) => `${program}() { :; }`),
      // Answers -P.
      'sluice() { command sluice "$@" < db.password; }',
      GIVEN[path] ?? '',
    ];
    const local = script
      .replace(
        /(?:jdbc:)?(postgres|mysql|mariadb)\w*:\/\/[^\s'"]+/g,
        (_, engine) => databases[engine === 'postgres' ? 'postgresql' : 'mysql'].url,
      )
      .replace(/--username [\w-]+/g, `--username ${ADMIN.user}`)
      // Some pages leave the password out for brevity, and the test servers want one.
      .replace(/--username \w+\b(?![\s\\]+(-P|--password))/g, '$& -P');
    const env = {
      ...process.env,
      PATH: `${join(cwd, 'bin')}${delimiter}${process.env.PATH}`,
      HOME: cwd,
      SLUICE_HOME: join(cwd, 'home'),
      URL: databases.postgresql.url,
      DB_USER: ADMIN.user,
    };
    await run('bash', ['-eo', 'pipefail', '-c', [...prelude, local].join('\n')], { cwd, env });
  });
});
