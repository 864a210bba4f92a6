import { readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { ENGINES, uniqueName, useDatabase } from '../../support/databases.ts';
import { newGlueTable } from '../import/glue.ts';
import { contents, importArguments, lakeRows, newTarget, refusal, runImport } from '../import/support.ts';

const aws = useAws();
const AS_NULL = ['--empty-partition', 'null'];
const NULL = '__HIVE_DEFAULT_PARTITION__';

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);
  const newTable = () =>
    newGlueTable(aws, db, 'id int PRIMARY KEY, p varchar(9)', "(1, ''), (2, NULL), (3, 'a')");

  it('refuses an empty partition value, or makes it NULL', async () => {
    const table = await newTable();
    expect(await table.refusal('--partition-by', 'p')).toMatch(
      /"p" has an empty value.*--empty-partition null/,
    );
    expect(
      await table.refusal('--partition-by', 'p', '--merge-key', 'id,p', '--where', 'id = 1', ...AS_NULL),
    ).toMatch(/merge key cannot be NULL/);
    await table.load('--partition-by', 'p', ...AS_NULL);
    expect([table.partitions(), await table.rows('id, p')]).toEqual([
      [NULL, 'a'],
      ['1,', '2,', '3,a'],
    ]);
    expect(await sluiceReport(table.args('verify', ...AS_NULL))).toMatchObject({ agrees: true });
  });

  it('does so with a static value too', async () => {
    const table = await newTable();
    const flags = ['--hive-partition-key', 'day', '--hive-partition-value', ''];
    expect(await table.refusal(...flags)).toMatch(/"day" has an empty value.*--empty-partition null/);
    await table.load(...flags, ...AS_NULL);
    await table.load(...flags, ...AS_NULL, '--hive-overwrite', '--where', 'id = 1');
    expect([table.partitions(), await table.rows()]).toEqual([[NULL], ['1']]);
  });
});

describe('a dataset that has a directory of the empty string', () => {
  const db = useDatabase('postgres');

  it('can be appended to, merged and exported', async () => {
    const [table, target, merged] = [uniqueName('t'), newTarget(), newTarget()];
    await db.sql(`CREATE TABLE ${table} (id int PRIMARY KEY, v int, p text); CREATE TABLE back (LIKE ${table});
      INSERT INTO ${table} VALUES (1, 0, 'x'), (2, 0, 'x'), (3, 0, 'a')`);
    await runImport(db, table, target, '--partition-by', 'p');
    renameSync(join(target, 'p=x'), join(target, 'p='));
    await db.sql(`UPDATE ${table} SET p = '' WHERE p = 'x'; UPDATE ${table} SET v = 1 WHERE id = 1;
      INSERT INTO ${table} VALUES (4, 0, '')`);
    await runImport(db, table, target, '--append', '--where', 'id = 4');
    await runImport(db, table, target, '--merge-key', 'id', '--where', 'id = 1');
    await sluiceReport([
      'merge',
      '--new-data',
      target,
      '--onto',
      target,
      '--target-dir',
      merged,
      '--merge-key',
      'id',
    ]);
    await sluiceReport(['export', ...db.flags, '--table', 'back', '--export-dir', merged]);
    const rows = await db.sql(`SELECT * FROM ${table} ORDER BY id`);
    expect([await lakeRows(target, 'id, v, p'), await db.sql('SELECT * FROM back ORDER BY id')]).toEqual([
      rows,
      rows,
    ]);

    const before = contents(target);
    expect(await refusal(importArguments(db, table, target, '--overwrite-partitions', ...AS_NULL))).toMatch(
      /would stay/,
    );
    const replacing = ['--delete-target-dir', '--partition-by', 'p'];
    expect(await refusal(importArguments(db, table, target, ...replacing))).toMatch(/empty value/);
    expect(contents(target)).toEqual(before);
    await runImport(db, table, target, ...replacing, ...AS_NULL);
    expect(readdirSync(target).filter((name) => name.includes('='))).toEqual([`p=${NULL}`, 'p=a']);
  });

  it('can be merged into as a Glue table, which has no such partition', async () => {
    const table = await newGlueTable(aws, db, 'id int PRIMARY KEY, p text', "(1, 'x'), (2, 'x'), (3, 'a')");
    await table.load('--partition-by', 'p');
    const objects = aws.s3.buckets.get(table.warehouse.slice('s3://'.length));
    for (const [key, object] of [...objects].filter(([each]) => each.includes('/p=x/'))) {
      objects.delete(key);
      objects.set(key.replace('/p=x/', '/p=/'), object);
    }
    await table.sql("UPDATE $ SET p = CASE id WHEN 2 THEN '' ELSE 'a' END");
    expect(await table.refusal('--merge-key', 'id')).toMatch(/empty value/);
    await table.load('--merge-key', 'id', '--where', 'id = 1');
    expect([await table.rows('id, p'), table.partitions()]).toEqual([['1,a', '2,', '3,a'], ['a']]);
  });
});
