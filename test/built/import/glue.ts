import { expect } from 'vitest';
import { sluiceReport } from '../../support/command.ts';
import { uniqueName } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { lakeRows, refusal } from './support.ts';

/** A new source table of these columns and rows, and the Glue table, yet to be made, that it is imported into. */
export async function newGlueTable(aws, db, columns, rows) {
  const [name, database, warehouse] = [uniqueName('t'), uniqueName('d'), aws.s3.createBucket()];
  const sql = (text) => db.sql(text.replaceAll('$', name));
  await sql(`CREATE TABLE $ (${columns}); INSERT INTO $ VALUES ${rows}`);
  const location = `${warehouse}/${database}.db/${name}`;
  const place = ['--hive-import', '--warehouse-dir', warehouse, '--hive-database', database];
  const args = (tool, ...flags) => [
    tool,
    ...db.flags,
    '--table',
    name,
    ...place,
    '--as-parquetfile',
    ...flags,
  ];
  const stored = () => aws.glue.databases.get(database)?.get(name);
  const keys = () => [...aws.s3.objects(location).keys()];
  /** The message of a command that must leave the files and the table as they were. */
  async function refusalOf(command) {
    const before = [keys(), structuredClone(stored())];
    const message = await refusal(command);
    expect([keys(), stored(), aws.s3.openUploads(warehouse)]).toEqual([...before, []]);
    return message;
  }
  return {
    name,
    database,
    warehouse,
    location,
    sql,
    args,
    stored,
    keys,
    load: (...flags) => sluiceReport(args('import', ...flags)),
    columns: () => stored().table.StorageDescriptor.Columns.map(({ Name, Type }) => `${Name} ${Type}`),
    partitions: () =>
      aws.glue
        .partitions(database, name)
        .map(({ Values }) => Values.join())
        .sort(),
    rows: async (list = 'id') =>
      (await lakeRows(aws.s3.download(location, scratchDirectory()), list)).map((row) => row.join()),
    remove(prefix = '') {
      const [, , bucket, ...path] = location.split('/');
      for (const key of keys().filter((each) => each.startsWith(prefix)))
        aws.s3.buckets.get(bucket).delete([...path, key].join('/'));
    },
    refusalOf,
    refusal: (...flags) => refusalOf(args('import', ...flags)),
  };
}
