import { describe, expect, it } from 'vitest';
import { ENGINES, uniqueName, useDatabase } from '../../support/databases.ts';
import { proxyTo } from '../../support/proxy.ts';
import { readOnlyAccount } from './accounts.ts';
import { lakeRows, newTarget, runImport } from './support.ts';

const ROWS = 4000;
const SPLITS = ['--split-by', 'id', '--split-limit', '1000', '--max-rows-per-second', '4000', '--validate'];
const PER_SPLIT = ['--consistency', 'per-split'];

/** Imports `table`, and starts `change` once the first split has been asked for. Gives the rows of each `side`. */
async function importDuring(db, account, table, change, flags) {
  const writer = await db.client();
  let changing;
  const proxy = await proxyTo(db, (chunk, link) => {
    if (link.toServer && /side["`] FROM .* WHERE .*id["`] [<>]/.test(chunk)) changing ??= writer.sql(change);
  });
  const target = newTarget();
  const report = await runImport(
    { flags: account.flags.with(1, proxy.url) },
    table,
    target,
    ...SPLITS,
    ...flags,
  );
  expect(changing).toBeDefined();
  await changing;
  const sides = await lakeRows(target, `DISTINCT side, count(*) OVER (PARTITION BY side)`);
  return { report, sides: sides.map(([side, rows]) => `${side}: ${rows}`).join(', ') };
}

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);
  const reader = readOnlyAccount(db);
  const COLUMNS = '(id int PRIMARY KEY, side varchar(9))';
  const fill = (table, side) => `INSERT INTO ${table} SELECT n, '${side}' FROM ${db.series(ROWS)}`;
  const rename = (from, to) => `ALTER TABLE ${from} RENAME TO ${to}`;
  const CHANGES = {
    'swapped by rename': (t) =>
      engine === 'mysql'
        ? `RENAME TABLE ${t} TO ${t}_old, ${t}_new TO ${t}`
        : `${rename(t, `${t}_old`)}; ${rename(`${t}_new`, t)}`,
    truncated: (t) => `TRUNCATE ${t}`,
    ...(engine === 'postgres'
      ? { 'dropped and created': (t) => `DROP TABLE ${t}; CREATE TABLE ${t} ${COLUMNS}; ${fill(t, 'new')}` }
      : { exchanged: (t) => `ALTER TABLE ${t} EXCHANGE PARTITION p0 WITH TABLE ${t}_new` }),
  };
  // These share no snapshot: the MySQL account may not lock tables.
  const MODES =
    engine === 'postgres'
      ? [['-m', '1', ...PER_SPLIT]]
      : [
          ['-m', '1'],
          ['-m', '2'],
        ];

  describe.each(MODES.map((flags) => [flags]))('%j', (flags) => {
    it.each(Object.keys(CHANGES))('imports one table, whole, when it is %s in mid-run', async (how) => {
      const table = uniqueName('t');
      await db.sql(`CREATE TABLE ${table} ${COLUMNS} ${how === 'exchanged' ? 'PARTITION BY HASH (id) PARTITIONS 1' : ''};
        CREATE TABLE ${table}_new ${COLUMNS}; ${fill(table, 'old')}; ${fill(`${table}_new`, 'new')}`);
      const { sides } = await importDuring(db, reader, table, CHANGES[how](table), flags);
      expect([`old: ${ROWS}`, how === 'truncated' ? '' : `new: ${ROWS}`]).toContain(sides);
    });
  });

  it('keeps to one definition of a view that the filter reads', async () => {
    const table = uniqueName('t');
    await db.sql(
      `CREATE TABLE ${table} ${COLUMNS}; ${fill(table, 'old')}; CREATE VIEW ${table}_v AS SELECT 1 AS step`,
    );
    const change = `CREATE OR REPLACE VIEW ${table}_v AS SELECT 2 AS step`;
    const flags = ['-m', '1', ...PER_SPLIT, '--where', `id % (SELECT step FROM ${table}_v) = 0`];
    const { sides } = await importDuring(db, reader, table, change, flags);
    expect([`old: ${ROWS}`, `old: ${ROWS / 2}`]).toContain(sides);
  });

  it('starts over when a column changes its type between planning and reading', async () => {
    const [table, target, writer] = [uniqueName('t'), newTarget(), await db.client()];
    await db.sql(`CREATE TABLE ${table} ${COLUMNS}; ${fill(table, 'old')}`);
    const alter = `ALTER TABLE ${table} ${engine === 'postgres' ? 'ALTER id TYPE' : 'MODIFY id'} bigint`;
    let [changing, changed] = [undefined, false];
    const proxy = await proxyTo(db, (chunk, link) => {
      if (changed || !link.toServer || !/ISOLATION LEVEL/.test(chunk)) return undefined;
      changing ??= writer.sql(alter).then(() => (changed = true));
      return 'cut';
    });
    await runImport({ flags: reader.flags.with(1, proxy.url) }, table, target, '--split-limit', '1000');
    await changing;
    expect(await lakeRows(target, 'count(*), min(typeof(id))')).toEqual([[`${ROWS}`, 'BIGINT']]);
  });
});

describe('PostgreSQL partitions', () => {
  const db = useDatabase('postgres');
  const fill = (table, side) => `INSERT INTO ${table} SELECT n, '${side}' FROM ${db.series(ROWS)}`;
  const attach = (t) => `ALTER TABLE ${t} ATTACH PARTITION ${t}_b FOR VALUES IN ('b')`;
  const NONE_OR_ALL = [`a: ${ROWS}`, `a: ${ROWS}, b: ${ROWS}`];

  async function partitioned() {
    const t = uniqueName('t');
    await db.sql(`CREATE TABLE ${t} (id int, side text, PRIMARY KEY (id, side)) PARTITION BY LIST (side);
      CREATE TABLE ${t}_a PARTITION OF ${t} FOR VALUES IN ('a'); CREATE TABLE ${t}_b (LIKE ${t} INCLUDING ALL);
      CREATE VIEW ${t}_v AS TABLE ${t}; ${fill(t, 'a')}; ${fill(`${t}_b`, 'b')}; ANALYZE ${t}`);
    return t;
  }

  it.each([
    ['', ['-m', '2']],
    ['', ['-m', '1']],
    ['', ['-m', '2', ...PER_SPLIT]],
    ['_v', ['-m', '2']],
  ])('imports none or all of one that is attached in mid-run (%s %j)', async (suffix, flags) => {
    const t = await partitioned();
    expect(NONE_OR_ALL).toContain((await importDuring(db, db, t + suffix, attach(t), flags)).sides);
  });

  it.each([
    ['', ['-m', '1', ...PER_SPLIT]],
    ['CONCURRENTLY', ['-m', '2']],
    ['CONCURRENTLY', ['-m', '1', ...PER_SPLIT]],
  ])('imports none or all of one that is detached in mid-run (%s %j)', async (how, flags) => {
    const t = await partitioned();
    await db.sql(attach(t));
    const detach = `ALTER TABLE ${t} DETACH PARTITION ${t}_b ${how}`;
    expect(NONE_OR_ALL).toContain((await importDuring(db, db, t, detach, flags)).sides);
  });

  it('imports none or all of a table that comes to inherit in mid-run', async () => {
    const t = uniqueName('t');
    await db.sql(
      `CREATE TABLE ${t} (id int, side text); CREATE TABLE ${t}_b (LIKE ${t}); ${fill(t, 'a')}; ${fill(`${t}_b`, 'b')}`,
    );
    const { sides } = await importDuring(db, db, t, `ALTER TABLE ${t}_b INHERIT ${t}`, ['-m', '2']);
    expect(NONE_OR_ALL).toContain(sides);
  });
});

describe('MySQL with a transaction for each split', () => {
  const db = useDatabase('mysql');

  it('lets a waiting RENAME through after one lock timeout, and starts over', async () => {
    await db.sql(`CREATE TABLE t (id int PRIMARY KEY, side text); CREATE TABLE staged LIKE t;
      INSERT INTO t SELECT n, 'old' FROM ${db.series(ROWS)}; INSERT INTO staged SELECT id, 'new' FROM t`);
    const [writer, target] = [await db.client(), newTarget()];
    let [changing, timeouts] = [undefined, 0];
    const proxy = await proxyTo(db, (chunk) => {
      if (/side` FROM .* WHERE/.test(chunk)) changing ??= writer.sql('RENAME TABLE t TO gone, staged TO t');
      if (chunk.includes('Lock wait timeout')) timeouts++;
    });
    const source = { flags: proxy.flags.with(1, `${proxy.url}&sessionVariables=lock_wait_timeout=1`) };
    await runImport(source, 't', target, ...SPLITS, ...PER_SPLIT, '-m', '2', '--commit-policy', 'successful');
    await changing;
    expect([timeouts, await lakeRows(target, 'min(side), max(side), count(*)')]).toEqual([
      1,
      [['new', 'new', `${ROWS}`]],
    ]);
  });
});

describe('MySQL behind a name that stands for several servers', () => {
  const db = useDatabase('mysql');
  const reader = readOnlyAccount(db);

  it('falls back to one reader', async () => {
    await db.sql(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT n FROM ${db.series(ROWS)}`);
    // No connection finds another's lock, as if each had reached a replica of its own.
    const proxy = await proxyTo(db, (chunk) => {
      const at = chunk.indexOf("IS_USED_LOCK('sluice");
      if (at >= 0) chunk.write("IS_USED_LOCK('others", at);
    });
    const account = { flags: reader.flags.with(1, proxy.url) };
    expect(await runImport(account, 't', newTarget(), '--split-limit', '1000')).toMatchObject({
      rows: ROWS,
      splits: 1,
      consistency: 'snapshot',
      notices: [expect.stringMatching(/several replicas.*One reader was used/)],
    });
  });
});
