// Trino has Athena's partition projection, and reads no partition from the catalog when it is on.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { newGlueTable } from '../built/import/glue.ts';
import { useAws } from '../support/aws/index.ts';
import { useDatabase } from '../support/databases.ts';
import { onDoubles, startTrino } from './engines/trino.ts';

const aws = useAws();
const db = useDatabase('postgres');
let trino;

beforeAll(async () => {
  const hive = {
    'connector.name': 'hive',
    'hive.metastore': 'glue',
    'hive.partition-projection-enabled': true,
  };
  trino = await startTrino({ hive: { ...hive, ...onDoubles(aws.endpoint) } });
});
afterAll(() => trino?.stop());

test.each([
  ['yyyy/MM/dd', '/data/${day}/s${shop}/'],
  ['yyyy-MM-dd', undefined],
])('Trino reads days as %s at the template %s', async (format, template) => {
  const rows = "(1, '2024-03-09', 3), (2, '2024-03-10', 12)";
  const table = await newGlueTable(aws, db, 'id int, sold date, shop int', rows);
  const byDay = ['--partition-by', 'day=day(sold),shop'];
  const spelled = (day) => day.replaceAll('-', format[4]);
  await table.load(...byDay, '--where', '1=0');
  const { Parameters, PartitionKeys } = table.stored().table;
  PartitionKeys[0].Type = 'string';
  Object.assign(Parameters, template && { 'storage.location.template': table.location + template }, {
    'projection.enabled': 'true',
    'projection.day.type': 'date',
    'projection.day.format': format,
    'projection.day.range': spelled('2024-03-08,2024-03-11'),
    'projection.shop.type': 'integer',
    'projection.shop.range': '1,12',
    'projection.shop.digits': '2',
  });
  await table.load(...byDay);
  table.stored().partitions.clear();
  expect(
    await trino.query(`SELECT id, day, shop FROM hive.${table.database}.${table.name} ORDER BY id`),
  ).toEqual([
    ['1', spelled('2024-03-09'), '3'],
    ['2', spelled('2024-03-10'), '12'],
  ]);
});
