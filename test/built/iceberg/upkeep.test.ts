import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runInProcess } from '../../faults/trial.ts';
import { jobFromArguments } from '../../../cli/job-from-arguments.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { refusal } from '../import/support.ts';
import { APPEND, fileWith, MERGE, newTable } from './support.ts';

const db = useDatabase('postgres');

function editMetadata({ lake }, change) {
  const metadata = lake.metadata();
  change(metadata);
  writeFileSync(lake.metadataPath(), JSON.stringify(metadata));
}

test('many merges leave a bounded table, of which a reader only ever sees whole snapshots', async () => {
  const table = await newTable(db, 400);
  const login = [...db.flags.slice(0, 4), '--password-file', fileWith(db.connection.password)];
  const job = jobFromArguments([
    'import',
    ...login,
    '--table',
    table.name,
    '--as-iceberg',
    '--warehouse-dir',
    table.warehouse,
    ...MERGE,
  ]);
  await runInProcess(job);
  const history = { 'history.expire.max-snapshot-age-ms': '0', 'history.expire.min-snapshots-to-keep': '40' };
  editMetadata(table, ({ properties }) => Object.assign(properties, history));
  const seen = new Set();
  let isDone = false;
  const reading = (async () => {
    while (!isDone) seen.add(String(await table.lake.rows('count(*), count(DISTINCT id), sum(amount)')));
  })();
  for (let merge = 1; merge <= 90; merge++) {
    // The sum stays as it is.
    await table.change(
      `id IN (${(merge * 7) % 200 || 1}, ${200 + merge})`,
      'amount = amount + CASE WHEN id > 200 THEN 1 ELSE -1 END',
    );
    await runInProcess(job);
  }
  isDone = true;
  await reading;
  expect([...seen]).toEqual(['400,400,20050.00']);
  await table.expectSource();
  const { manifests, data, deletes } = await table.lake.contents();
  const count = (part) => table.lake.paths().filter((path) => path.includes(part)).length;
  expect(Math.max(manifests.length / 2, data.length, deletes.length)).toBeLessThan(10);
  expect(Math.max(table.lake.metadata().snapshots.length, count('/states/'))).toBeLessThan(55);
  expect(count('.metadata.json')).toBe(21);
});

test('a rollback takes rows, columns and the checkpoint back, so the next run repairs the table', async () => {
  const table = await newTable(db, 5);
  const login = [...db.flags.slice(0, 4), '--password-file', fileWith(db.connection.password)];
  await sluice([
    'job',
    '--create',
    table.name,
    '--',
    'import',
    ...login,
    ...table.flags('import', ...MERGE).slice(7),
  ]);
  const run = () => sluiceReport(['job', '--exec', table.name]);
  await run();
  const [good, first] = [await table.lake.rows(), String(table.lake.snapshot()['snapshot-id'])];
  await table.sql('ALTER TABLE $ ADD note text');
  await table.change('id < 3', "note = 'bad', amount = 0");
  await run();
  await run();

  const { snapshots } = await table.tend('history');
  expect(snapshots).toMatchObject([
    { state: 'current', rows: 0 },
    { operation: 'overwrite', rows: 2, removed: 2 },
    { id: first },
  ]);
  expect(
    (await sluice(['table', '--history', table.name, '--warehouse-dir', table.warehouse])).stdout,
  ).toMatch(/^SNAPSHOT .*\n\d+ .* current\n/);
  expect(await table.tend('rollback', '--dry-run')).toMatchObject({ snapshot: first });
  expect(await table.tend('rollback')).toMatchObject({ snapshot: first });
  expect(await table.lake.rows()).toEqual(good);
  expect(await run()).toMatchObject({ rows: 2 });
  await table.expectSource('id, amount, note');

  await table.tend('rollback', '--to', snapshots[1].id);
  await table.expectSource('id, amount, note');
  await table.tend('rollback');
  await table.tend('rollback');
  expect(await table.lake.rows()).toEqual([]);
  expect(await refusal(['table', '--rollback', table.name, '--warehouse-dir', table.warehouse])).toMatch(
    /no load left/,
  );
  expect(await run()).toMatchObject({ load: 'full', rows: 5 });
});

test('after a rollback an append brings the undone rows again, though a script passes their last value', async () => {
  const table = await newTable(db, 3);
  await table.load(...APPEND);
  await table.insert(5, 7);
  await table.load(...APPEND);
  await table.tend('rollback');
  await table.insert(6);
  expect(await table.load(...APPEND, '--last-value', '7')).toMatchObject({ rows: 3 });
  await table.expectSource();
});

test('after a rollback a merge does so too, and a fork that got no row goes back as far as its job', async () => {
  const table = await newTable(db, 3);
  const converters = [{ type: 'filter', column: 'id', operator: '<', value: 3 }];
  const flags = [
    ...MERGE,
    '--stages',
    fileWith({ forks: [{ name: 'few', to: { table: { name: 'few' } }, converters }] }),
  ];
  await table.load(...flags);
  await table.insert(4);
  const { lastValue } = await table.load(...flags);
  for (const name of [table.name, 'few'])
    await sluiceReport(['table', '--rollback', name, '--warehouse-dir', table.warehouse]);
  expect(await table.load(...flags, '--last-value', lastValue)).toMatchObject({
    load: 'increment',
    added: 1,
  });
  await table.expectSource();
});

test('a column that another engine has dropped is merged again', async () => {
  const table = await newTable(db, 3);
  await table.change('id = 3');
  await table.load(...MERGE);
  editMetadata(table, (metadata) => table.lake.schema(metadata).fields.splice(1, 1));
  await table.load(...MERGE);
  await table.expectSource();
});

