import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { rowsToBatch } from '../../core/batch/values.ts';
import { ENGINES } from '../../core/databases/engines.ts';
import { freePort } from '../../scripts/servers.ts';
import { uniqueName, useDatabase } from '../support/databases.ts';
import { importRows, readRows, sessionFor } from '../support/sessions.ts';

const traced = vi.hoisted(() => []);
vi.mock('../../core/support/trace.ts', () => ({ trace: (line) => traced.push(...line().split('\n')) }));

/** What the suite must be told about each registered engine's server. */
const SERVERS = {
  mysql: {
    server: 'mysql',
    timestamp: 'datetime(6)',
    binary: 'varbinary(20)',
    bytes: (hex) => `X'${hex}'`,
    widen: (column) => `MODIFY ${column} bigint`,
    wideTable: 'ENGINE=MyISAM',
    sleep: 'SLEEP(2) = 0',
    plainText: '?useSSL=false',
    tls: '?useSSL=true',
    says: { password: 'Access denied.*password', column: "Unknown column 'b'", readOnly: 'READ ONLY' },
  },
  postgresql: {
    server: 'postgres',
    timestamp: 'timestamp',
    binary: 'bytea',
    bytes: (hex) => `'\\x${hex}'`,
    widen: (column) => `ALTER ${column} TYPE bigint`,
    wideTable: '',
    sleep: 'pg_sleep(600) IS NULL',
    plainText: '?sslmode=disable',
    tls: '?sslmode=require',
    says: { password: 'password', column: '"b" does not exist', readOnly: 'read-only' },
  },
};

const OWN = { kind: 'own' };
const failure = (code, text = '', transient = false) => ({
  code,
  transient,
  message: expect.stringMatching(text),
});

