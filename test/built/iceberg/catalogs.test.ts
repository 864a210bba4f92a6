import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { describe, expect, test } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { IcebergReader } from '../../support/iceberg.ts';
import { useRestCatalog } from '../../support/rest-catalog.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { lambdaError, useStack } from '../../support/stack/index.ts';
import { expectTidy } from '../aws/lake.ts';
import { refusal } from '../import/support.ts';
import { fileWith, MERGE, newTable } from './support.ts';

const BUCKET_ARN = 'arn:aws:s3tables:us-east-1:123456789012:bucket/tables';
const aws = useAws();
const rest = useRestCatalog();
const db = useDatabase('postgres');

test('Glue points at the metadata, keeps no old versions, and a lost reply doubles nothing', async () => {
  const table = await newTable(db, 5, { warehouse: aws.s3.createBucket() });
  aws.atCall(1, 'lost-reply', ({ operation }) => operation === 'CreateTable');
  await table.load('--where', 'id < 3');
  aws.atCall(1, 'lost-reply', ({ operation }) => operation === 'UpdateTable');
  await table.load('--where', 'id >= 3');
  table.lake = IcebergReader.onGlue(aws, 'default', table.name);
  await table.expectSource();
  expect(aws.glue.databases.get('default').get(table.name)).toMatchObject({
    archivedVersions: 0,
    table: {
      TableType: 'EXTERNAL_TABLE',
      Parameters: { table_type: 'ICEBERG', previous_metadata_location: expect.stringContaining('/00000-') },
    },
  });
  await table.sql('TRUNCATE $');
  const from = ['export', ...db.flags, '--table', table.name];
  expect(await refusal([...from, '--export-dir', table.lake.location])).toMatch(/Name the table/);
  expect(
    await sluiceReport([...from, '--hcatalog-table', table.name, '--warehouse-dir', table.warehouse]),
  ).toMatchObject({ rows: 5 });
  expect(await table.refuse('--hive-table', 'other', '--external-table-dir', table.lake.location)).toMatch(
    /catalog does not have under this name/,
  );
});

test('a commit that Glue refuses leaves nothing', async () => {
  const table = await newTable(db, 5, { warehouse: aws.s3.createBucket() });
  aws.intercept(({ operation }) => (operation === 'CreateTable' ? 403 : undefined));
  expect(await table.refuse()).toMatch(/glue:/);
  expect([[...aws.s3.objects(table.warehouse).keys()], aws.s3.openUploads()]).toEqual([[], []]);
});

test.each([
  ['a token', { token: 'hush-token' }, ['--catalog-secret', `file:${fileWith('\ufeffhush-token\r\n')}`]],
  ['OAuth', { credential: 'id:hush' }, ['--catalog-secret', `file:${fileWith({ credential: 'id:hush' })}`]],
  ['a signature', { signingName: 'glue' }, ['--catalog-sigv4', 'glue', '--catalog-warehouse', '123:a/b']],
])('a REST catalog takes %s, which no message shows', async (_, demands, flags) => {
  rest.place = () => scratchDirectory();
  rest.demands = { ...demands };
  const table = await newTable(db, 20, { place: ['--catalog', rest.url, ...flags] });
  await table.load(...MERGE, '--create-hive-table', '--partition-by', 'region');
  table.lake = rest.reader(`default.${table.name}`);
  await table.change('id = 1');
  const lost = ['dropped'];
  rest.afterCommit = () => lost.pop();
  expect(await table.load(...MERGE)).toMatchObject({ replaced: 1 });
  await table.expectSource();
  expect((await table.tend('history')).snapshots).toHaveLength(2);
  rest.demands = { token: 'another' };
  const message = await table.refuse(...MERGE);
  expect(message).toMatch(/HTTP 401/);
  expect(message).not.toMatch(/hush|Signature/);
});