test('a rollback does not take a load for the first because older snapshots have expired', async () => {
  const table = await newTable(db, 2);
  await table.load();
  // As after an upgrade from version 1.
  editMetadata(table, (metadata) => {
    metadata['last-sequence-number'] = metadata.snapshots[0]['sequence-number'] = 0;
    metadata.properties['history.expire.max-snapshot-age-ms'] = '0';
  });
  await table.load();
  expect(await refusal(['table', '--rollback', table.name, '--warehouse-dir', table.warehouse])).toMatch(
    /no longer has the snapshot/,
  );
});

test('an append whose lists were removed as orphans is refused, and a reload repairs it', async () => {
  const table = await newTable(db, 2);
  await table.load(...APPEND);
  rmSync(`${table.lake.location}/_sluice/seen`, { recursive: true });
  expect(await table.refuse(...APPEND)).toMatch(/--reload/);
  await table.load(...APPEND, '--reload');
  await table.expectSource();
});

test('a purge leaves no deleted or replaced value in any file, and the job goes on', async () => {
  const table = await newTable(db, 60_000);
  await table.sql("UPDATE $ SET region = 'zzsecret' WHERE id % 5 = 0");
  const flags = [...MERGE, '--delete-missing', '--compression-codec', 'none', '-m', '1'];
  await table.load(...flags);
  await table.sql('DELETE FROM $ WHERE id = 5');
  await table.change("region = 'zzsecret'", "region = 'public'");
  await table.load(...flags);
  const leaks = () => table.lake.paths().filter((path) => readFileSync(path).includes('zzsecret'));
  expect(leaks()).not.toEqual([]);

  const purge = ['table', '--purge', table.name, '--warehouse-dir', table.warehouse];
  editMetadata(table, (metadata) => (metadata.refs.audit = { ...metadata.refs.main, type: 'tag' }));
  expect(await refusal(purge)).toMatch(/tag "audit"/);
  editMetadata(table, (metadata) => delete metadata.refs.audit);
  await sluiceReport(purge);
  expect([leaks(), table.lake.metadata().snapshots.length]).toEqual([[], 1]);
  const bounds = (await table.lake.contents()).data.flatMap((file) =>
    file.upper_bounds.map(({ value }) => String(value)),
  );
  expect(bounds).not.toContain('zzsecret');
  await table.insert(70_000);
  expect(await table.load(...flags)).toMatchObject({ load: 'increment', rows: 1 });
  await table.expectSource();
});

test('a compaction changes no row, and leaves one file', async () => {
  const table = await newTable(db, 100);
  await table.load(...MERGE);
  await table.change('id = 1');
  await table.load(...MERGE);
  expect(await table.tend('compact')).toMatchObject({ rows: 100, files: 1, filesRemoved: 2 });
  expect(await table.lake.contents()).toMatchObject({ data: [{}], deletes: [] });
  await sluice([
    'job',
    '--create',
    'tidy',
    '--',
    'table',
    '--compact',
    table.name,
    '--warehouse-dir',
    table.warehouse,
  ]);
  expect(await sluiceReport(['job', '--exec', 'tidy'])).toMatchObject({ files: 0 });
  await table.expectSource();
});

test('export and verify read the current snapshot or a named one', async () => {
  const table = await newTable(db, 40_000);
  await table.load(...MERGE);
  const first = String(table.lake.snapshot()['snapshot-id']);
  await table.change('id % 50 = 0');
  await table.load(...MERGE);
  const { status, stdout } = await sluice(table.flags('verify', '--snapshot', first));
  expect([status, stdout]).toEqual([1, expect.stringContaining('"50" has other values')]);

  const countChanged = async (...from) => {
    await table.sql('DROP TABLE IF EXISTS copy; CREATE TABLE copy (LIKE $ INCLUDING ALL)');
    expect(await sluiceReport(['export', ...db.flags, '--table', 'copy', ...from])).toMatchObject({
      rows: 40_000,
    });
    return (await table.sql('TABLE $ EXCEPT TABLE copy')).length;
  };
  expect(await countChanged('--export-dir', table.lake.location, '--commit-per-split')).toBe(0);
  expect(
    await countChanged(
      '--hcatalog-table',
      table.name,
      '--warehouse-dir',
      table.warehouse,
      '--snapshot',
      first,
    ),
  ).toBe(800);
  expect(await refusal(table.flags('verify', '--snapshot', '1'))).toMatch(/no snapshot, branch or tag "1"/);
});

test('unknown metadata is kept, and other versions and moved tables are refused', async () => {
  const table = await newTable(db, 1);
  await table.load();
  editMetadata(table, (metadata) => Object.assign(metadata, { novelty: { of: 1.5 } }));
  await table.load();
  expect(table.lake.metadata().novelty).toEqual({ of: 1.5 });
  const link = `${scratchDirectory()}/link`;
  symlinkSync(table.warehouse, link);
  await sluiceReport(['table', '--compact', table.name, '--warehouse-dir', link]);
  const elsewhere = scratchDirectory();
  cpSync(table.warehouse, elsewhere, { recursive: true });
  expect(await refusal(['table', '--purge', table.name, '--warehouse-dir', elsewhere])).toMatch(
    /cannot be moved or copied/,
  );
  for (const version of [1, 3]) {
    editMetadata(table, (metadata) => (metadata['format-version'] = version));
    expect(await table.refuse()).toContain(`format version ${version}`);
  }
});
