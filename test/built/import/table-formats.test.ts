import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { contents, importArguments, newTarget, refusal, runImport } from './support.ts';

const db = useDatabase('postgres');

it('every tool refuses a Delta table, and a glob may pass it by', async () => {
  await db.sql("CREATE TABLE t (id int, p text); INSERT INTO t VALUES (1, 'a')");
  const warehouse = scratchDirectory();
  const [delta, plain] = [join(warehouse, 't'), join(warehouse, 'plain')];
  await Promise.all([runImport(db, 't', delta, '--partition-by', 'p'), runImport(db, 't', plain)]);
  mkdirSync(join(delta, '_delta_log'));
  writeFileSync(join(delta, '_delta_log/00000000000000000000.json'), '{}');
  const before = contents(warehouse);
  const exportOf = (path) => ['export', ...db.flags, '--table', 't', '--export-dir', path];
  const merge = (onto, target) => [
    'merge',
    '--new-data',
    plain,
    '--onto',
    onto,
    '--target-dir',
    target,
    '--merge-key',
    'id',
  ];
  for (const args of [
    importArguments(db, 't', delta, '--append'),
    importArguments(db, 't', `${delta}/p=b`),
    importArguments(db, 't', warehouse, '--delete-target-dir'),
    importArguments(db, 't', delta).with(0, 'verify'),
    ['create-hive-table', ...db.flags, '--table', 't', '--warehouse-dir', warehouse],
    merge(delta, newTarget()),
    merge(plain, `${delta}/merged`),
    ...[delta, `${delta}/p=a/part-m-00000.parquet`, `${warehouse}/*/p=a`].map(exportOf),
  ])
    expect(await refusal(args), args.join(' ')).toContain(`${delta} is a Delta Lake table`);
  expect(contents(warehouse)).toEqual(before);
  expect(await sluiceReport(exportOf(`${warehouse}/pl*`))).toMatchObject({ rows: 1 });
});
