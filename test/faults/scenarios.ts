import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jobFromArguments } from '../../cli/job-from-arguments.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { SUMS, toSums } from './lake.ts';

// Enough for two splits.
const ROWS = 21_000;
const EXPORT_ROWS = 3000;
const MERGE = ['--incremental', 'lastmodified', '--check-column', 'changed', '--merge-key', 'id'];
const NOTHING = [0, 0, 0, 0];

const plus = (sums, more, times = 1) => sums.map((sum, index) => sum + times * more[index]);

/**
 * Each scenario fills a lake and a database, and gives the job under test, its `targets` (or the `table` that it
 * exports to), and `expected(times)`: the sums after so many runs have committed, or undefined for no table.
 * `untouched` has the sums of tables that must not change.
 */
export const SCENARIOS = {
  async import(stage) {
    const { job, after, target } = await importing(stage, false, (target) => ['--target-dir', target]);
    return { job, targets: [target], onlyOnce: true, expected: (times) => (times ? after : NOTHING) };
  },

  async overwrite(stage) {
    const { root, database } = stage.lake;
    const table = [
      '--hive-import',
      '--warehouse-dir',
      root,
      '--hive-database',
      database,
      '--hive-table',
      'copy',
    ];
    const { job, expected } = await importing(stage, true, () => [
      ...table,
      '--hive-overwrite',
      '--partition-by',
      'part',
    ]);
    return { job, targets: [`${root}/${database}.db/copy`], catalogTable: 'copy', expected };
  },

  async append(stage) {
    const { job, before, after, target } = await importing(stage, true, (target) => [
      '--target-dir',
      target,
      '--append',
    ]);
    return { job, targets: [target], expected: (times) => plus(before, after, times) };
  },

  async 'incremental fork'(stage) {
    const fork = `${stage.lake.root}/fork`;
    const flags = (target) => ['--target-dir', target, '--incremental', 'append', '--check-column', 'id'];
    const forks = [{ name: 'fork', to: { directory: fork } }];
    const { job, target, expected } = await importing(stage, true, flags, { forks, onlyInserts: true });
    return { job, targets: [target, fork], expected };
  },

  async merge(stage) {
    const { job, target, expected } = await importing(stage, true, (target) => [
      '--target-dir',
      target,
      ...MERGE,
    ]);
    return { job, targets: [target], expected };
  },

  async 'Iceberg import'(stage) {
    const { job, after, target } = await importing(stage, false, () => toIceberg(stage), { place: 'table' });
    return { job, targets: [target], expected: (times) => plus(NOTHING, after, times) };
  },

  async 'Iceberg append'(stage) {
    const { job, before, after, target } = await importing(stage, true, () => toIceberg(stage), {
      place: 'table',
    });
    // With this, every commit also expires a snapshot and removes its files.
    await stage.lake.setProperties(target, { 'history.expire.max-snapshot-age-ms': '0' });
    return { job, targets: [target], expected: (times) => plus(before, after, times) };
  },

  async 'Iceberg merge with a fork'(stage) {
    const forks = [{ name: 'fork', to: { table: { name: 'fork' } } }];
    const flags = () => [...toIceberg(stage), ...MERGE, '--partition-by', 'part'];
    const { job, target, expected } = await importing(stage, true, flags, { place: 'table', forks });
    return { job, targets: [target, target.replace(/copy$/, 'fork')], expected };
  },

  async 'Iceberg merge beside a directory'(stage) {
    const directory = `${stage.lake.root}/fork`;
    const forks = [{ name: 'fork', to: { directory } }];
    const { job, target, expected } = await importing(stage, true, () => [...toIceberg(stage), ...MERGE], {
      place: 'table',
      forks,
    });
    return { job, targets: [target, directory], expected };
  },

  async export(stage) {
    const { before, incoming, ...scenario } = await exporting(stage, '', []);
    return { ...scenario, expected: (times) => plus(before, incoming, times) };
  },

  async upsert(stage) {
    const flags = ['--update-key', 'id', '--update-mode', 'allowinsert'];
    const { before, incoming, ...scenario } = await exporting(stage, 'PRIMARY KEY', flags);
    return { ...scenario, expected: (times) => (times ? incoming : before) };
  },

  async replace(stage) {
    const { before, incoming, ...scenario } = await exporting(stage, '', ['--replace']);
    return { ...scenario, expected: (times) => (times ? incoming : before) };
  },

  async 'replace under a foreign key'(stage) {
    const { db } = stage;
    const { incoming, ...scenario } = await exporting(stage, 'PRIMARY KEY', ['--replace']);
    await db.sql(
      'CREATE TABLE child (id int, version int, FOREIGN KEY (id) REFERENCES target (id) ON DELETE CASCADE)',
    );
    const reset = async () => {
      await scenario.reset();
      await db.sql('INSERT INTO target VALUES (-1, 0); INSERT INTO child VALUES (1, 1), (2, 1)');
    };
    await reset();
    const [before, child] = [await sumsOf(db, 'target'), await sumsOf(db, 'child')];
    return { ...scenario, reset, untouched: { child }, expected: (times) => (times ? incoming : before) };
  },

  async 'create table'(stage) {
    const { incoming, ...scenario } = await exporting(stage, '', ['--create-table', '--update-key', 'id']);
    const reset = () => stage.db.sql('DROP TABLE IF EXISTS target');
    await reset();
    return { ...scenario, reset, expected: (times) => (times ? incoming : undefined) };
  },
};

