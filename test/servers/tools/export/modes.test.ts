import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { ENGINES, uniqueName, useDatabase } from '../../../support/databases.ts';
import {
  countRows,
  createTable,
  directoryOf,
  exportJob,
  ownTables,
  PAD,
  PADDED_COLUMNS,
  runExport,
  runJob,
  twoSplits,
  useAccounts,
} from './support.ts';

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);
  const account = useAccounts(db);
  const postgres = engine === 'postgres';
  const all = (table) => db.sql(`SELECT * FROM ${table} ORDER BY 1`);
  afterEach(async () => expect(await ownTables(db)).toEqual([]));

  test("inserts Sqoop's default text", async () => {
    const table = await createTable(
      db,
      'id int PRIMARY KEY, name text, price decimal(8,2), ok boolean, day date, at time',
    );
    const input = directoryOf({
      a: '1,Åsa 水,3.5,true,2021-06-30,18:00:05\n2,null,null,null,null,null\n',
      b: '3,,-9,N,,\n',
      _SUCCESS: '',
    });
    expect(await runExport(db, input, table)).toMatchObject({ rows: 3, inserted: 3, updated: 0, files: 2 });
    expect(await all(table)).toEqual([
      ['1', 'Åsa 水', '3.50', postgres ? 't' : '1', '2021-06-30', '18:00:05'],
      ['2', null, null, null, null, null],
      ['3', '', '-9.00', postgres ? 'f' : '0', null, null],
    ]);
  });

  test('binds --columns by position, and leaves the rest to their defaults', async () => {
    const table = await createTable(db, "id int, note text, qty int, origin varchar(9) DEFAULT 'lake'");
    const text = { fieldSeparator: ';', quote: "'", escape: '\\', nullString: '-', nullNonString: '-' };
    const directory = directoryOf("7;1;'a;b'\n-;2;it\\'s\n");
    await runExport(db, { directory, text }, { table, columns: ['QTY', 'id', 'note'] });
    expect(await all(table)).toEqual([
      ['1', 'a;b', '7', 'lake'],
      ['2', "it's", null, 'lake'],
    ]);
  });

  const ROUTES = {
    'in one transaction': {},
    'with --validate': { validate: true },
    'with --commit-per-split': { commitPerSplit: true },
  };

  test.each(Object.keys(ROUTES))('inserts and then upserts two splits %s', async (route) => {
    const table = await createTable(db, PADDED_COLUMNS);
    expect(await runExport(db, twoSplits(), table, ROUTES[route])).toMatchObject({
      inserted: 2000,
      splits: ROUTES[route].commitPerSplit ? 2 : 1,
    });
    const moved = twoSplits((id) => `${id + 500},-1,${PAD}`);
    const report = await runExport(
      db,
      moved,
      { table, updateKey: ['id'], updateMode: 'allowinsert' },
      ROUTES[route],
    );
    expect(report).toMatchObject({ rows: 2000, inserted: 500, updated: 1500, unmatched: 0 });
    expect(await db.sql(`SELECT count(*), sum(qty) FROM ${table}`)).toEqual([
      ['2500', String(125_250 - 2000)],
    ]);
  });

  test('updates more rows than one statement takes', async () => {
    const table = await createTable(db, 'id int PRIMARY KEY, n int');
    await db.sql(`INSERT INTO ${table} SELECT n, 0 FROM ${db.series(100_002)}`);
    const input = directoryOf(Array.from({ length: 100_002 }, (_, row) => `${row + 1},1\n`).join(''));
    await runExport(db, input, { table, updateKey: ['id'] }, { mappers: 1 });
    expect(await db.sql(`SELECT sum(n) FROM ${table}`)).toEqual([['100002']]);
  });

  const ACCOUNTS = {
    'may create tables': async () => ({}),
    'may create temporary tables only': async (table) => ({
      username: await account(table, 'SELECT, INSERT, UPDATE', { temporary: true }),
    }),
    'may create nothing': async (table) => ({ username: await account(table, 'SELECT, INSERT, UPDATE') }),
  };

  describe.each(Object.keys(ACCOUNTS))('an account that %s', (kind) => {
    const stock = async () => {
      const table = await createTable(
        db,
        'shop varchar(9), item bigint, a varchar(3), b int CHECK (b < 100)',
      );
      await db.sql(
        `INSERT INTO ${table} VALUES ('x', 9007199254740992, 'old', 1), ('y', 1, 'old', 2), ('y', 1, 'old', 3)`,
      );
      return { table, updateKey: ['shop', 'item'], ...(await ACCOUNTS[kind](table)) };
    };
    const state = (table) => db.sql(`SELECT * FROM ${table} WHERE shop IS NOT NULL ORDER BY shop, item, b`);

    test('updates by a key with no index, in any column order, and counts what matched nothing', async () => {
      const to = { ...(await stock()), columns: ['b', 'item', 'a', 'shop'] };
      const input = directoryOf('7,1,new,y\n8,9007199254740993,no,x\n9,1,no,null\n9,1,no,null\n');
      expect(await runExport(db, input, to)).toMatchObject({
        rows: 1,
        updated: 1,
        unmatched: 3,
        inserted: 0,
      });
      expect(await state(to.table)).toEqual([
        ['x', '9007199254740992', 'old', '1'],
        ['y', '1', 'new', '7'],
        ['y', '1', 'new', '7'],
      ]);
      expect(await runExport(db, input, { ...to, updateMode: 'allowinsert' })).toMatchObject({
        updated: 1,
        inserted: 3,
      });
      expect(await countRows(db, to.table)).toBe(6);
    });

    test.each([
      [
        'a repeated key',
        'y,1,new,7\nz,1,new,7\ny,1,new,8\n',
        /part-m-00000, line 3, column "shop" = "y", column "item" = "1": an earlier row/,
      ],
      ['a repeated new key', 'z,1,new,7\nz,1,new,8\n', /line 2, .*same update key/],
      ['a broken check', 'z,1,new,7\ny,1,new,100\nw,1,new,7\n', /line 2, .*column "b" = "100".*refused/],
    ])('changes nothing for %s', async (_, text, message) => {
      const to = { ...(await stock()), updateMode: 'allowinsert' };
      const before = await state(to.table);
      await expect(runExport(db, directoryOf(text), to)).rejects.toThrow(message);
      expect(await state(to.table)).toEqual(before);
    });

    if (!postgres) {
      test('takes keys that the collation holds equal for repeats', async () => {
        await expect(runExport(db, directoryOf('y,1,new,7\nY,1,new,8\n'), await stock())).rejects.toThrow(
          /line 2, .*same update key/,
        );
      });
    }
  });

  test('refuses a key that is repeated in another split, even with --commit-per-split', async () => {
    const table = await createTable(db, PADDED_COLUMNS);
    const input = twoSplits((id) => `${id === 1700 ? 3 : id},1,${PAD}`);
    const to = { table, updateKey: ['id'], updateMode: 'allowinsert' };
    await expect(runExport(db, input, to, { commitPerSplit: true })).rejects.toThrow(
      /\/b, line 700, column "id" = "3"/,
    );
    expect(await countRows(db, table)).toBe(0);
  });

  test('uses one transaction for an account that may only insert', async () => {
    const table = await createTable(db, PADDED_COLUMNS);
    const to = { table, username: await account(table, 'INSERT') };
    await expect(
      runExport(
        db,
        twoSplits((id) => `${Math.min(id, 1999)},1,${PAD}`),
        to,
      ),
    ).rejects.toThrow(/\/b, line 1000, column "id" = "1999"/);
    expect(await countRows(db, table)).toBe(0);
    expect(await runExport(db, twoSplits(), to)).toMatchObject({ inserted: 2000, splits: 1 });
  });

  test("goes through the user's staging table, which must be empty", async () => {
    const table = await createTable(db, PADDED_COLUMNS);
    const stagingTable = await createTable(db, 'pad text, qty bigint, id int');
    await db.sql(`INSERT INTO ${stagingTable} VALUES ('stale', 0, 0)`);
    await expect(runExport(db, twoSplits(), { table, stagingTable })).rejects.toThrow(
      /not empty.*--clear-staging-table/,
    );
    const to = { table, stagingTable, clearStagingTable: true };
    expect(await runExport(db, twoSplits(), to)).toMatchObject({ inserted: 2000 });
    expect([await countRows(db, table), await countRows(db, stagingTable)]).toEqual([2000, 0]);
    await expect(
      runExport(
        db,
        twoSplits((id) => `${id + 1999},1,${PAD}`),
        to,
      ),
    ).rejects.toThrow(/\/a, line 1, column "id" = "2000"/);
    expect(await countRows(db, table)).toBe(2000);
  });

  test.each(postgres ? ['PROCEDURE', 'FUNCTION'] : ['PROCEDURE'])(
    'calls a %s for each row, all or nothing',
    async (kind) => {
      const table = await createTable(db, 'id int PRIMARY KEY, name text');
      const call = uniqueName('p');
      const body = `INSERT INTO ${table} VALUES (n * 2, label)`;
      const returns = kind === 'FUNCTION' ? 'RETURNS void' : '';
      await db.sql(
        `CREATE ${kind} ${call}(n int, label varchar(20)) ${postgres ? `${returns} LANGUAGE sql AS '${body}'` : body}`,
      );
      await expect(runExport(db, directoryOf('1,a\n2,b\n1,c\n'), { call })).rejects.toThrow(
        /line 3, column "n" = "1"/,
      );
      expect(await runExport(db, directoryOf("1,o'\\x\n2,null\n"), { call })).toMatchObject({ rows: 2 });
      expect(await all(table)).toEqual([
        ['2', "o'\\x"],
        ['4', null],
      ]);
    },
  );

  test.each([
    ['one split', () => directoryOf('0,4,0\n5,1,0\n')],
    ['two splits', () => twoSplits((id) => `${id - 1},4,${'0'.repeat(600)}`)],
  ])(
    'keeps identity values, a 0 too, and leaves generated columns to the server, in %s',
    async (_, input) => {
      const identity = postgres ? 'GENERATED ALWAYS AS IDENTITY' : 'AUTO_INCREMENT';
      const table = await createTable(
        db,
        `id int ${identity} PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED`,
      );
      expect((await runExport(db, input(), table)).notices).toEqual([
        expect.stringContaining('computes column "twice"'),
      ]);
      expect((await all(table))[0]).toEqual(['0', '4', '8']);
    },
  );

  test('fires triggers once for each row, and inserts through a view', async () => {
    const table = await createTable(db, PADDED_COLUMNS);
    const audit = await createTable(db, 'id int');
    const body = `INSERT INTO ${audit} VALUES (NEW.id)`;
    if (postgres)
      await db.sql(
        `CREATE FUNCTION ${audit}_f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN ${body}; RETURN NEW; END'`,
      );
    await db.sql(
      `CREATE TRIGGER ${audit}_t AFTER INSERT ON ${table} FOR EACH ROW ${postgres ? `EXECUTE FUNCTION ${audit}_f()` : body}`,
    );
    await db.sql(`CREATE VIEW ${table}_v AS SELECT id, qty FROM ${table}`);
    await runExport(db, twoSplits(), table);
    await runExport(db, directoryOf('5000,1\n'), `${table}_v`);
    expect(await db.sql(`SELECT count(*), count(DISTINCT id) FROM ${audit}`)).toEqual([['2001', '2001']]);
  });

  test('--validate rolls back an update that leaves rows unmatched', async () => {
    const table = await createTable(db, 'id int PRIMARY KEY, n int');
    await db.sql(`INSERT INTO ${table} VALUES (1, 1)`);
    const run = runExport(db, directoryOf('1,5\n2,5\n'), { table, updateKey: ['id'] }, { validate: true });
    await expect(run).rejects.toMatchObject({ code: 'CHECK_FAILED' });
    expect(await all(table)).toEqual([['1', '1']]);
  });

  test('quarantines unparsable lines up to the limit, counted over all splits', async () => {
    const table = await createTable(db, PADDED_COLUMNS);
    const input = twoSplits((id) => (id === 5 ? '5,five,x' : id === 1500 ? '1500' : `${id},1,${PAD}`));
    await expect(runExport(db, input, table, { maxRejected: 1 })).rejects.toThrow(/--max-rejected 1/);
    expect([await countRows(db, table), readdirSync(input)]).toEqual([0, ['a', 'b']]);
    const report = await runExport(db, input, table, { maxRejected: 2 });
    expect(report).toMatchObject({ rows: 1998, quarantined: 2, rowsRead: 2000 });
    const quarantine = join(input, '_sluice/quarantine', report.run);
    expect(
      readdirSync(quarantine)
        .flatMap((name) => readFileSync(join(quarantine, name), 'utf8').trim().split('\n'))
        .map((line) => JSON.parse(line)),
    ).toEqual([
      { text: '5,five,x', reason: expect.stringMatching(/line 5.*"qty".*"five"/) },
      { text: '1500', reason: expect.stringContaining('line 500') },
    ]);
  });

  if (postgres) {
    test('lets a row refer to a row of a later split', async () => {
      const table = await createTable(db, PADDED_COLUMNS);
      await db.sql(`ALTER TABLE ${table} ADD FOREIGN KEY (qty) REFERENCES ${table}`);
      expect(
        await runJob(
          exportJob(
            db,
            twoSplits((id) => `${id},2000,${PAD}`),
            table,
          ),
          { taskMs: 60_000 },
        ),
      ).toMatchObject({ inserted: 2000 });
    });
  } else {
    test('applies many staged splits in order, and fires a trigger once for each row', async () => {
      const table = await createTable(db, PADDED_COLUMNS);
      const audit = await createTable(db, 'place int AUTO_INCREMENT PRIMARY KEY, id int');
      await db.sql(
        `CREATE TRIGGER ${table}_t BEFORE INSERT ON ${table} FOR EACH ROW INSERT INTO ${audit} (id) VALUES (NEW.id)`,
      );
      const input = directoryOf(
        Array.from({ length: 21_000 }, (_, index) => `${index + 1},1,${PAD}\n`).join(''),
      );
      // Inserts are staged only under a time limit.
      const report = await runJob(exportJob(db, input, table, { mappers: 3 }), { taskMs: 60_000 });
      expect(report).toMatchObject({ splits: 3, inserted: 21_000 });
      expect(await db.sql(`SELECT count(*), sum(place = id) FROM ${audit}`)).toEqual([['21000', '21000']]);
    });

    test('writes to a table that cannot roll back only with --commit-per-split', async () => {
      const table = await createTable(db, PADDED_COLUMNS, 'ENGINE = MyISAM');
      await expect(runExport(db, twoSplits(), table)).rejects.toThrow(/cannot roll back.*--commit-per-split/);
      expect(await runExport(db, twoSplits(), table, { commitPerSplit: true })).toMatchObject({
        inserted: 2000,
      });
      await expect(runExport(db, twoSplits(), table, { commitPerSplit: true })).rejects.toMatchObject({
        code: 'OUTCOME_UNKNOWN',
      });
    });
  }
});
