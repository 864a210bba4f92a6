import { describe, expect, test } from 'vitest';
import { openCatalog } from '../../../core/catalog/registry.ts';
import { useAws } from '../../support/aws/index.ts';
import { newLocation, STORES } from '../../support/aws/places.ts';

const aws = useAws();
const column = (name, type = 'int') => ({ name, type });
let databases = 0;

async function setUp(kind) {
  const warehouse = newLocation(kind, aws);
  const catalog = await openCatalog(warehouse);
  const storage = {
    inputFormat: 'in',
    outputFormat: 'out',
    serde: 'text',
    serdeParameters: { 'escape.delim': '\\' },
    tableParameters: {},
  };
  const table = {
    database: `db${++databases}`,
    name: 'orders',
    location: `${warehouse}/orders`,
    columns: [column('id')],
    partitionColumns: [column('p', 'string')],
    storage,
  };
  const apply = (number, { add = [], drop = [], dataset = 'one', ...changed } = {}) =>
    catalog.apply(
      { warehouse, table: { ...table, ...changed }, addPartitions: add, dropPartitions: drop },
      { dataset, number },
    );
  const values = async () =>
    (await catalog.listPartitions(table)).map((partition) => partition.values.join()).sort();
  return { catalog, table, apply, values };
}

describe.each(STORES)('the catalog of the %s store', (kind) => {
  test('creates a table and its partitions, repeatably', async () => {
    const { catalog, table, apply } = await setUp(kind);
    expect([await catalog.getTable(table), await catalog.listPartitions(table)]).toEqual([undefined, []]);
    await Promise.all([1, 2, 3].map(() => apply(1, { add: ['p=a%2Fb'], drop: ['p=absent'] })));
    expect(await catalog.getTable(table)).toMatchObject(table);
    expect(await catalog.listPartitions(table)).toEqual([
      { values: ['a/b'], location: `${table.location}/p=a%2Fb` },
    ]);
  });

  test('takes more partitions than fit a batch or a page', async () => {
    const { apply, values } = await setUp(kind);
    const directories = Array.from({ length: 1100 }, (_, index) => `p=${index}`);
    await apply(1, { add: directories });
    expect(await values()).toHaveLength(1100);
    await apply(2, { drop: directories.slice(1) });
    expect(await values()).toEqual(['0']);
  });

  test('checks a change without making it', async () => {
    const { catalog, table, apply, values } = await setUp(kind);
    const change = {
      table: { ...table, columns: [column('new')] },
      addPartitions: ['p=2'],
      dropPartitions: ['p=1'],
    };
    await catalog.check(change);
    expect(await catalog.getTable(table)).toBeUndefined();
    await apply(1, { add: ['p=1'] });
    await catalog.check(change);
    expect([(await catalog.getTable(table)).columns, await values()]).toEqual([table.columns, ['1']]);
  });

  test('ignores an earlier commit, unless the dataset is a new one', async () => {
    const { catalog, table, apply, values } = await setUp(kind);
    await apply(10, { add: ['p=1'] });
    await apply(9, { drop: ['p=1'], columns: [column('old')] });
    expect([(await catalog.getTable(table)).columns, await values()]).toEqual([table.columns, ['1']]);
    await apply(1, { dataset: 'two', add: ['p=2'] });
    expect(await values()).toEqual(['1', '2']);
  });

  test('forgets the partitions and the escape of files that were replaced', async () => {
    const { catalog, table, apply, values } = await setUp(kind);
    await apply(1, { add: ['p=1', 'p=2'] });
    const storage = { ...table.storage, serdeParameters: {} };
    await apply(2, {
      storage,
      partitionColumns: [column('q'), column('r')],
      add: ['q=1/r=2'],
      drop: ['p=1'],
    });
    expect([(await catalog.getTable(table)).storage.serdeParameters, await values()]).toEqual([{}, ['1,2']]);
  });
});

