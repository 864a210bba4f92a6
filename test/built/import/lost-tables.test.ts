// A catalog table whose directory, log or entry has been removed by hand.
import { expect, it } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { newGlueTable } from './glue.ts';

const aws = useAws();
const db = useDatabase('postgres');

async function loaded(...flags) {
  const rows = "(1, 'a', 1.5, now(), 'eu'), (2, 'b', 2.5, now(), 'us')";
  const table = await newGlueTable(
    aws,
    db,
    'id int, note text, price numeric(5,1), at timestamptz, p text',
    rows,
  );
  await table.load('--partition-by', 'p', ...flags);
  return table;
}

it('still follows its source after the log is lost', async () => {
  const table = await loaded();
  table.remove('_sluice/');
  await table.sql('ALTER TABLE $ RENAME note TO remark; UPDATE $ SET id = id + 2');
  await table.load();
  expect(await table.rows('id, note, remark')).toEqual(['1,a,', '2,b,', '3,,a', '4,,b']);
  table.remove('_sluice/');
  await table.sql('ALTER TABLE $ ALTER price TYPE numeric(6,2); UPDATE $ SET price = 0.25');
  expect(await table.refusal()).toMatch(/"price" is decimal\(5,1\).*--hive-overwrite/);
  await table.load('--hive-overwrite');
  expect(table.columns()).toEqual(['id int', 'remark string', 'price decimal(6,2)', 'at timestamp']);
});

it('keeps an Avro timestamp that is stored as text after the log is lost', async () => {
  const table = await newGlueTable(aws, db, 'id smallint, at timestamptz', '(1, now())');
  const avro = table.args('import').with(-1, '--as-avrodatafile');
  await sluiceReport(avro);
  table.remove('_sluice/');
  expect(await sluiceReport(avro)).toMatchObject({ rows: 1 });
  expect(table.columns()).toEqual(['id int', 'at string']);
});

it("keeps the types of a table's owner, who may have changed one of ours", async () => {
  const table = await loaded();
  table.stored().table.StorageDescriptor.Columns[0].Type = 'bigint';
  for (let round = 0; round < 2; round++) {
    table.remove();
    await table.load('--hive-overwrite');
    expect(table.columns()[0]).toBe('id bigint');
  }
});

it('drops the partitions whose files are gone, and no other empty one', async () => {
  const table = await loaded();
  table.remove();
  await table.load('--where', "p = 'eu'");
  expect(table.partitions()).toEqual(['eu']);
  const { partitions } = table.stored();
  partitions.set('["soon"]', {
    Values: ['soon'],
    StorageDescriptor: { Location: `${table.location}/p=soon` },
  });
  table.remove('p=eu/');
  await table.load('--where', "p = 'us'");
  expect(table.partitions()).toEqual(['soon', 'us']);
  table.remove();
  await table.load('--partition-by', 'note');
  expect(table.partitions()).toEqual(['a', 'b']);
});

it('gives a table that is made again the partitions of the files that are there', async () => {
  const table = await loaded();
  aws.glue.databases.delete(table.database);
  await table.load('--where', "p = 'eu'");
  expect(table.partitions()).toEqual(['eu', 'us']);
});
