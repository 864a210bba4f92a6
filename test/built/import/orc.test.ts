// ORC through the command and the state machine. `npm run test:interop` has other engines read and write it.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { createTable } from '../../servers/tools/export/support.ts';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { writeRows } from '../../support/formats.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { useStack } from '../../support/stack/index.ts';
import { integers, rawFile, strings } from '../../unit/formats/orc/raw-file.ts';
import { createOrders, expectTidy } from '../aws/lake.ts';
import { contents, newTarget, refusal } from './support.ts';

const FIXTURE = 'test/fixtures/version-2-orc';
const aws = useAws();
const db = useDatabase('postgres');
const stack = useStack(aws, { links: { shop: db } });

const rowsOf = (table) => db.sql(`SELECT * FROM ${table} ORDER BY 1`);
const run = (tool, table, ...flags) => sluiceReport([tool, ...db.flags, '--table', table, ...flags]);

async function expectExported(source, ...flags) {
  const table = await createTable(db, `LIKE ${source}`);
  await run('export', table, ...flags);
  expect(String(await rowsOf(table))).toBe(String(await rowsOf(source)));
}

test('the state machine loads a partitioned Glue table and its fork, and merges into it', async () => {
  await createOrders(db, 'orders', 3000);
  await db.sql('ALTER TABLE orders ADD shop int; UPDATE orders SET shop = id % 3');
  const from = { link: 'shop', table: 'orders' };
  const to = { table: {}, format: 'orc', partitions: [{ name: 'shop' }] };
  const fork = { name: 'copy', to: { table: { name: 'copy' }, format: 'orc', compression: 'zstd' } };
  const { branches } = await stack.run({ tool: 'import', from, to, forks: [fork] });
  await expectExported('orders', '--export-dir', branches[1].location);
  expect(aws.glue.table('default', 'copy')).toMatchObject({
    Parameters: { classification: 'orc', 'orc.compress': 'ZSTD' },
    StorageDescriptor: { SerdeInfo: { SerializationLibrary: 'org.apache.hadoop.hive.ql.io.orc.OrcSerde' } },
  });

  await db.sql("UPDATE orders SET shop = 7, note = 'moved' WHERE id < 10");
  await stack.run({ tool: 'import', from: { ...from, where: 'id < 10' }, to: { ...to, mergeKey: ['id'] } });
  const table = await createTable(db, 'LIKE orders');
  await stack.run({ tool: 'export', from: { table: { name: 'orders' } }, to: { link: 'shop', table } });
  expect(String(await rowsOf(table))).toBe(String(await rowsOf('orders')));
  await expectTidy(aws, stack);
});

test('a stored dataset takes a merge, and gives its source back', async () => {
  await db.sql(readFileSync(join(FIXTURE, 'source.sql'), 'utf8'));
  const directory = scratchDirectory();
  cpSync(join(FIXTURE, 'moorings'), directory, { recursive: true });
  await run('import', 'moorings', '--merge-key', 'id', '--where', 'id = 1', '--target-dir', directory);
  expect(await run('verify', 'moorings', '--target-dir', directory)).toMatchObject({ agrees: true });
  await expectExported('moorings', '--export-dir', directory);
});

test('a refused time leaves nothing behind, and the way out works', async () => {
  await db.sql("CREATE TABLE eve AS SELECT 1 AS id, TIMESTAMP '1969-12-31 23:59:59.999' AS at");
  const [target, flags] = [newTarget(), ['--as-orcfile', '-m', '1', '--target-dir']];
  const message = await refusal(['import', ...db.flags, '--table', 'eve', ...flags, target]);
  expect(message).toMatch(/"at".*1969-12-31 23:59:59.999.*--map-column-java "at=String"/);
  expect(Object.keys(contents(target) ?? {}).filter((path) => path.includes('part-'))).toEqual([]);
  await run('import', 'eve', ...flags, target, '--map-column-java', 'at=String');
  await expectExported('eve', '--export-dir', target);
});

describe('files whose columns are only numbered', () => {
  const file = rawFile(2, {
    _col0: { kind: 'INT', streams: { DATA: integers([1, 2]) } },
    _col1: { kind: 'STRING', streams: strings(['a', 'b']) },
  });
  beforeAll(() =>
    db.sql("CREATE TABLE pets (id int PRIMARY KEY, name text); INSERT INTO pets VALUES (1, 'a'), (2, 'b')"),
  );
  const merging = ['--merge-key', 'id', '--where', 'id = 2'];

  test('go by position in a directory', async () => {
    const directory = scratchDirectory();
    writeFileSync(join(directory, '000000_0'), file);
    await expectExported('pets', '--export-dir', directory);
    await run('import', 'pets', ...merging, '--target-dir', directory);
    await expectExported('pets', '--export-dir', directory);
  });

  test("take a table's names", async () => {
    const warehouse = scratchDirectory();
    const place = ['--hcatalog-table', 'pets', '--warehouse-dir', warehouse];
    const stanza = ['--create-hcatalog-table', '--hcatalog-storage-stanza', 'stored as orc'];
    await run('import', 'pets', '--where', 'false', ...place, ...stanza);
    writeFileSync(join(warehouse, 'pets/000000_0'), file);
    expect(await run('verify', 'pets', ...place)).toMatchObject({ agrees: true });
    const swapped = await createTable(db, 'name text, id int');
    await run('export', swapped, ...place);
    expect(await rowsOf(swapped)).toEqual([
      ['a', '1'],
      ['b', '2'],
    ]);
  });

  test('are refused by a merge that would lose a column, and in Parquet still go by name', async () => {
    const [orc, parquet] = [scratchDirectory(), scratchDirectory()];
    writeFileSync(join(orc, '000000_0'), file);
    const narrow = [
      'import',
      ...db.flags,
      '--table',
      'pets',
      '--columns',
      'id',
      ...merging,
      '--target-dir',
      orc,
    ];
    expect(await refusal(narrow)).toMatch(/2 columns with no names, which cannot be matched to 1/);
    const fields = [
      { name: '_col0', type: { kind: 'int32' } },
      { name: '_col1', type: { kind: 'string' } },
    ];
    writeFileSync(
      join(parquet, 'a.parquet'),
      await writeRows({ name: 'parquet', codec: 'none' }, fields, [[1, 'a']]),
    );
    expect(await refusal(['export', ...db.flags, '--table', 'pets', '--export-dir', parquet])).toMatch(
      /"_col0"/,
    );
  });
});