describe('Glue', () => {
  const stored = ({ database, name }) => aws.glue.table(database, name);
  const partitionColumns = ({ database, name }) =>
    aws.glue
      .partitions(database, name)
      .map(({ StorageDescriptor }) => StorageDescriptor.Columns.map(({ Name }) => Name).join());
  const at = (operation, action) => aws.atCall(1, action, (call) => call.operation === operation);

  test('keeps what others set, even between our read and our write', async () => {
    const { table, apply } = await setUp('s3');
    await apply(1);
    at('UpdateTable', () => {
      const theirs = Object.assign(stored(table), { Description: 'Orders', VersionId: '7' });
      theirs.Parameters.owner = 'sales';
      theirs.StorageDescriptor.Columns[0].Comment = 'The key';
    });
    await apply(2, { columns: [column('id', 'bigint')] });
    expect(stored(table)).toMatchObject({
      Description: 'Orders',
      Parameters: { owner: 'sales', EXTERNAL: 'TRUE', 'sluice.commit': '2' },
      StorageDescriptor: { Columns: [{ Name: 'id', Type: 'bigint', Comment: 'The key' }] },
    });
    for (const number of [3, 4]) await apply(number, { columns: [column('id', 'bigint')] });
    expect(aws.glue.databases.get(table.database).get(table.name).archivedVersions).toBe(1);
  });

  test('drops the statistics that a load outdates, and how earlier files were read', async () => {
    const { table, apply } = await setUp('s3');
    await apply(1, { add: ['p=1', 'p=2'] });
    const counted = { COLUMN_STATS_ACCURATE: '{"BASIC_STATS":"true"}', numRows: '5', owner: 'sales' };
    Object.assign(stored(table).Parameters, counted, {
      classification: 'orc',
      'skip.header.line.count': '1',
    });
    const partitions = () => aws.glue.partitions(table.database, table.name);
    for (const partition of partitions()) partition.Parameters = counted;
    await apply(2, { add: ['p=1', 'p=3'] });
    expect(Object.keys(stored(table).Parameters).sort()).toEqual([
      'EXTERNAL',
      'owner',
      'sluice.commit',
      'sluice.dataset',
    ]);
    expect(partitions().map(({ Parameters }) => Parameters)).toEqual([
      { owner: 'sales' },
      counted,
      undefined,
    ]);
    expect(partitionColumns(table)).toEqual(['id', 'id', 'id']);
  });

  test.each(['BatchUpdatePartition', 'UpdateTable'])(
    'gives partitions new columns after a failed %s',
    async (operation) => {
      const { table, apply } = await setUp('s3');
      await apply(1, { add: ['p=1'] });
      const change = { columns: [column('id'), column('more')], add: ['p=2'] };
      at(operation, 403);
      await expect(apply(2, change)).rejects.toMatchObject({ code: 'DENIED' });
      await apply(2, change);
      expect(partitionColumns(table)).toEqual(['id,more', 'id,more']);
    },
  );

  test("a commit overtaken halfway leaves partitions with the later one's columns", async () => {
    const { table, apply } = await setUp('s3');
    await apply(1, { add: ['p=1'] });
    at('BatchUpdatePartition', () => apply(3, { columns: [column('third')] }));
    await apply(2, { columns: [column('second')] });
    expect(partitionColumns(table)).toEqual(['third']);
  });

  test.each(['CreateDatabase', 'CreateTable', 'BatchCreatePartition'])(
    'outlasts a lost reply to %s',
    async (operation) => {
      const { apply, values } = await setUp('s3');
      at(operation, 'lost-reply');
      await apply(1, { add: ['p=1'] });
      expect(await values()).toEqual(['1']);
    },
  );

  test("retries or reports one item's failure", async () => {
    const { apply, values } = await setUp('s3');
    let failures = 1;
    aws.glue.failPartition = () => (failures-- > 0 ? 'InternalServiceException' : undefined);
    await apply(1, { add: ['p=1', 'p=2'] });
    expect(await values()).toEqual(['1', '2']);
    aws.glue.failPartition = () => 'ResourceNumberLimitExceededException';
    await expect(apply(2, { add: ['p=3'] })).rejects.toThrow(
      /Glue table db\d+.orders: ResourceNumberLimitExceeded/,
    );
  });

  test.each([
    [{ TableType: 'VIRTUAL_VIEW' }, /is a view/],
    [{ Parameters: { table_type: 'ICEBERG' } }, /iceberg format/],
  ])('refuses a table with %j', async (fields, message) => {
    const { catalog, table, apply } = await setUp('s3');
    await apply(1);
    Object.assign(stored(table), fields);
    await expect(catalog.getTable(table)).rejects.toThrow(message);
  });

  test.each([
    [{ columns: [column('é'.repeat(128))] }, [], /over 255 bytes/],
    [{}, ['p=\uffff'], /U\+FFFF/],
    [{ storage: { tableParameters: { 'avro.schema.literal': 'x'.repeat(512_001) } } }, [], /too large/],
  ])('foresees a limit (%#)', async (changed, addPartitions, message) => {
    const { catalog, table } = await setUp('s3');
    const change = { table: { ...table, ...changed }, addPartitions, dropPartitions: [] };
    await expect(catalog.check(change)).rejects.toThrow(message);
  });

  test('a denial shows at the first read', async () => {
    const { catalog, table } = await setUp('s3');
    aws.intercept(() => 403);
    await expect(catalog.getTable(table)).rejects.toThrow(/access denied. Allow glue:GetTable/);
  });
});
