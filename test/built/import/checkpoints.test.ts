// An incremental job as it is run for months: by hand, with other flags, after changes to its source and its files.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { sluice, sluiceReport } from '../../support/command.ts';
import { ENGINES, uniqueName, useDatabase } from '../../support/databases.ts';
import { duck } from '../../support/duckdb.ts';
import { filesUnder, scratchDirectory } from '../../support/scratch.ts';
import { readOnlyAccount } from './accounts.ts';
import { contents, dataFiles, lakeIds, lakeRows, refusal } from './support.ts';

const APPEND = ['--incremental', 'append', '--check-column', 'id'];
const MERGE = ['--incremental', 'lastmodified', '--check-column', 'changed', '--merge-key', 'id'];
const VERSIONS = ['--incremental', 'lastmodified', '--check-column', 'changed', '--append'];
const upTo = (count) => Array.from({ length: count }, (_, at) => at + 1);

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);
  const reader = readOnlyAccount(db);
  const stamp = engine === 'postgres' ? 'timestamp' : 'datetime(6)';
  const hoursAgo = (hours) =>
    `'${new Date(Date.now() - hours * 3600_000).toISOString().slice(0, 23).replace('T', ' ')}'`;

  /** A table of `rows` customers, changed an hour apart long ago, and ways to import it. */
  async function shop(rows = 10, key = 'PRIMARY KEY') {
    const [table, cwd] = [uniqueName('t'), scratchDirectory()];
    const target = join(cwd, 'out');
    const options = { cwd, env: { SLUICE_HOME: join(cwd, 'home') } };
    writeFileSync(join(cwd, 'password'), 'pw');
    const sql = (text) => db.sql(text.replaceAll('$', table));
    const row = (id, changed) => `(${id}, '${id % 2 ? 'eu' : 'us'}', 'c${id}@example.com', ${changed})`;
    const add = (ids, changed = hoursAgo(0)) =>
      sql(`INSERT INTO $ (id, region, email, changed) VALUES ${ids.map((id) => row(id, changed))}`);
    await sql(`CREATE TABLE $ (id int ${key}, region varchar(9), email varchar(40), changed ${stamp} NULL)`);
    for (const id of upTo(rows)) await add([id], hoursAgo(9000 - id * 24));
    const login = [...reader.flags.slice(0, 4), '--password-file', 'password'];
    const command = (...flags) => [
      'import',
      ...login,
      '--table',
      table,
      '--as-parquetfile',
      ...(flags.some((flag) => /^--(target|warehouse)-dir/.test(flag)) ? [] : ['--target-dir', target]),
      ...flags,
    ];
    const exec = (...flags) => ['job', '--exec', 'j', '--', ...flags];
    return {
      table,
      cwd,
      target,
      options,
      sql,
      add,
      command,
      exec,
      run: (args) => sluiceReport(args, options),
      async save(flags, action = '--create') {
        const { status, stderr } = await sluice(['job', action, 'j', '--', ...command(...flags)], options);
        expect(status, stderr).toBe(0);
      },
      /** Gives the message of a run that must change nothing. */
      async refused(args) {
        const before = contents(target);
        const message = await refusal(args, options);
        expect(contents(target)).toEqual(before);
        return message;
      },
      stages(stages) {
        writeFileSync(join(cwd, 'stages.json'), JSON.stringify(stages));
        return ['--stages', 'stages.json'];
      },
      expectSource: async (columns = 'id, email', place = target) =>
        expect(await lakeRows(place, columns, columns)).toEqual(
          await sql(`SELECT ${columns} FROM $ ORDER BY ${columns}`),
        ),
    };
  }

  describe('after a plain import', () => {
    it.each([
      ['ids', 'PRIMARY KEY', APPEND],
      ['no key', '', APPEND],
      ['times', 'PRIMARY KEY', VERSIONS],
    ])('goes on after the rows that are there (%s)', async (_, key, flags) => {
      const { run, command, add, expectSource } = await shop(10, key);
      await add([11], 'NULL');
      await add([12], hoursAgo(-30));
      await run(command());
      await add([14]);
      await add([15], 'NULL');
      expect(await run(command(...flags))).toMatchObject({
        rows: 2,
        load: 'increment',
        reason: expect.stringContaining('earlier import'),
      });
      await add([13]);
      expect(await run(command(...flags))).toMatchObject({ rows: 1, heldBack: 0 });
      await expectSource();
    });

    it('does not double what was reloaded or appended by hand', async () => {
      const { run, command, add, save, exec, expectSource } = await shop();
      await save([...APPEND, '--last-value', '0']);
      await run(exec());
      await add([11, 12]);
      await run(command('--delete-target-dir'));
      await add([13]);
      expect(await run(exec())).toMatchObject({ rows: 1, fromValue: '12', lastValue: '13' });
      await add([14, 15, 16]);
      await run(command('--append', '--where', 'id = 15'));
      expect(await run(exec())).toMatchObject({ rows: 2 });
      await expectSource();
    });
  });

  it.each([
    [APPEND, []],
    [APPEND, ['--last-value', '0']],
    [VERSIONS, []],
  ])('names the value to give once its log is lost (%j %j)', async (flags, start) => {
    const { run, command, add, target, refused, options, expectSource } = await shop();
    await add([11], 'NULL');
    await run(command(...flags, ...start));
    rmSync(join(target, '_sluice'), { recursive: true });
    await add([12]);
    await add([13], 'NULL');
    const [, value] = /give --last-value ('.*?'|\d+)/.exec(await refused(command(...flags, ...start)));
    expect(await run(command(...flags, '--last-value', value))).toMatchObject({ rows: 2 });
    // Going back is refused, or else finds every row in the files.
    await sluice(command(...flags, '--last-value', '0'), options);
    await expectSource();
  });

  describe('with overrides', () => {
    it("merges another filter's rows, and leaves the checkpoint alone", async () => {
      const { run, add, save, exec, expectSource } = await shop();
      await save(MERGE);
      await run(exec());
      await add([11, 12]);
      expect(await run(exec('--where', "region = 'eu'"))).toMatchObject({ added: 1, replaced: 5 });
      await run(exec());
      await expectSource();
      expect(await run(exec('--reload'))).toMatchObject({ rows: 12 });
    });

    it('refuses to append other rows or fewer columns, and starts another table from its beginning', async () => {
      const { run, add, save, exec, refused, cwd, expectSource } = await shop();
      await save([...APPEND, '--last-value', '0']);
      await run(exec());
      await add([11, 12]);
      expect(await refused(exec('--where', "region = 'eu'"))).toContain('a target of its own');
      expect(await refused(exec('--where', "region = 'eu'", '--last-value', '10'))).toContain(
        'a target of its own',
      );
      expect(await refused(exec('--columns', 'id'))).toContain('leave out the column "region"');
      const other = await shop(12);
      expect(await run(exec('--table', other.table, '--target-dir', 'new'))).toMatchObject({
        rows: 12,
        load: 'full',
      });
      await other.expectSource('id', join(cwd, 'new'));
      expect(await run(exec())).toMatchObject({ rows: 2 });
      await expectSource();
    });
  });

  it.each([
    [APPEND, ['--reload']],
    [APPEND, ['--last-value', '0']],
    [MERGE, ['--reload']],
  ])('refuses a job whose filter was dropped (%j), until %j', async (flags, wayOut) => {
    const { run, save, exec, refused, expectSource } = await shop();
    await save([...flags, '--where', "region = 'eu'"]);
    await run(exec());
    await save(flags, '--update');
    expect(await refused(exec())).toMatch(
      /--reload.*Rows that the source no longer has will go.*--last-value/,
    );
    await run(exec(...wayOut));
    expect(await run(exec())).toMatchObject({ rows: 0 });
    await expectSource();
  });

  it('shares the ids of jobs with different filters, and reloads one of them', async () => {
    const { run, command, add, sql, expectSource } = await shop();
    const region = (name, ...more) => run(command(...APPEND, '--where', `region = '${name}'`, ...more));
    await region('eu');
    await region('us', '--last-value', '0');
    await sql("UPDATE $ SET region = 'us' WHERE id = 1");
    await add([11, 12]);
    expect(await region('us')).toMatchObject({ rows: 1 });
    await sql('DELETE FROM $ WHERE id = 2');
    expect(await region('us', '--reload')).toMatchObject({ rows: 5 });
    await region('eu');
    await expectSource();
  });

  it('refuses to reload a merged dataset that another job fills too', async () => {
    const { run, command, refused } = await shop();
    await run(command(...MERGE, '--where', "region = 'eu'"));
    await run(command(...MERGE, '--where', "region = 'us'", '--last-value', '0'));
    expect(await refused(command(...MERGE, '--where', "region = 'us'", '--reload'))).toContain(
      'Other jobs fill',
    );
    expect(await run(command(...MERGE, '--reload'))).toMatchObject({ rows: 10 });
  });

  it.each([
    ['a merge', MERGE, 'out'],
    ['a catalog table', [...APPEND, '--hive-import', '--hive-table', 't', '--warehouse-dir', 'w'], 'w/t'],
  ])('loads everything again where %s was removed or emptied', async (_, flags, place) => {
    const { run, add, save, exec, cwd, expectSource } = await shop();
    const target = join(cwd, place);
    await save(flags);
    await run(exec());
    rmSync(target, { recursive: true });
    await add([11]);
    expect(await run(exec())).toMatchObject({
      rows: 11,
      load: 'full',
      reason: expect.stringContaining('no longer'),
    });
    for (const name of dataFiles(target)) rmSync(join(target, name));
    expect(await run(exec())).toMatchObject({ rows: 11, load: 'full' });
    await expectSource('id', target);
  });

  it.each([
    ['ids', 'PRIMARY KEY', APPEND],
    ['no key', '', APPEND],
    ['times', 'PRIMARY KEY', VERSIONS],
  ])(
    'brings back the rows of a removed file, unless unknown files have appeared (%s)',
    async (_, key, flags) => {
      const { run, command, add, target, refused, expectSource } = await shop(10, key);
      const partitioned = [...flags, '--partition-by', 'region'];
      await add([13]);
      const { lastValue } = await run(command(...partitioned));
      const old = filesUnder(target);
      await add([11, 14, 15, 16]);
      await run(command(...partitioned));
      const newest = filesUnder(join(target, 'region=eu')).find((path) => !old.includes(path));
      const compacted = join(target, 'region=eu/compacted.parquet');
      copyFileSync(newest, compacted);
      rmSync(newest);
      expect(await refused(command(...partitioned, '--last-value', lastValue))).toContain('compaction');
      rmSync(compacted);
      expect(await run(command(...partitioned))).toMatchObject({ rows: 0 });
      expect(await run(command(...partitioned, '--last-value', lastValue))).toMatchObject({ rows: 2 });
      expect(await run(command(...partitioned, '--last-value', lastValue))).toMatchObject({ rows: 0 });
      expect(
        await duck(`SELECT count(*)::int, count(DISTINCT id)::int FROM '${target}/*/part-*.parquet'`),
      ).toEqual([[15, 15]]);
      await run(command(...partitioned, '--reload'));
      await expectSource('id');
    },
  );

  it.each([
    ['PRIMARY KEY', MERGE],
    ['PRIMARY KEY', VERSIONS],
    ['', VERSIONS],
    ['', ['--incremental', 'append', '--check-column', 'changed']],
  ])('imports rows with no check value once (%s %j)', async (key, flags) => {
    const { run, command, add, expectSource } = await shop(3, key);
    await add([4], 'NULL');
    await run(command(...flags));
    await add([9, 5], 'NULL');
    expect(await run(command(...flags))).toMatchObject({ rows: 2 });
    await add([7], engine === 'mysql' ? "'0000-00-00'" : 'NULL');
    expect(await run(command(...flags))).toMatchObject({ rows: 1 });
    expect(await run(command(...flags))).toMatchObject({ rows: 0 });
    await expectSource();
  });

  it.each([
    ['PRIMARY KEY', 999_999],
    ['', 999_999],
    ['PRIMARY KEY', '9000000000000000001'],
  ])('fills gaps however old they are (%s, up to %s)', async (key, outlier) => {
    const { run, command, add, sql, expectSource } = await shop(10, key);
    const flags = command(...APPEND, '--incremental-overlap', '0');
    await sql(`ALTER TABLE $ ${engine === 'postgres' ? 'ALTER id TYPE' : 'MODIFY id'} bigint`);
    await sql(`INSERT INTO $ (id) VALUES (${outlier})`);
    await add(upTo(600).map((n) => 1000 + n * 500));
    await run(flags);
    await run(flags);
    for (const ids of [
      [11, 1501],
      [12, 200_001, 0],
    ]) {
      await add(ids);
      expect(await run(flags)).toMatchObject({ rows: ids.length, lastValue: String(outlier) });
    }
    await expectSource('id');
  });

  describe('when ids start again', () => {
    const refill = (sql, count) =>
      sql(`INSERT INTO $ (id, region, email) SELECT n, 'eu', CONCAT('new', n) FROM ${db.series(count)}`);

    it.each([
      ['TRUNCATE TABLE $', 3],
      ['TRUNCATE TABLE $', 30],
      ['DELETE FROM $', 30],
    ])('refuses after %s and %i new rows', async (statement, count) => {
      const { run, command, sql, refused, expectSource } = await shop();
      await run(command(...APPEND));
      await sql(statement);
      await refill(sql, count);
      expect(await refused(command(...APPEND, '--last-value', '10'))).toMatch(/started again.*--reload/);
      expect(await run(command(...APPEND, '--reload'))).toMatchObject({ rows: count, load: 'full' });
      await expectSource();
    });

    it.each([
      ['the first row is as it was', 'DELETE FROM $ WHERE id > 1', 2],
      ['only the newest ids are given out again', 'DELETE FROM $ WHERE id > 6', 7],
    ])('refuses where %s', async (_, statement, first) => {
      const { run, command, sql, refused } = await shop();
      await run(command(...APPEND));
      await sql(
        `${statement}; INSERT INTO $ (id, email) SELECT n, CONCAT('new', n) FROM ${db.series(15)} WHERE n >= ${first}`,
      );
      expect(await refused(command(...APPEND))).toContain('started again');
    });

    it('goes on after deletes and updates, but not when a deleted id is given out again', async () => {
      const { run, command, sql, add, refused, target } = await shop(20);
      await run(command(...APPEND));
      await sql("DELETE FROM $ WHERE id > 15 OR id < 10; UPDATE $ SET region = 'all'");
      expect(await run(command(...APPEND))).toMatchObject({ rows: 0, lastValue: '20' });
      await add([16, 21]);
      expect(await refused(command(...APPEND))).toMatch(/16 names another row.*--trust-checkpoint/);
      expect(await run(command(...APPEND, '--trust-checkpoint'))).toMatchObject({ rows: 1 });
      expect(await run(command(...APPEND))).toMatchObject({ rows: 0 });
      expect(await lakeIds(target)).toEqual(upTo(21));
    });
  });

  it('finds a late commit from the next directory, though the last one is gone', async () => {
    const { run, add, save, exec, cwd, table } = await shop(3);
    await save([...APPEND, '--target-dir', 'landing/${time}']);
    const slow = await db.client();
    await slow.sql(`BEGIN; INSERT INTO ${table} (id) VALUES (4)`);
    await add([5]);
    const first = await run(exec());
    expect(first.location).toMatch(/landing\/\d{4}-\d\d-\d\d /);
    rmSync(first.location, { recursive: true });
    await slow.sql('COMMIT');
    await add([6]);
    expect(await run(exec('--target-dir', 'second'))).toMatchObject({
      reason: expect.stringContaining('latest run'),
    });
    await add([7]);
    await run(exec('--target-dir', 'third'));
    expect(await run(exec('--target-dir', 'second'))).toMatchObject({ rows: 0 });
    expect([await lakeIds(join(cwd, 'second')), await lakeIds(join(cwd, 'third'))]).toEqual([[4, 6], [7]]);
  });

  it('imports rows kept in any zone at once, and counts those of the future', async () => {
    const { run, command, add, target } = await shop(1);
    await add([2], hoursAgo(-9));
    await add([3], hoursAgo(-20));
    const first = await run(command(...VERSIONS));
    expect(first).toMatchObject({ rows: 2, heldBack: 1 });
    await add([4], hoursAgo(-9));
    await add([5], hoursAgo(8));
    expect(await run(command(...VERSIONS, '--last-value', first.lastValue))).toMatchObject({ rows: 2 });
    expect(await lakeIds(target)).toEqual([1, 2, 4, 5]);
  });

  it.each([
    ['RENAME COLUMN email TO mail', 'mail', 'full'],
    ['ADD tier int DEFAULT 7', 'tier', 'full'],
    ['ADD tier int', 'tier', 'increment'],
  ])('merges every row again where a new column has values (%s)', async (change, column, load) => {
    const { run, command, sql, target } = await shop();
    await run(command(...MERGE));
    await sql(
      `DELETE FROM $ WHERE id = 1; ALTER TABLE $ ${change}; UPDATE $ SET changed = ${hoursAgo(0)} WHERE id = 2`,
    );
    const report = await run(command(...MERGE));
    expect(report).toMatchObject({ load, added: 0, replaced: load === 'full' ? 9 : 1 });
    if (load === 'full') expect(report.reason).toContain(`"${column}" is new`);
    expect(await lakeRows(target, `id, ${column}`)).toEqual([
      ['1', null],
      ...(await sql(`SELECT id, ${column} FROM $ ORDER BY id`)),
    ]);
    expect(await run(command(...MERGE))).toMatchObject({ rows: 0 });
  });

  it('reloads after a change that old files cannot follow, but never as part of a job', async () => {
    const { run, save, exec, sql, refused, command, expectSource } = await shop();
    await sql('ALTER TABLE $ ADD price decimal(10,2) DEFAULT 1.5');
    await save(MERGE);
    await run(exec());
    await sql(`ALTER TABLE $ ${engine === 'postgres' ? 'ALTER price TYPE' : 'MODIFY price'} decimal(10,3)`);
    expect(await refused(exec())).toContain('--reload');
    await run(exec('--reload'));
    await expectSource('id, price');
    expect(await refused(['job', '--create', 'k', '--', ...command(...MERGE, '--reload')])).toContain(
      'not part of a job',
    );
    expect(await refused(command('--reload'))).toContain('--delete-target-dir');
  });

  it.each([
    ['', 'append', 'changed'],
    ['PRIMARY KEY', 'lastmodified', 'changed'],
  ])('tells tied rows apart in the run after a column is dropped (%s %s)', async (key, mode, column) => {
    const { run, command, add, sql, target } = await shop(0, key);
    const flags = command('--incremental', mode, '--check-column', column, '--append');
    await add([2, 4], "'2024-03-09'");
    await run(flags);
    await add([1], "'2024-03-09'");
    if (key) await sql("UPDATE $ SET email = 'second' WHERE id = 4");
    await sql('ALTER TABLE $ DROP region');
    await run(flags);
    expect(await lakeRows(target, 'email')).toEqual([
      ['c1@example.com'],
      ['c2@example.com'],
      ['c4@example.com'],
      ...(key ? [['second']] : []),
    ]);
  });

  it('knows a script by the last value that it passes back, in whichever directory', async () => {
    const { run, command, add, cwd, expectSource } = await shop(1);
    await add([2], hoursAgo(-10));
    let { lastValue } = await run(command(...VERSIONS, '--target-dir', 'all/first'));
    for (const [night, ids] of [
      [3, 4],
      [5, 6],
    ].entries()) {
      // The server's own clock, which is behind UTC.
      await add([ids[0]], hoursAgo(3.5));
      await add([ids[1]], 'NULL');
      ({ lastValue } = await run(
        command(...VERSIONS, '--target-dir', `all/${night}`, '--last-value', lastValue),
      ));
    }
    await expectSource('id', join(cwd, 'all'));
    ({ lastValue } = await run(command(...MERGE)));
    rmSync(join(cwd, 'out'), { recursive: true });
    expect(await run(command(...MERGE, '--last-value', lastValue))).toMatchObject({ rows: 6, load: 'full' });
  });

  it('appends a keyed row once, though it gets its check value later', async () => {
    const { run, command, add, sql, expectSource } = await shop(2);
    const flags = command('--incremental', 'append', '--check-column', 'changed');
    await add([3], 'NULL');
    await run(flags);
    await sql(`UPDATE $ SET changed = ${hoursAgo(0)} WHERE id = 3`);
    expect([(await run(flags)).rows, (await run(flags)).rows]).toEqual([0, 0]);
    await expectSource();
  });

  it.each(['decimal(9,2)', engine === 'postgres' ? 'real' : 'float'])(
    'fills the gaps between numbers of type %s',
    async (type) => {
      const { run, command, sql, expectSource } = await shop(0);
      const flags = command('--incremental', 'append', '--check-column', 'n', '--incremental-overlap', '0');
      await sql(`ALTER TABLE $ ADD n ${type}`);
      for (const rows of ['(1, 0.05), (2, 0.1)', '(3, 9999.7)', '(4, 5.3), (5, 9999.7)']) {
        await sql(`INSERT INTO $ (id, n) VALUES ${rows}`);
        await run(flags);
        await expectSource('id');
      }
    },
  );

  it('appends each row of a query that reads the clock once, and refuses the same rows under another query', async () => {
    const { run, command, table, refused } = await shop(3);
    const query = (list) =>
      command(...VERSIONS, '--last-value', '2000-01-01')
        .with(7, '--query')
        .with(8, `SELECT ${list} FROM ${table}`);
    const first = query('id, changed, now() AS loaded');
    expect([(await run(first)).rows, (await run(first)).rows]).toEqual([3, 0]);
    expect(await refused(query('id, changed, email'))).toMatch(/could come twice.*--trust-checkpoint/);
  });

  it("refuses a table of the same name in another schema, and a run that would fill the job's fork with another's rows", async () => {
    const { run, save, exec, refused, stages, table, sql } = await shop();
    const schema = uniqueName('s');
    await save([...MERGE, ...stages({ forks: [{ name: 'copy', to: { directory: 'copy' } }] })]);
    await run(exec());
    await sql(`CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.$ AS SELECT * FROM $`);
    const other = ['--table', `${schema}.${table}`, ...db.flags.slice(2)];
    expect(await refused(exec(...other, '--target-dir', 'new'))).toContain('The fork at');
    await sql(`DROP TABLE ${schema}.$; DROP SCHEMA ${schema}`);
  });

  describe('with converters', () => {
    const hashed = (secret = 'key') => ({ type: 'hash', columns: ['email'], secret: `file:${secret}` });

    it('refuses a new hash or a new key for one, and leaves nothing in clear after the reload', async () => {
      const { run, command, stages, refused, cwd, target } = await shop();
      for (const [name, key] of Object.entries({ key: 'one', copy: 'one', other: 'two' }))
        writeFileSync(join(cwd, name), key);
      const checks = [{ type: 'range', column: 'id', min: 2, onFail: 'quarantine' }];
      const flags = (...converters) =>
        command(...MERGE.with(-1, 'email'), '--compression-codec', 'none', ...stages({ converters, checks }));
      await run(flags());
      expect(await refused(flags(hashed()))).toMatch(/column "email".*--reload/);
      await run([...flags(hashed()), '--reload']);
      expect(filesUnder(target).filter((path) => readFileSync(path).includes('example.com'))).toEqual([]);
      expect(await run(flags(hashed('copy')))).toMatchObject({ rows: 0 });
      expect(await refused(flags(hashed('other')))).toContain('--reload');
    });

    it('refuses a new hash of a JSON field, and any hash over files that do not say how they were masked', async () => {
      const { run, command, stages, refused, sql, cwd, target } = await shop();
      writeFileSync(join(cwd, 'key'), 'one');
      await sql(`UPDATE $ SET email = CONCAT('{"to": "', id, '"}')`);
      const json = { type: 'json', column: 'email', fields: [{ name: 'to' }] };
      const flags = (...more) =>
        command(...MERGE, ...stages({ converters: [json, { type: 'drop', columns: ['email'] }, ...more] }));
      const hash = { ...hashed(), columns: ['to'] };
      await run(flags());
      expect(await refused(flags(hash))).toContain('column "to"');
      rmSync(join(target, '_sluice'), { recursive: true });
      expect(await refused(flags(hash))).toContain('nothing says');
      await run([...flags(hash), '--reload']);
    });

    it('removes the row that stops meeting a filter, by its hashed key', async () => {
      const { run, command, stages, sql, add, cwd, target } = await shop();
      writeFileSync(join(cwd, 'key'), 'one');
      const converters = [{ type: 'filter', column: 'region', operator: '=', value: 'eu' }, hashed()];
      const flags = command(...MERGE.with(-1, 'email'), ...stages({ converters }));
      await run(flags);
      await sql(
        `UPDATE $ SET region = CASE WHEN id = 3 THEN 'us' ELSE 'eu' END, changed = ${hoursAgo(0)} WHERE id IN (3, 4, 5)`,
      );
      await add([12]);
      expect(await run(flags)).toMatchObject({ added: 1, replaced: 1, deleted: 1 });
      expect(await lakeIds(target)).toEqual([1, 4, 5, 7, 9]);
      await sql(`UPDATE $ SET region = 'us', changed = ${hoursAgo(0)}`);
      expect(await run(flags)).toMatchObject({ deleted: 5 });
      expect(await lakeIds(target)).toEqual([]);
    });

    it("gives a fork the job's warehouse, database, format and key", async () => {
      const { run, save, exec, stages, sql, cwd } = await shop();
      const forks = [
        {
          name: 'copy',
          to: { table: { name: 'copy' } },
          converters: [{ type: 'rename', columns: { id: 'n' } }],
        },
      ];
      await save([
        ...MERGE,
        '--hive-import',
        '--hive-table',
        'crm.t',
        '--warehouse-dir',
        'w',
        ...stages({ forks }),
      ]);
      await run(exec());
      await sql(`UPDATE $ SET changed = ${hoursAgo(0)} WHERE id < 3`);
      await run(exec());
      expect(await lakeRows(join(cwd, 'w/crm.db/copy'), 'count(*), count(DISTINCT n)')).toEqual([
        ['10', '10'],
      ]);
      expect(readdirSync(cwd)).not.toContain('warehouse');
    });
  });
});
