import { describe, expect, it } from 'vitest';
import { ServiceError, useAws } from '../../support/aws/index.ts';
import { sluice } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { useStack } from '../../support/stack/index.ts';
import { newGlueTable } from './glue.ts';
import { refusal } from './support.ts';

const aws = useAws();
const db = useDatabase('postgres');
const BY_P = ['--partition-by', 'p'];
const LAKE_FORMATION = new ServiceError(
  400,
  'AccessDeniedException',
  'Insufficient Lake Formation permission(s)',
);

const newTable = () => newGlueTable(aws, db, 'id int PRIMARY KEY, p int, q text', "(1, 1, 'a'), (2, 2, 'b')");
const deny = (operation, fault = LAKE_FORMATION) =>
  aws.intercept((call) => (call.operation === operation ? fault : undefined));
/** No check can foresee a full quota. */
const fillQuota = () => (aws.glue.failPartition = () => 'ResourceNumberLimitExceededException');
const noteIn = (table, message) => new RegExp(`delet\\w+ ${table.location}/(\\S+json)`).exec(message)[1];

describe('before the commit point', () => {
  it('finds each permission that is missing', async () => {
    const table = await newTable();
    const refusedFor = async (operations, ...flags) => {
      for (const operation of operations) {
        const isNew = operation === 'BatchCreatePartition' && !table.stored();
        deny(operation, isNew ? 403 : LAKE_FORMATION);
        expect(await table.refusal(...BY_P, ...flags), operation).toMatch(
          isNew ? /access denied/ : /Lake Formation/,
        );
        aws.clearFaults();
      }
      await table.load(...BY_P, ...flags);
    };
    await refusedFor(['CreateTable', 'CreateDatabase', 'BatchCreatePartition']);
    await table.sql('ALTER TABLE $ ADD more int; DELETE FROM $ WHERE id = 2');
    await refusedFor(
      ['UpdateTable', 'BatchCreatePartition', 'BatchUpdatePartition', 'BatchDeletePartition'],
      '--hive-overwrite',
    );
    for (const unneeded of ['GetPartitionIndexes', 'BatchUpdatePartition', 'BatchDeletePartition'])
      deny(unneeded);
    await table.load();
    expect([await table.rows(), table.partitions()]).toEqual([['1', '1'], ['1']]);
  });

  it("holds keys and values to a partition index's rules", async () => {
    const table = await newTable();
    await table.load('--partition-by', 'p,q');
    aws.glue.addIndex(table.database, table.name, ['p', 'q']);
    expect(await table.refusal('--hive-overwrite', '--partition-by', 'id')).toMatch(
      /index "by_p_q" ties it to/,
    );
    await table.sql("INSERT INTO $ VALUES (3, NULL, 'c'), (4, 4, E'\\x01')");
    expect(await table.refusal('--where', 'id = 3')).toMatch(/cannot hold NULL in the int key "p".*--where/);
    expect(await table.refusal('--where', 'id = 4')).toMatch(/cannot hold "\\u0001"/);
    await table.sql('DELETE FROM $ WHERE id > 2; ALTER TABLE $ ALTER p TYPE bigint; UPDATE $ SET q = NULL');
    expect(await table.refusal()).toMatch(/ties "p" to the type int.*--map-column-hive/);
    await table.load('--map-column-hive', 'p=int');
    expect(table.partitions()).toHaveLength(4);
  });
});