describe.each(ENGINES)('the $connector engine', (engine) => {
  const own = SERVERS[engine.connector];
  const db = useDatabase(own.server);
  const open = (parameters?, account?) => sessionFor(db, parameters, account);
  const openAt = (port, parameters = '') =>
    sessionFor({ ...db, url: `${engine.connector}://127.0.0.1:${port}/x` }, parameters);

  async function create(columns, rows?) {
    const table = uniqueName('t');
    await db.sql(`CREATE TABLE ${table} (${columns})${rows ? `; INSERT INTO ${table} ${rows}` : ''}`);
    return table;
  }
  const createNumbers = (count) =>
    create('id int PRIMARY KEY, k int', `SELECT n, NULLIF(n % 7, 0) FROM ${db.series(count)}`);

  const TYPED = `id int PRIMARY KEY, big bigint, price decimal(20,4), ratio double precision, born date,
    seen ${own.timestamp}, note varchar(40), raw ${own.binary}`;
  const NOTE = `a'b"\\\t\n😀`;
  const VALUES = [
    [1, -(2n ** 63n), 1n - 10n ** 20n, 0.1 + 0.2, -1, -1n, NOTE, Buffer.from('00ff5c0a', 'hex')],
    [2, null, null, null, null, null, null, null],
  ];
  const createTyped = (session) =>
    create(
      TYPED,
      `VALUES (1, -9223372036854775808, -9999999999999999.9999, 0.30000000000000004, '1969-12-31',
        '1969-12-31 23:59:59.999999', ${session.quoteText(NOTE)}, ${own.bytes('00ff5c0a')}),
        (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`,
    );

  describe('error classes', () => {
    test('a wrong password is named, and not shown', async () => {
      const error = await open('', { password: 'wrong-secret' }).catch((caught) => caught);
      expect(error).toMatchObject(failure('AUTHENTICATION', own.says.password));
      expect(error.message).not.toContain('wrong-secret');
    });

    test('a missing database', () =>
      expect(open('_absent')).rejects.toMatchObject(failure('NOT_FOUND', '_absent')));

    test('a closed port', async () => {
      await expect(openAt(await freePort())).rejects.toMatchObject(
        failure('CONNECTION', '"127.0.0.1", port.*refused', true),
      );
    });

    test('a port that stays silent', async () => {
      const silent = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
      onTestFinished(() => void silent.close());
      await once(silent, 'listening');
      const opening = openAt(
        silent.address().port,
        `?connectTimeout=${Math.ceil(100 / engine.timeoutUnitMs)}`,
      );
      await expect(opening).rejects.toMatchObject(failure('CONNECTION', 'did not answer', true));
    });

    test.each([
      [{ table: 'absent' }, 'NOT_FOUND', 'no table "absent"'],
      [{ table: '😀' }, 'NOT_FOUND', 'no table'],
      [{ table: 't', schema: 'no_such_schema' }, 'NOT_FOUND', 'no_such_schema'],
      [{ query: 'SELECT * FROM absent' }, 'NOT_FOUND', 'absent'],
      [{ query: 'SELECT 1 AS a, 2 AS a' }, 'USAGE', 'Rename'],
      [{ query: 'SELECT 1 AS a', where: 'b = 1' }, 'DATABASE', own.says.column],
    ])('%j is refused', async (source, code, text) => {
      const session = await open();
      await expect(session.describe(source)).rejects.toMatchObject(failure(code, text));
      expect(session.usable).toBe(true);
    });

    test('readOnly has the server refuse writes', async () => {
      const [session, table] = [await open('?readOnly=true'), await createNumbers(1)];
      expect((await session.query(`SELECT id FROM ${table}`)).rows).toEqual([['1']]);
      await expect(session.query(`DELETE FROM ${table}`)).rejects.toMatchObject(
        failure('DENIED', 'readOnly'),
      );
    });

    test.each([own.widen('k'), 'DROP k', `RENAME TO ${uniqueName('moved')}`])(
      '%s after planning is noticed',
      async (change) => {
        const [session, table] = [await open(), await createNumbers(1)];
        const description = await session.describe({ table });
        await db.sql(`ALTER TABLE ${table} ${change}`);
        await expect(session.beginRead(description, OWN)).rejects.toMatchObject(
          failure('SCHEMA_CHANGED', table),
        );
      },
    );
  });

  describe('describing', () => {
    test('gives a table, a view and a query as plain JSON, also when they are empty', async () => {
      const [session, table] = [
        await open(),
        await create('a int, b text, c int NOT NULL, PRIMARY KEY (c, a)'),
      ];
      await db.sql(`CREATE VIEW view_${table} AS SELECT * FROM ${table}`);
      for (const [source, kind, primaryKey] of [
        [{ table }, 'table', ['c', 'a']],
        [{ table: `view_${table}` }, 'view', []],
        [{ query: `SELECT * FROM ${table} WHERE $CONDITIONS` }, 'query', []],
      ]) {
        const description = JSON.parse(JSON.stringify(await session.describe(source)));
        expect(description).toMatchObject({ kind, primaryKey });
        expect(description.fields.map(({ name, type }) => `${name} ${type.kind}`)).toEqual([
          'a int32',
          'b string',
          'c int32',
        ]);
        expect(await readRows(session, description)).toEqual([]);
      }
      expect(await session.listDatabases()).toContain(db.name);
      const listed = [
        ...(await session.listTables()).map(({ name }) => name),
        ...(await session.listViews()),
      ];
      expect(listed.filter((name) => name.endsWith(table)).sort()).toEqual([table, `view_${table}`]);
    });

    test('takes 1,500 columns', async () => {
      const values = Array.from({ length: 1500 }, (_, at) => (at % 7 === 0 ? null : at));
      await db.sql(`CREATE TABLE wide (${values.map((_, at) => `c${at} int`)}) ${own.wideTable};
        INSERT INTO wide SELECT ${values.map((value) => value ?? 'NULLIF(n, n)')} FROM ${db.series(200)}`);
      expect(await importRows(await open(), { table: 'wide' })).toEqual(Array(200).fill(values));
    });
  });

  test('hostile names and texts stay what they are, in reads, splits and loads', async () => {
    const session = await open();
    const table = 'Odd `"\'\\?.表; DROP TABLE x --';
    const names = ['order', 'a b', 'se`le"ct', "名前'\\ /*"];
    const [key, ...others] = names.map(session.quoteName);
    await db.sql(
      `CREATE TABLE ${session.quoteName(table)} (${key} int PRIMARY KEY, ${others.map((name) => `${name} int`)})`,
    );
    const rows = [
      [1, 2, 3, 4],
      [5, 6, 7, 8],
    ];
    await load(await open(), table, rows);
    const description = await session.describe({ table });
    expect([description.fields.map(({ name }) => name), description.primaryKey]).toEqual([names, ['order']]);
    const splits = await session.planSplits(description, {
      count: 2,
      minRows: 1,
      by: 'column',
      splitBy: names[3],
    });
    expect((await readSplits(session, description, splits)).sort()).toEqual(rows);
    for (const text of [table, NOTE, '\\', "\\'", '$$'])
      expect((await session.query(`SELECT ${session.quoteText(text)}`)).rows).toEqual([[text]]);
  });

  describe.each([own.plainText, own.tls])('reading with %s', (parameters) => {
    async function start() {
      const [session, table] = [await open(parameters), await createNumbers(10)];
      const description = await session.describe({ table });
      await session.beginRead(description, OWN);
      return { session, description, table };
    }

    test('gives exact values', async () => {
      const session = await open(parameters);
      expect(await importRows(session, { table: await createTyped(session) })).toEqual(VALUES);
    });

    test('goes again and again, in batches of the fetch size', async () => {
      const { session, description } = await start();
      for (const [limit, expected] of [
        [7, [3, 3, 1]],
        [0, []],
        [3, [3]],
      ]) {
        const sizes = [];
        const options = { condition: `id <= ${limit}`, fetchSize: 3 };
        const counts = await session.read(description, options, (batch) => void sizes.push(batch.rows));
        expect([sizes, counts.rows]).toEqual([expected, limit]);
        expect((await session.query('SELECT 1')).rows).toEqual([['1']]);
      }
    });

    test("closes the session on a consumer's failure", async () => {
      const { session, description } = await start();
      await expect(
        session.read(description, {}, () => Promise.reject(new Error('disk full'))),
      ).rejects.toThrow('disk full');
      expect(session.usable).toBe(false);
    });

    test('stops at once on a signal', async () => {
      const { session, description } = await start();
      const options = { condition: `id = 1 AND ${own.sleep}`, signal: AbortSignal.timeout(50) };
      await expect(readRows(session, description, options)).rejects.toMatchObject({ name: 'TimeoutError' });
      expect(session.usable).toBe(false);
    });

    test('cannot write until it ends', async () => {
      const { session, table } = await start();
      await expect(session.query(`DELETE FROM ${table}`)).rejects.toThrow(own.says.readOnly);
      await session.endRead();
      expect((await session.query(`DELETE FROM ${table}`)).affectedRows).toBe(10);
    });
  });

  async function readSplits(session, description, splits) {
    const rows = [];
    for (const split of splits) rows.push(...(await readRows(session, description, split)));
    return rows;
  }

  test.each([{ by: 'any' }, { by: 'primary-key' }, { by: 'column', splitBy: 'k' }])(
    'splits %j cover every row once, also rows that come later',
    async (request) => {
      const [session, table] = [await open(), await createNumbers(2000)];
      const description = await session.describe({ table });
      const splits = await session.planSplits(description, { count: 4, minRows: 1, ...request });
      await db.sql(`INSERT INTO ${table} VALUES (-5, -5), (9000, 9000), (9001, NULL)`);
      const ids = (await readSplits(session, description, splits)).map(([id]) => id);
      expect([splits.length, ids.length, new Set(ids).size]).toEqual([4, 2003, 2003]);
    },
  );

  test('its dialect limits rows and finds NULLs', async () => {
    const [session, table] = [await open(), await createNumbers(30)];
    const select = `SELECT id FROM ${table} WHERE ${session.isNullSql('k')} ORDER BY id`;
    expect((await session.query(session.limitSql(select, 2, 1))).rows).toEqual([['14'], ['21']]);
  });

  describe('snapshots', () => {
    async function setUp() {
      const [first, second, table] = [await open(), await open(), await createNumbers(1)];
      const change = () => db.sql(`UPDATE ${table} SET k = k + 1`);
      return { first, second, table, change, description: await first.describe({ table }) };
    }

    test('are shared in the way that the engine names', async () => {
      const { first, second, change, description } = await setUp();
      const name = uniqueName('run');
      const ways = {
        async exported() {
          const token = await first.beginRead(description, OWN);
          await change();
          return [
            token,
            await second.beginRead(description, { kind: 'exported', id: await first.exportSnapshot() }),
          ];
        },
        barrier: () =>
          Promise.all(
            [first, second].map((session, reader) =>
              session.beginRead(description, { kind: 'barrier', name, reader, readers: 2 }),
            ),
          ),
      };
      const [token, other] = await ways[await first.snapshotSharing(description)]();
      await change();
      expect([token, other]).toEqual([expect.any(String), token]);
      for (const session of [first, second]) expect(await readRows(session, description)).toEqual([[1, 1]]);
    });

    test('that are exported carry the rows, or under needsPin only the tables, until the holder lets go', async () => {
      const { first, second, change, description } = await setUp();
      await first.beginRead(description, OWN);
      const view = { kind: 'exported', id: await first.exportSnapshot() };
      await change();
      await second.beginRead(description, view);
      expect(await readRows(second, description)).toEqual([[1, first.traits.needsPin ? 2 : 1]]);
      for (const session of [first, second]) await session.endRead();
      await expect(second.beginRead(description, view)).rejects.toMatchObject(
        failure('SNAPSHOT_LOST', 'has ended'),
      );
    });

    test('give way to uncommitted rows only under readsUncommitted', async () => {
      const { first, second, table, description } = await setUp();
      for (const sql of ['BEGIN', `UPDATE ${table} SET k = 2`]) await second.query(sql);
      await first.beginRead(description, { kind: 'own', isolation: 'READ UNCOMMITTED' });
      expect(await readRows(first, description)).toEqual([[1, first.traits.readsUncommitted ? 2 : 1]]);
    });
  });

  /** Loads in bulk, in a transaction that it ends with `end`. */
  async function load(session, table, rows, end = 'COMMIT') {
    const loader = await session.openLoader();
    const target = await loader.describeTable(table, undefined);
    await loader.enterSchema(target.schema);
    await loader.begin('plain');
    const batch = rowsToBatch(target.columns, rows);
    const stored = await loader.bulkLoad(loader.tableSql(target), target.columns, async (consume) =>
      consume(batch),
    );
    await session.query(end);
    return stored;
  }

  async function insertByLiterals(session, table, rows) {
    const loader = await session.openLoader();
    const { columns } = rowsToBatch((await loader.describeTable(table, undefined)).columns, rows);
    const tuple = (row) =>
      `(${columns.map((values) => (values.valid[row] ? loader.literal(values, row) : 'NULL'))})`;
    await session.query(`INSERT INTO ${table} VALUES ${rows.map((_, row) => tuple(row))}`);
  }

  describe('the loader', () => {
    test('stores exact values, in bulk and as literals', async () => {
      const [session, bulk, literal] = [await open(), await create(TYPED), await create(TYPED)];
      expect(await load(session, bulk, VALUES)).toBe(2);
      await insertByLiterals(session, literal, VALUES);
      const dump = (table) => db.sql(`SELECT * FROM ${table} ORDER BY id`);
      const expected = await dump(await createTyped(session));
      expect([await dump(bulk), await dump(literal)]).toEqual([expected, expected]);
    });

    test('leaves nothing after a rollback', async () => {
      const table = await create(TYPED);
      expect(await load(await open(), table, VALUES, 'ROLLBACK')).toBe(2);
      expect(await db.sql(`SELECT * FROM ${table}`)).toEqual([]);
    });

    test('tells a refused row from other failures', async () => {
      const [session, table] = [await open(), await createNumbers(1)];
      const loader = await session.openLoader();
      const refused = await load(session, table, [[1, 1]]).catch((error) => error);
      expect(loader.refusal(refused)).toMatchObject({
        denied: false,
        text: expect.stringMatching(/duplicate/i),
      });
      await loader.interrupt();
      expect(loader.refusal(await session.query('SELECT 1').catch((error) => error))).toBeUndefined();
    });
  });

  test('the trace shows logins, reads and loads, a statement to a line, and no value', async () => {
    const secrets = Array.from({ length: 20 }, (_, at) => [424_200 + at, `secret-${at}`]);
    const table = await create('id int PRIMARY KEY, s varchar(20)');
    traced.length = 0;
    const [writer, reader] = [await open(), await open()];
    await load(writer, table, secrets.slice(2));
    await insertByLiterals(writer, table, secrets.slice(0, 2));
    const description = await reader.describe({ table, where: "s <> 'secret\nSQL: forged' -- secret" });
    await reader.beginRead(description, OWN);
    for (const splitBy of ['id', 's']) {
      const splits = await reader.planSplits(description, { count: 2, minRows: 1, by: 'column', splitBy });
      expect(await readSplits(reader, description, splits)).toHaveLength(20);
    }
    expect(traced.filter((line) => !/^SQL: [^;]+$/.test(line) || /secret|4242|forged/.test(line))).toEqual(
      [],
    );
    expect(traced.join()).not.toContain(db.connection.password);
    for (const statement of [
      /^SQL: SET /,
      /^SQL: (COPY|LOAD DATA|INSERT INTO [`"])/,
      /^SQL: INSERT INTO \w+ VALUES \(…\)$/,
      /^SQL: (BEGIN|START TRANSACTION) .*READ ONLY$/,
      /^SQL: SELECT .id., .s. FROM .* WHERE .*s <> \?.* AND \(.s. >= \?\)$/,
    ])
      expect(traced).toContainEqual(expect.stringMatching(statement));
  });
});