function toIceberg({ lake: { root, database } }) {
  return ['--as-iceberg', '--warehouse-dir', root, '--hive-database', database, '--hive-table', 'copy'];
}

function jobOf({ db, url }, tool, table, flags) {
  const passwordFile = join(scratchDirectory(), 'password');
  writeFileSync(passwordFile, db.connection.password);
  const account = ['--username', db.connection.username, '--password-file', passwordFile];
  return jobFromArguments([tool, '--connect', url, ...account, '--table', table, '-m', '2', ...flags]);
}

const sumsOf = async (db, table) => toSums(await db.sql(`SELECT ${SUMS} FROM ${table}`));

async function createSource(db, rows) {
  await db.sql(`DROP TABLE IF EXISTS source;
    CREATE TABLE source (id int PRIMARY KEY, version int, part int, changed ${db.engine === 'mysql' ? 'datetime' : 'timestamp'});
    INSERT INTO source SELECT n, 1, n % 2, '2024-01-01' FROM ${db.series(rows)}`);
}

/** Fills the source, imports it if `filled`, and changes it. */
async function importing(
  stage,
  filled,
  flagsFor,
  { forks = undefined, onlyInserts = false, place = 'directory' } = {},
) {
  const { db, lake, run } = stage;
  const target = `${lake.root}${place === 'table' ? `/${lake.database}.db` : ''}/copy`;
  const job = { ...jobOf(stage, 'import', 'source', ['--as-parquetfile', ...flagsFor(target)]), forks };
  await createSource(db, 1000);
  const before = await sumsOf(db, 'source');
  if (filled) await run(job);
  if (!onlyInserts)
    await db.sql("UPDATE source SET version = 2, part = 2, changed = '2025-01-01' WHERE part = 0");
  await db.sql(`INSERT INTO source SELECT 1000 + n, 1, 1, '2025-01-01' FROM ${db.series(ROWS)};
    ANALYZE ${db.engine === 'mysql' ? 'TABLE' : ''} source`);
  const after = await sumsOf(db, 'source');
  return { job, target, before, after, expected: (times) => (times ? after : before) };
}

async function exporting(stage, key, flags) {
  const { db, lake, run } = stage;
  const directory = `${lake.root}/copy`;
  await createSource(db, EXPORT_ROWS);
  await run(
    jobOf(stage, 'import', 'source', [
      '--as-parquetfile',
      '--columns',
      'id,version',
      '--target-dir',
      directory,
    ]),
  );
  await db.sql(`DROP TABLE IF EXISTS child, target; CREATE TABLE target (id int ${key}, version int)`);
  const reset = () => db.sql('DELETE FROM target; INSERT INTO target VALUES (1, 0), (2, 0)');
  await reset();
  const job = jobOf(stage, 'export', 'target', ['--export-dir', directory, ...flags]);
  return {
    job,
    table: 'target',
    reset,
    before: await sumsOf(db, 'target'),
    incoming: await sumsOf(db, 'source'),
  };
}