test('S3 Tables places the table, and is never asked to list or delete its files', async () => {
  const bucket = aws.s3.createBucket();
  rest.place = () => bucket;
  rest.demands = { signingName: 's3tables' };
  aws.intercept((call) =>
    `s3://${call.bucket}` === bucket &&
    /^(Delete|ListObjects|ListMultipart)/.test(call.operation) &&
    !call.key?.includes('probe')
      ? 403
      : undefined,
  );
  process.env.AWS_ENDPOINT_URL_S3TABLES = rest.url;
  const table = await newTable(db, 20, { place: ['--catalog', BUCKET_ARN] });
  await table.load(...MERGE);
  await table.change('id < 15');
  expect(await table.load(...MERGE)).toMatchObject({ rows: 14, location: bucket });
  table.lake = rest.reader(`default.${table.name}`, aws);
  await table.expectSource();
  expect(table.lake.paths().filter((path) => !/\/(data|metadata)\//.test(path))).toEqual([]);
  expect((await sluice(table.flags('verify'))).status).toBe(0);
  expect(await refusal(['table', '--purge', table.name, '--catalog', BUCKET_ARN])).toMatch(
    /maintenance settings/,
  );
});

describe('on a stack', () => {
  const stack = useStack(aws, {
    links: { shop: db },
    configure(sluice, cdk) {
      const secret = Secret.fromSecretCompleteArn(
        cdk,
        'Token',
        aws.secrets.set('lake/catalog', 'hush-token'),
      );
      sluice.addCatalog({ address: rest.url, secret });
      sluice.addCatalog({ address: BUCKET_ARN });
    },
  });
  const jobOf = ({ name }, to = {}) => ({
    tool: 'import',
    from: { link: 'shop', table: name },
    to: {
      format: 'iceberg',
      mergeKey: ['id'],
      deleteMissing: true,
      partitions: [{ name: 'b', column: 'id', buckets: 3 }],
      ...to,
    },
    incremental: { mode: 'lastmodified', checkColumn: 'changed' },
    driver: { mappers: 2 },
  });

  test('loads, merges, upkeep and an export work with the grants, though every step runs twice', async () => {
    const table = await newTable(db, 30_000);
    const failed = new Set();
    stack.intercept = async ({ name, event }, call) => {
      const [result, id] = [await call(), name + JSON.stringify(event)];
      if (!failed.has(id) && name !== 'holder' && failed.add(id))
        throw lambdaError('Lambda.ServiceException');
      return result;
    };
    await stack.run(jobOf(table));
    await table.change('id % 100 = 0');
    await table.sql('DELETE FROM $ WHERE id = 1');
    expect(await stack.run(jobOf(table))).toMatchObject({ replaced: 300, deleted: 1 });
    table.lake = IcebergReader.onGlue(aws, 'default', table.name);
    await table.expectSource();
    const tend = (action) => stack.run({ tool: 'table', action, to: { table: { name: table.name } } });
    await tend('rollback');
    expect(await table.lake.rows('count(*)')).toEqual([['30000']]);
    await stack.run(jobOf(table));
    await tend('purge');
    await table.expectSource();
    stack.intercept = undefined;
    expect(
      (await sluiceReport(['table', '--history', table.name, '--stack', stack.name])).snapshots,
    ).toHaveLength(1);
    await table.sql('CREATE TABLE copy (LIKE $)');
    expect(
      await stack.run({
        tool: 'export',
        from: { table: { name: table.name } },
        to: { link: 'shop', table: 'copy' },
      }),
    ).toMatchObject({ rows: 29_999 });
    await expectTidy(aws, stack);
  });

  test("a catalog's secret is bound to its address", async () => {
    const table = await newTable(db, 3);
    rest.place = (label) => `${stack.filesystem}/${label}`;
    rest.demands = { token: 'hush-token' };
    expect(await stack.run(jobOf(table, { catalog: { address: rest.url } }))).toMatchObject({ rows: 3 });
    await expect(stack.run(jobOf(table, { catalog: { address: `${rest.url}/other` } }))).rejects.toThrow(
      /not part of this stack/,
    );
    await expect(
      stack.run(jobOf(table, { catalog: { address: rest.url, secret: 'other' } })),
    ).rejects.toThrow(/bound at deploy time/);
    expect([stack.transcript(), ...aws.s3.objects(stack.filesystem).values()].join()).not.toContain('hush');
  });

  test("a worker may write a table bucket's files, and only the others may commit", () => {
    const may = (name, action) =>
      stack.allows(stack.functions[name].role, `s3tables:${action}`, `${BUCKET_ARN}/table/1`);
    expect(
      ['worker', 'publisher'].map((name) => [
        may(name, 'PutTableData'),
        may(name, 'UpdateTableMetadataLocation'),
      ]),
    ).toEqual([
      [true, false],
      [true, true],
    ]);
  });
});
