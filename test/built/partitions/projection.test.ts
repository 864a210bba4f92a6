// `npm run test:interop` has Trino read such tables.
import { dirname } from 'node:path';
import { expect, it } from 'vitest';
import { openStore } from '../../../core/store/registry.ts';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { newGlueTable } from '../import/glue.ts';

const aws = useAws();
const db = useDatabase('postgres');
const DAYS = { type: 'date', format: 'yyyy/MM/dd', range: '2024/01/01,NOW' };
const SHOPS = { type: 'integer', range: '1,20', digits: '2' };
const ROWS = "(1, '2024-03-09', 3), (2, '2024-03-10', 12)";

/** An empty table as its owner has declared it. `keys` has each partition column's type and projection. */
async function projected(keys, template?, { rows = ROWS, columns = ['id int'] } = {}) {
  const table = await newGlueTable(aws, db, 'id int PRIMARY KEY, day date, shop int', rows);
  const { CreateDatabase, CreateTable } = aws.glue.operations;
  const settings = Object.entries(keys).flatMap(([name, [, domain]]) =>
    Object.entries(domain).map(([setting, value]) => [`projection.${name}.${setting}`, value]),
  );
  const place = template && { 'storage.location.template': template.replace('~', table.location) };
  CreateDatabase({ DatabaseInput: { Name: table.database } });
  CreateTable({
    DatabaseName: table.database,
    TableInput: {
      Name: table.name,
      Parameters: { 'projection.enabled': 'true', ...Object.fromEntries(settings), ...place },
      PartitionKeys: Object.entries(keys).map(([Name, [Type]]) => ({ Name, Type })),
      StorageDescriptor: {
        Location: table.location,
        Columns: columns.map((each) => ({ Name: each.split(' ')[0], Type: each.split(' ')[1] })),
        InputFormat: 'org.apache.hadoop.mapred.TextInputFormat',
        SerdeInfo: { SerializationLibrary: 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe' },
      },
    },
  });
  const args = (tool, ...flags) => table.args(tool, ...flags).filter((flag) => flag !== '--as-parquetfile');
  return {
    ...table,
    run: (tool, ...flags) => sluiceReport(args(tool, ...flags)),
    refusal: (...flags) => table.refusalOf(args('import', ...flags)),
    directories: () =>
      table
        .keys()
        .filter((key) => !key.startsWith('_'))
        .map(dirname)
        .sort(),
    async exported(...from) {
      await table.sql(
        'DROP TABLE IF EXISTS $_back; CREATE TABLE $_back (id int, day text, shop int, sold text)',
      );
      const byName = [
        '--warehouse-dir',
        table.warehouse,
        '--hcatalog-database',
        table.database,
        '--hcatalog-table',
        table.name,
      ];
      await sluiceReport([
        'export',
        ...db.flags,
        '--table',
        `${table.name}_back`,
        ...(from.length > 0 ? from : byName),
      ]);
      return (await table.sql("SELECT concat_ws(' ', id, day, shop, sold) FROM $_back ORDER BY id")).flat();
    },
  };
}

async function fill(location, files) {
  const store = await openStore(location);
  for (const [key, content] of Object.entries(files)) await store.put(key, Buffer.from(`${content}\n`));
}

it('exports the files that Athena reads, wherever the template lies', async () => {
  const elsewhere = aws.s3.createBucket();
  const table = await projected(
    { day: ['string', DAYS], shop: ['int', SHOPS] },
    `${elsewhere}/logs/s\${shop}/\${day}/`,
  );
  await fill(`${elsewhere}/logs`, {
    's03/2024/03/09/a': 1,
    's12/2024/03/10/deep/b': 2,
    's3/2024/03/09/a': 7,
    's03/2023/12/31/a': 8,
    's03/a': 9,
  });
  expect(await table.exported()).toEqual(['1 2024/03/09 3', '2 2024/03/10 12']);
  expect(await table.refusal()).toContain(`Set the table's location to ${elsewhere}/logs.`);
  table.stored().table.StorageDescriptor.Location = `${elsewhere}/logs`;
  await table.run(
    'import',
    '--hive-partition-key',
    'day',
    '--hive-partition-value',
    '2024/04/01',
    '--columns',
    'id,shop',
    '--where',
    'id = 2',
  );
  expect(await table.exported()).toContain('2 2024/04/01 12');
});

it("reads and writes Hive's directories where there is no template", async () => {
  const table = await projected({
    day: ['date', { ...DAYS, format: 'yyyy-MM-dd', range: '2024-01-01,NOW' }],
    shop: ['int', { type: 'enum', values: '3,12' }],
  });
  await fill(table.location, { 'day=2024-01-01/shop=3/a': 0 });
  expect(await table.exported()).toEqual(['0 2024-01-01 3']);
  await table.run('import');
  expect(table.directories()).toEqual([
    'day=2024-01-01/shop=3',
    'day=2024-03-09/shop=3',
    'day=2024-03-10/shop=12',
  ]);
  expect(await table.exported()).toHaveLength(3);
});

it('follows the template through appends, merges and overwrites', async () => {
  const table = await projected({ day: ['date', DAYS], shop: ['int', SHOPS] }, '~/data/${day}/shop-${shop}');
  await table.run('import');
  expect(table.directories()).toEqual(['data/2024/03/09/shop-03', 'data/2024/03/10/shop-12']);
  await table.sql('UPDATE $ SET shop = 4 WHERE id = 1');
  await table.run('import', '--merge-key', 'id,day');
  expect(table.partitions()).toEqual(['2024-03-09,4', '2024-03-10,12']);
  await table.run('import', '--overwrite-partitions', '--where', 'id = 2');
  await table.run('verify');
  const rows = ['1 2024-03-09 4', '2 2024-03-10 12'];
  expect(await table.exported()).toEqual(rows);
  expect(await table.exported('--export-dir', `${table.location}/data/2024/03/09`)).toEqual([rows[0]]);
  await table.run(
    'import',
    '--hcatalog-partition-keys',
    'shop',
    '--hcatalog-partition-values',
    '04',
    '--columns',
    'id,day',
    '--hive-overwrite',
  );
  expect(await table.exported().then((found) => found.sort())).toEqual([...rows, '2 2024-03-10 4']);

  await fill(table.location, { 'other/a': 9 });
  expect(await table.refusal('--hive-overwrite')).toMatch(
    /"other\/a", which is in none of the table's projected partitions/,
  );
  table.remove('other/');
  await table.run('import', '--hive-overwrite');
  expect([await table.exported(), table.partitions().length]).toEqual([rows, 2]);
});

it("writes a period in a string key's format, and no value that Athena would miss or change", async () => {
  const table = await projected({ sold: ['string', DAYS], shop: ['int', SHOPS] }, '~/${sold}/${shop}/', {
    columns: ['id int', 'day date'],
  });
  const byDay = ['--partition-by', 'sold=day(day),shop'];
  await table.run('import', ...byDay);
  expect(await table.exported()).toEqual(['1 2024-03-09 3 2024/03/09', '2 2024-03-10 12 2024/03/10']);
  expect(table.stored().table.PartitionKeys.map(({ Type }) => Type)).toEqual(['string', 'int']);
  await table.sql("INSERT INTO $ VALUES (3, '2023-12-31', 1), (4, '2024-01-01', 21), (5, NULL, 1)");
  for (const [id, message] of [
    [3, /"2023-12-31" in partition "sold".*2024\/01\/01,NOW/],
    [4, /"21" in partition "shop"/],
    [5, /no NULL/],
  ])
    expect(await table.refusal(...byDay, '--where', `id = ${id}`)).toMatch(message);
  expect(await table.refusal('--hive-partition-key', 'sold', '--hive-partition-value', '2024-03-09')).toMatch(
    /format yyyy\/MM\/dd/,
  );
});
