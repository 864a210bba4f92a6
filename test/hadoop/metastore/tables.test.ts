// The command on each release of the metastore. engines.test.ts has other programs read what it makes.
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import * as api from '../../../core/catalog/metastore/api.ts';
import { MetastoreCatalog } from '../../../core/catalog/metastore/index.ts';
import { getConnection } from '../../../core/catalog/metastore/connection.ts';
import { alterEntry, requireDatabase } from '../../../core/catalog/metastore/tables.ts';
import { sluice } from '../../support/command.ts';
import { uniqueName, useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { VERSIONS } from './servers.ts';
import { createTransactional, importsInto, useMetastores } from './support.ts';

const db = useDatabase('postgres');
const metastores = useMetastores(VERSIONS);

const ACCURATE = { COLUMN_STATS_ACCURATE: '{"BASIC_STATS":"true"}', numRows: '3' };
const typesOf = ({ StorageDescriptor }) =>
  StorageDescriptor.Columns.map(({ Name, Type }) => `${Name} ${Type}`);

async function createSource() {
  const name = uniqueName('orders');
  await db.sql(`CREATE TABLE ${name} (id int PRIMARY KEY, note text, shop text);
    INSERT INTO ${name} VALUES (1, 'a', 'x/y'), (2, 'b', 'é 1%'), (3, NULL, NULL)`);
  return name;
}

describe.each(VERSIONS)('Hive %s', (version) => {
  const metastore = metastores[version];
  const { database, run, refusal } = metastore;
  const into = importsInto(db, metastore);
  const valuesOf = async (name) =>
    (await metastore.partitions(name)).map(({ Values }) => Values.join()).sort();

  async function expectExported(name, source = name) {
    const copy = uniqueName('copy');
    await db.sql(`CREATE TABLE ${copy} (LIKE ${source})`);
    await run('export', ...db.flags, '--table', copy, '--hcatalog-table', `${database}.${name}`, '-m', '1');
    expect(await db.sql(`TABLE ${copy} ORDER BY id`)).toEqual(await db.sql(`TABLE ${source} ORDER BY id`));
  }

  /** A text table as Hive makes it. */
  async function createInHive(name, { Parameters = {}, TableType = 'MANAGED_TABLE', ...descriptor } = {}) {
    await requireDatabase(getConnection(metastore.settings), database, '/');
    const StorageDescriptor = {
      Columns: [
        ['id', 'bigint'],
        ['note', 'varchar(9)'],
        ['shop', 'string'],
      ].map(([Name, Type]) => ({ Name, Type })),
      InputFormat: 'org.apache.hadoop.mapred.TextInputFormat',
      OutputFormat: 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat',
      SerdeInfo: {
        SerializationLibrary: 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe',
        Parameters: { 'field.delim': '|' },
      },
      ...descriptor,
    };
    const table = {
      Name: name,
      DatabaseName: database,
      Owner: 'ann',
      TableType,
      Parameters,
      PartitionKeys: [],
      StorageDescriptor,
    };
    await metastore.call(api.CREATE_TABLE, { table });
  }

  test('takes a partitioned table through an append with new columns, a merge and an export', async () => {
    const name = await createSource();
    const { location } = await run(...into(name), '--as-parquetfile', '--partition-by', 'shop');
    expect(location).toBe(`${metastore.warehouse}/${database}.db/${name}`);
    expect(await metastore.table(name)).toMatchObject({
      TableType: version === '4.0' ? 'EXTERNAL_TABLE' : 'MANAGED_TABLE',
      Parameters: { 'sluice.commit': '1' },
    });
    expect(await valuesOf(name)).toEqual(['__HIVE_DEFAULT_PARTITION__', 'x/y', 'é 1%']);

    await db.sql(
      `ALTER TABLE ${name} ADD price numeric(9,2), ALTER id TYPE bigint; INSERT INTO ${name} VALUES (4, 'd', 'z', 1.5)`,
    );
    await run(...into(name), '--where', 'id = 4');
    for (const each of [await metastore.table(name), ...(await metastore.partitions(name))])
      expect(typesOf(each)).toEqual(['id bigint', 'note string', 'price decimal(9,2)']);

    await db.sql(`UPDATE ${name} SET shop = 'z' WHERE id = 1`);
    await run(...into(name), '--merge-key', 'id');
    expect(await valuesOf(name)).toEqual(['__HIVE_DEFAULT_PARTITION__', 'z', 'é 1%']);
    await run(...into(name, 'verify'));
    await expectExported(name);
  });

  test('drops the statistics of what gains or loses rows, and keeps what others have set', async () => {
    const name = await createSource();
    await run(...into(name), '--partition-by', 'shop');
    await db.sql(`INSERT INTO ${name} VALUES (4, 'd', 'x/y')`);
    await run(...into(name), '--where', 'id = 4');
    await metastore.alter(name, ({ Parameters }) => Object.assign(Parameters, ACCURATE, { team: 'sales' }));
    const partitions = (await metastore.partitions(name)).map((each) => ({ ...each, Parameters: ACCURATE }));
    await metastore.call(api.ALTER_PARTITIONS, {
      database,
      name,
      partitions,
      environment: { properties: { DO_NOT_UPDATE_STATS: 'true' } },
    });

    await db.sql(`UPDATE ${name} SET shop = 'é 1%' WHERE id = 4`);
    await run(...into(name), '--where', 'id = 4', '--merge-key', 'id');
    const { Parameters } = await metastore.table(name);
    expect([Parameters.team, Parameters.numRows, Parameters.COLUMN_STATS_ACCURATE]).toEqual([
      'sales',
      undefined,
      undefined,
    ]);
    const counted = (await metastore.partitions(name)).filter(
      (each) => each.Parameters.COLUMN_STATS_ACCURATE,
    );
    expect(counted.map(({ Values }) => Values)).toEqual([['__HIVE_DEFAULT_PARTITION__']]);
  });

  test('replaces a table by one with other types, and then with other partitions', async () => {
    const name = await createSource();
    await run(...into(name));
    await metastore.alter(name, ({ Parameters }) => (Parameters.team = 'sales'));
    await db.sql(`ALTER TABLE ${name} ALTER note TYPE date USING '2024-02-29'`);
    await run(...into(name), '--hive-overwrite');
    expect(typesOf(await metastore.table(name))).toEqual(['id int', 'note date', 'shop string']);
    await run(
      'import',
      ...db.flags,
      '--table',
      name,
      '--hcatalog-table',
      `${database}.${name}`,
      '--drop-and-create-hcatalog-table',
      '--partition-by',
      'note',
    );
    expect(await valuesOf(name)).toEqual(['2024-02-29']);
    expect((await metastore.table(name)).Parameters.team).toBe('sales');
    await expectExported(name);
  });

  test('loads a table that Hive made, in its place, format and types', async () => {
    const name = await createSource();
    await createInHive(name, { Parameters: ACCURATE });
    const before = await metastore.table(name);
    await run('import', ...db.flags, '--table', name, '--hcatalog-table', `${database}.${name}`);
    const after = await metastore.table(name);
    expect(typesOf(after)).toEqual(typesOf(before));
    expect(after).toMatchObject({
      Owner: 'ann',
      TableType: before.TableType,
      StorageDescriptor: {
        Location: before.StorageDescriptor.Location,
        SerdeInfo: { Parameters: { 'field.delim': '|' } },
      },
    });
    expect(after.Parameters.COLUMN_STATS_ACCURATE).toBeUndefined();
    await expectExported(name);
  });

  test('creates an empty table that claims no count, and does not let a dropped one come back doubled', async () => {
    const name = await createSource();
    const creating = ['create-hive-table', ...db.flags, '--table', name, '--hive-database', database];
    expect(await sluice([...creating, ...metastore.flags], metastore.options())).toMatchObject({ status: 0 });
    expect((await metastore.table(name)).Parameters.COLUMN_STATS_ACCURATE).toBeUndefined();
    await run(...into(name));
    await metastore.call(api.DROP_TABLE, { database, name, deleteData: true });
    await run(...into(name));
    await expectExported(name);
    await metastore.call(api.DROP_TABLE, { database, name, deleteData: false });
    for (const flags of [[], ['--hive-overwrite']])
      expect(await refusal(...into(name), ...flags)).toContain('was dropped or renamed');
  });

  test('does not bring back the rows of a dropped partition', async () => {
    const name = await createSource();
    const onDay = (day) => [...into(name), '--hive-partition-key', 'day', '--hive-partition-value', day];
    const drop = (deleteData) => {
      const request = { database, name, partitions: { names: ['day=1'] }, deleteData, needResult: false };
      return metastore.call(api.DROP_PARTITIONS, { request });
    };
    await run(...onDay('1'));
    await drop(true);
    await run(...onDay('1'));
    await run('verify', ...onDay('1').slice(1));
    await drop(false);
    expect(await refusal(...onDay('1'))).toMatch(/day=1 was dropped, but its rows are still there/);
    await metastore.call(api.DROP_TABLE, { database, name, deleteData: false });
    expect(await refusal(...onDay('2'), '--hive-overwrite')).toMatch(/was dropped or renamed/);
  });

  test('leaves a renamed table alone when its old name is used again', async () => {
    const name = await createSource();
    await run(...into(name));
    await metastore.alter(name, (table) => (table.Name = `${name}_old`));
    await run(...into(name), '--hive-overwrite', '--where', 'id = 1');
    await expectExported(`${name}_old`, name);
  });

  test("does not delete others' files to make an external table again", async () => {
    const [name, directory] = [await createSource(), scratchDirectory()];
    writeFileSync(join(directory, '000000_0'), '7|g|x\n');
    const external = { TableType: 'EXTERNAL_TABLE', Parameters: { EXTERNAL: 'TRUE' } };
    await createInHive(name, { ...external, Location: `file:${directory}` });
    const flags = ['--hcatalog-table', `${database}.${name}`, '--drop-and-create-hcatalog-table'];
    expect(await refusal('import', ...db.flags, '--table', name, ...flags)).toContain('is external');
    expect(readdirSync(directory)).toEqual(['000000_0']);
  });

  test('refuses by name the tables that it would harm', async () => {
    const catalog = new MetastoreCatalog(metastore.settings);
    for (const [kind, definition] of [
      ['a view', { TableType: 'VIRTUAL_VIEW' }],
      ['kept by "HBaseStorageHandler"', { Parameters: { storage_handler: 'HBaseStorageHandler' } }],
      ['in the delta format', { Parameters: { 'spark.sql.sources.provider': 'delta' } }],
      ['skewed into directories', { StoredAsSubDirectories: true }],
    ]) {
      const name = uniqueName('odd');
      await createInHive(name, definition);
      await expect(catalog.getTable({ database, name })).rejects.toThrow(`${database}.${name} is ${kind}`);
    }
    const source = await createSource();
    for (const [message, definition] of [
      ['is bucketed', { NumberOfBuckets: 4 }],
      [
        'is stored with "ColumnarSerDe"',
        { InputFormat: 'RCFileInputFormat', SerdeInfo: { SerializationLibrary: 'ColumnarSerDe' } },
      ],
    ]) {
      const name = uniqueName('odd');
      await createInHive(name, definition);
      expect(await refusal(...into(source), '--hive-table', name)).toContain(message);
    }
    expect(await refusal(...into(source), '--hive-table', 'a-b')).toContain(
      'cannot name a table in the metastore',
    );
  });

  test('refuses a transactional table both ways', async () => {
    const name = await createSource();
    await requireDatabase(getConnection(metastore.settings), database, '/');
    await createTransactional(metastore, version, name);
    expect(await refusal(...into(name))).toContain('is transactional');
    expect(
      await refusal('export', ...db.flags, '--table', name, '--hcatalog-table', `${database}.${name}`),
    ).toContain('is transactional');
  });

  test('ignores a commit that a later one has overtaken', async () => {
    const [catalog, name] = [new MetastoreCatalog(metastore.settings), uniqueName('fenced')];
    await createInHive(name, {
      Location: `file:${scratchDirectory()}`,
      TableType: 'EXTERNAL_TABLE',
      Parameters: { EXTERNAL: 'TRUE' },
    });
    const table = await catalog.getTable({ database, name });
    const apply = (number) =>
      catalog.apply(
        { table: { ...table, comment: `commit ${number}` }, addPartitions: [], dropPartitions: [] },
        { dataset: 'd', number },
      );
    await apply(1);
    const stale = await metastore.table(name);
    for (const number of [3, 2]) await apply(number);
    expect((await metastore.table(name)).Parameters.comment).toBe('commit 3');
    expect(await alterEntry(getConnection(metastore.settings), stale, stale, 'sluice.commit')).toBe(
      version === '3.1',
    );
  });

  test('keeps Iceberg tables in step with a sync, looks after them and exports them', async () => {
    const name = await createSource();
    const sync = ['sync', ...db.flags, '--tables', name, '--hive-database', database];
    await run(...sync);
    await db.sql(`DELETE FROM ${name} WHERE id = 1; ALTER TABLE ${name} ADD since date`);
    await run(...sync);
    expect((await metastore.table(name)).Parameters).toMatchObject({
      table_type: 'ICEBERG',
      EXTERNAL: 'TRUE',
    });
    await run('table', '--compact', `${database}.${name}`);
    expect((await run('table', '--history', `${database}.${name}`)).snapshots.length).toBeGreaterThan(1);
    await run('verify', ...sync.slice(1));
    await expectExported(name);
    expect(await refusal(...into(name))).toContain('is in the iceberg format');
  });

  test('lets runs race to append to one Iceberg table, and to change its columns', async () => {
    const name = await createSource();
    await Promise.all([1, 2, 3].map((id) => run(...into(name), '--as-iceberg', '--where', `id = ${id}`)));
    await expectExported(name);
    await db.sql(
      `ALTER TABLE ${name} DROP id; ALTER TABLE ${name} ADD id serial; ALTER TABLE ${name} ALTER note TYPE date USING NULL`,
    );
    await run(...into(name), '--as-iceberg', '--hive-overwrite');
    await expectExported(name);
    expect((await metastore.call(api.SHOW_LOCKS, { request: { database, name } })).locks).toEqual([]);
  });
});
