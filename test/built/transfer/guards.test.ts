import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { useStack } from '../../support/stack/index.ts';
import { readLake } from '../aws/lake.ts';
import { importArguments, lakeRows, newTarget, refusal } from '../import/support.ts';

function saved(name, content) {
  const path = join(scratchDirectory(), name);
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

/** Its tables have the splits that the options give. One that `waits` returns without an error once it is told to stop. */
const module = saved(
  'source.ts',
  `import { once } from 'node:events';
  import { rowsToBatch } from ${JSON.stringify(resolve('core/batch/values.ts'))};
  const fields = [{ name: 'id', type: { kind: 'int32' } }];
  export const createSource = ({ job: { options }, context }) => ({
    listTables: async () => ({ tables: Object.keys(options.tables).map((name) => ({ name })) }),
    async describe({ table }) {
      const splits = options.tables[table].map((index) => ({ index, estimatedRows: 1 }));
      return { label: table, fields, key: [], plan: async () => ({ plan: null, splits }) };
    },
    openReader: () => ({
      async read(_plan, { index }, output, signal) {
        await output.write(rowsToBatch(fields, [[index]]));
        if (options.waits) await Promise.all([once(signal, 'abort'), context.home.head('waiting')]);
      },
    }),
  });`,
);

const aws = useAws();
const db = useDatabase('postgres');
const stack = useStack(aws, { links: { shop: db }, props: { modules: { module } } });

describe("a module's source", () => {
  const run = (tables, more = {}) => {
    const to = { kind: 'directory', directory: newTarget(), mode: 'overwrite' };
    return sluice([
      'run',
      saved('job.json', {
        tool: 'transfer',
        from: { kind: 'module', module, options: { tables } },
        to,
        ...more,
      }),
      '--json',
    ]);
  };

  test('is not taken to have one snapshot for all its splits', async () => {
    expect(JSON.parse((await run({ a: [0, 1] })).stdout)).toMatchObject({
      rows: 2,
      consistency: 'per-split',
    });
    expect((await run({ a: [0] }, { driver: { validate: true } })).stderr).toMatch(
      /only for a source of the kind `sql`/,
    );
  });

  test('may not number two splits alike, or send two tables to one target', async () => {
    expect(await run({ a: [0, 0] })).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/same index/),
    });
    expect(await run({ a: [0], empty: [] })).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/same name/),
    });
  });

  test('has not finished just because it returns at the time limit', async () => {
    aws.intercept(({ key }) => void (key?.endsWith('/waiting') && stack.skip(0.98)));
    const from = { kind: 'module', module: 'module', options: { tables: { a: [0] }, waits: true } };
    const { status, cause } = await stack.start({ tool: 'transfer', from, to: { kind: 'directory' } }).ended;
    expect([status, cause]).toEqual(['FAILED', expect.stringMatching(/longer than a worker's time limit/)]);
  });
});

test('a table whose commit has begun does not start over with the others of its snapshot', async () => {
  await db.sql(`CREATE SCHEMA pair; CREATE TABLE pair.a AS SELECT n AS id, repeat('x', 100) AS pad FROM ${db.series(3000)};
    CREATE TABLE pair.b AS SELECT n AS id FROM ${db.series(3)}; ANALYZE`);
  const from = { link: 'shop', schema: 'pair' };
  let [hasRaced, hasFailed, isOver] = [false, false, false];
  aws.intercept(async ({ operation, key }) => {
    if (operation === 'CreateMultipartUpload' && !hasRaced) {
      hasRaced = true;
      await stack.run({
        tool: 'import',
        from: { ...from, table: 'a', columns: ['id'] },
        to: { directory: 'pair/a' },
      });
    }
    if (operation !== 'CompleteMultipartUpload' || !key.includes('pair/b/') || isOver) return undefined;
    hasFailed = true;
    return 503;
  });
  stack.intercept = ({ name }, invoke) => invoke().finally(() => (isOver ||= hasFailed && name !== 'holder'));
  const driver = { mappers: 1, consistency: 'snapshot' };
  const { error, cause } = await stack.start({
    tool: 'import-all-tables',
    from,
    to: { warehouse: 'pair', mode: 'append' },
    driver,
  }).ended;
  expect([error, cause]).toEqual(['PARTIAL', expect.stringMatching(/a: .*Other tables have committed/)]);
  expect(await readLake(aws, `${stack.filesystem}/pair/b`, 'id')).toEqual(
    [[1], [2], [3]].map(([id]) => [expect.toBeOneOf([id, `${id}`])]),
  );
});

describe('people', () => {
  const redact = { type: 'redact', columns: ['email'] };
  const fork = (name, converters, to = {}) => ({ name, to: { directory: newTarget(), ...to }, converters });
  const withStages = (target, stages, ...more) =>
    importArguments(db, 'people', target, '--stages', saved('stages.json', stages), ...more);
  beforeAll(() =>
    db.sql(`CREATE TABLE people (id int PRIMARY KEY, email text, day date);
      INSERT INTO people SELECT n, 'private' || n / 2, '2025-01-01' FROM ${db.series(50_000)}; ANALYZE people`),
  );

  test('no error or dry run shows a value that a fork masks', async () => {
    const masked = { forks: [fork('masked', [redact], { mode: 'append' })] };
    const table = {
      table: { name: 'typed', columnTypes: { other: 'int' } },
      directory: undefined,
      warehouse: newTarget(),
    };
    const renamed = {
      forks: [fork('typed', [{ type: 'rename', columns: { email: 'other' } }], table), ...masked.forks],
    };
    const said = [
      await refusal(withStages(newTarget(), masked, '--merge-key', 'email')),
      await refusal(withStages(newTarget(), renamed)),
      await refusal(withStages(newTarget(), masked, '--where', 'email::int > 0')),
      await refusal(withStages(newTarget(), masked, '--where', 'email::int > 0', '-m', '1')),
    ];
    for (const each of said) expect(each).toMatch(/It is not shown/);
    const { stdout } = await sluice(withStages(newTarget(), masked, '--split-by', 'email', '--dry-run'));
    expect(stdout).toMatch(/a range of a masked column/);
    expect([...said, stdout].join()).not.toMatch(/private/);
  });

  test('a partial run is completed only by the same job, or replaced', async () => {
    const [target, policy] = [newTarget(), ['--commit-policy', 'successful']];
    await db.sql("UPDATE people SET day = 'infinity' WHERE id = 1");
    expect((await sluice(importArguments(db, 'people', target, ...policy))).status).toBe(1);
    await db.sql("UPDATE people SET day = '2026-01-01'");
    expect(await refusal(withStages(target, { forks: [fork('new', [])] }, ...policy))).toMatch(
      /does not hold the rows/,
    );
    expect(await refusal(withStages(target, { converters: [redact] }, ...policy))).toMatch(
      /converters have changed/,
    );
    await sluiceReport(importArguments(db, 'people', target, '--merge-key', 'id'));
    expect(await lakeRows(target, 'count(*), min(day)')).toEqual([['50000', '2026-01-01']]);
    expect(await refusal(importArguments(db, 'people', target))).toMatch(/exists already/);
  });
});