describe('after the commit point', () => {
  it('says that the catalog is pending, and a repeated append adds no row', async () => {
    const table = await newTable();
    fillQuota();
    for (let attempt = 0; attempt < 2; attempt++)
      expect(await refusal(table.args('import', ...BY_P))).toMatch(
        /committed, catalog pending.*NumberLimitExceeded/,
      );
    expect(await refusal(table.args('verify'))).toMatch(/catalog pending/);
    expect((await sluice(table.args('import', '--dry-run'))).stdout).toMatch(/catalog pending/);
    expect([await table.rows(), table.partitions()]).toEqual([['1', '2'], []]);
    expect(table.keys()).not.toContain('_SUCCESS');

    aws.clearFaults();
    expect(await table.load(...BY_P)).toMatchObject({
      rows: 0,
      notices: [expect.stringMatching(/not added again/)],
    });
    expect([await table.rows(), table.partitions()]).toEqual([
      ['1', '2'],
      ['1', '2'],
    ]);
    expect(table.keys()).toContain('_SUCCESS');
    expect(await table.load()).toMatchObject({ rows: 2 });
  });

  it('lets the same command add other rows, and refuses some of the same', async () => {
    const table = await newTable();
    const pending = async () => {
      fillQuota();
      expect(await refusal(table.args('import', ...BY_P))).toMatch(/catalog pending/);
      aws.clearFaults();
    };
    await pending();
    await table.sql('UPDATE $ SET id = id + 2');
    expect(await table.load()).toMatchObject({ rows: 2 });
    await table.sql('UPDATE $ SET id = id + 2, p = 3');
    await pending();
    await table.sql("UPDATE $ SET q = 'changed'");
    const message = await refusal(table.args('import'));
    expect(message).toMatch(/has committed 2 rows.*nothing is left to do/);
    expect([(await table.rows()).join(''), table.partitions()]).toEqual(['123456', ['1', '2', '3']]);
    table.remove(noteIn(table, message));
    expect(await table.load()).toMatchObject({ rows: 2 });
  });

  it('frees the dataset of a change that the catalog never takes', async () => {
    const table = await newTable();
    aws.glue.failPartition = ([value]) => (value === '2' ? 'InvalidInputException' : undefined);
    const message = await refusal(table.args('import', ...BY_P));
    expect(await refusal(table.args('import', '--where', 'p = 1'))).toMatch(/catalog pending/);
    table.remove(noteIn(table, message));
    expect(await table.load('--where', 'p = 1')).toMatchObject({ rows: 1 });
    expect(table.keys()).toContain('_SUCCESS');
  });

  it('goes on from the checkpoint of an increment, even if the table was deleted meanwhile', async () => {
    const table = await newTable();
    const increment = [...BY_P, '--incremental', 'append', '--check-column', 'id'];
    await table.load(...increment);
    await table.sql("INSERT INTO $ VALUES (3, 3, 'c')");
    fillQuota();
    expect(await refusal(table.args('import', ...increment))).toMatch(/catalog pending/);
    aws.clearFaults();
    aws.glue.databases.delete(table.database);
    expect(await table.load(...increment)).toMatchObject({ rows: 0 });
    expect([await table.rows(), table.partitions()]).toEqual([
      ['1', '2', '3'],
      ['1', '2', '3'],
    ]);
  });
});

describe('on a stack', () => {
  const stack = useStack(aws, { links: { shop: db }, props: { catalogDatabases: ['sales'] } });

  it('fails with CATALOG_PENDING, and adds no row when it is started again', async () => {
    const { name } = await newTable();
    const to = { table: { database: 'sales' }, partitions: [{ name: 'p' }] };
    const job = { tool: 'import', from: { link: 'shop', table: name }, to };
    deny('CreateTable');
    expect(await stack.start(job).ended).toMatchObject({ status: 'FAILED', error: 'DENIED' });
    aws.clearFaults();
    fillQuota();
    const { status, error, cause } = await stack.start(job).ended;
    expect([status, error, cause]).toEqual([
      'FAILED',
      'CATALOG_PENDING',
      expect.stringMatching(/committed, catalog pending/),
    ]);
    await stack.settled();
    aws.clearFaults();
    const { rows, location } = await stack.run(job);
    const files = [...aws.s3.objects(location).keys()].filter((key) => key.includes('part-'));
    expect([rows, files.length, aws.glue.partitions('sales', name).length]).toEqual([0, 2, 2]);
    expect(await stack.run(job)).toMatchObject({ rows: 2 });
  });
});
