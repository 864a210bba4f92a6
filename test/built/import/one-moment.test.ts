import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, it } from 'vitest';
import { sluice } from '../../support/command.ts';
import { ENGINES, useDatabase } from '../../support/databases.ts';
import { proxyTo } from '../../support/proxy.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { lakeIds, lakeRows } from './support.ts';

const TABLES = ['children', 'others', 'parents'];

async function importAll(source, ...more) {
  const warehouse = scratchDirectory();
  const args = [
    'import-all-tables',
    ...source.flags,
    '--warehouse-dir',
    warehouse,
    '--as-parquetfile',
    '--json',
    ...more,
  ];
  const { status, stdout, stderr } = await sluice(args);
  expect(stdout, stderr).not.toBe('');
  const ids = {};
  for (const name of TABLES)
    if (readdirSync(warehouse).includes(name))
      ids[name] = await lakeIds(join(warehouse, name)).catch(() => undefined);
  return { status, report: JSON.parse(stdout), ids, warehouse };
}

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);
  const isPostgres = engine === 'postgres';
  const together = isPostgres ? [] : ['--consistency', 'snapshot'];
  let next;
  const addFamily = (_last, id = next++) =>
    db.sql(`BEGIN; ${TABLES.map((name) => `INSERT INTO ${name} (id) VALUES (${id});`).join(' ')} COMMIT`);
  const isRead = (chunk, { toServer }, table = '') =>
    toServer &&
    new RegExp(`${isPostgres ? '^P.{5}' : '\\x16'}SELECT .*${table}`, 's').test(chunk.toString('latin1'));

  /** Every table's rows change before each read, and `action` may stand in the way of one. */
  function underWriter(action = (_chunk, _link) => undefined) {
    let writing = Promise.resolve();
    return proxyTo(
      db,
      (chunk, link) =>
        action(chunk, link) ?? (isRead(chunk, link) ? (writing = writing.then(addFamily)) : undefined),
    );
  }

  function once(table, verdict) {
    let isDone = false;
    return (chunk, link) =>
      !isDone && isRead(chunk, link, table) ? ((isDone = true), verdict()) : undefined;
  }

  beforeEach(async () => {
    next = 301;
    for (const name of TABLES)
      await db.sql(`DROP TABLE IF EXISTS ${name}; CREATE TABLE ${name} (id int PRIMARY KEY, amount numeric);
        INSERT INTO ${name} (id) SELECT n FROM ${db.series(300)}`);
  });

  it.each([1, 3])('has as many parents as children under a writer (-m %i)', async (mappers) => {
    // Large enough to be cut into splits.
    await db.sql(`ALTER TABLE children ADD pad text;
      INSERT INTO children SELECT -n, 1, repeat('x', 1000) FROM ${db.series(mappers > 1 ? 30_000 : 1)};
      ANALYZE ${isPostgres ? '' : 'TABLE '}children`);
    const { status, report, ids } = await importAll(
      await underWriter(),
      ...together,
      '-m',
      `${mappers}`,
      '--validate',
    );
    expect([status, report.consistency, report.tables[0].report.splits]).toEqual([
      0,
      'snapshot',
      isPostgres ? mappers : 1,
    ]);
    expect(next).toBeGreaterThan(303);
    expect([ids.children.filter((id) => id > 0), ids.others]).toEqual([ids.parents, ids.parents]);
  });

  it('starts all tables over when the one that must share their snapshot loses it', async () => {
    const lose = isPostgres ? () => db.sql('VACUUM FULL parents').then(() => undefined) : () => 'cut';
    const { status, report, ids } = await importAll(
      await underWriter(once('others', lose)),
      '--consistency',
      'snapshot',
      '-m',
      '1',
    );
    expect([status, report.consistency]).toEqual([0, 'snapshot']);
    expect(ids.parents.length).toBeGreaterThan(300);
    expect([ids.children, ids.others]).toEqual([ids.parents, ids.parents]);
  });

  if (isPostgres) {
    it('reads a table again on the same snapshot when a number must become text', async () => {
      await db.sql("UPDATE children SET amount = 'NaN' WHERE id = 1");
      const { report, ids, warehouse } = await importAll(await underWriter());
      expect([report.consistency, ids.children]).toEqual(['snapshot', ids.parents]);
      expect(await lakeRows(join(warehouse, 'children'), 'max(amount)')).toEqual([['NaN']]);
    });

    it('keeps the snapshot when a reader loses its connection', async () => {
      const { report, ids } = await importAll(await underWriter(once('others', () => 'cut')), '-m', '1');
      expect([report.consistency, ids.others]).toEqual(['snapshot', ids.parents]);
    });

    it('does not take a table that was reloaded for empty, and says that it stands at another moment', async () => {
      const reload = () => db.sql('BEGIN; TRUNCATE parents; INSERT INTO parents VALUES (7); COMMIT');
      const { status, report, ids } = await importAll(await proxyTo(db, once('children', reload)), '-m', '1');
      expect(report.tables[2].report.notices[0]).toMatch(/read again, on a later snapshot/);
      expect([status, report.consistency, ids.parents, ids.children.length]).toEqual([
        0,
        'per-table',
        [7],
        300,
      ]);
    });

    it('fails a table that is dropped meanwhile, and publishes the others', async () => {
      const { status, report, ids } = await importAll(
        await proxyTo(
          db,
          once('children', () => db.sql('DROP TABLE parents')),
        ),
        '-m',
        '1',
      );
      expect([status, report.status, report.consistency, ids.others.length]).toEqual([
        1,
        'partial',
        'snapshot',
        300,
      ]);
      expect(report.tables[2]).toMatchObject({ name: 'parents', failure: { code: 'NOT_FOUND' } });
    });

    it('holds the snapshot on one connection besides the mappers', async () => {
      const proxy = await proxyTo(db);
      await importAll(proxy, '-m', '2');
      expect(proxy.counts.most).toBe(3);
    });
  } else {
    it('says that each table stands at its own moment, unless one is asked for', async () => {
      expect((await importAll(db)).report.consistency).toBe('per-table');
    });

    it('refuses a table without transactions where all must share a snapshot', async () => {
      await db.sql('ALTER TABLE others ENGINE = MyISAM');
      const { status, report } = await importAll(db, ...together);
      expect([status, report.tables[1].failure.code]).toEqual([1, 'SNAPSHOT_UNAVAILABLE']);
      expect((await importAll(db, ...together, '--exclude-tables', 'others')).status).toBe(0);
    });
  }
});
