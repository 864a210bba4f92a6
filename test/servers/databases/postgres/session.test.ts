import { setTimeout as sleep } from 'node:timers/promises';
import { PGlite } from '@electric-sql/pglite';
import { PGLiteSocketServer } from '@electric-sql/pglite-socket';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { BATCH_BYTES, batchByteLength } from '../../../../core/batch/batch.ts';
import { Client } from '../../../../core/databases/postgres/client.ts';
import { freePort } from '../../../../scripts/servers.ts';
import { openClient, uniqueName, useDatabase } from '../../../support/databases.ts';
import { proxyTo } from '../../../support/proxy.ts';
import { importRows, readRows, sessionFor } from '../../../support/sessions.ts';
import { findClient } from '../support.ts';

const db = useDatabase('postgres');
const OWN = { kind: 'own' };
const failure = (code, message = '', more = {}) => ({
  code,
  message: expect.stringMatching(message),
  ...more,
});
const at = (url) => ({ ...db, url });

async function account(grants) {
  const username = uniqueName('reader');
  await db.sql(`CREATE ROLE ${username} LOGIN PASSWORD 'reader-secret'; GRANT ${grants} TO ${username}`);
  onTestFinished(() => db.sql(`DROP OWNED BY ${username}; DROP ROLE ${username}`));
  return { username, password: 'reader-secret' };
}

describe('connecting', () => {
  it('names each failure', async () => {
    await expect(sessionFor(db, '', { password: undefined })).rejects.toMatchObject(
      failure('AUTHENTICATION', 'wants a password'),
    );
    await expect(sessionFor(db, '?sslmode=verify-full')).rejects.toMatchObject(
      failure('CONNECTION', 'TLS', { transient: false }),
    );
  });

  it('checks the certificate and its host name', async () => {
    const parameters = `?sslmode=verify-full&sslrootcert=${db.server.certificate}`;
    await expect(sessionFor(db, parameters)).rejects.toMatchObject(failure('CONNECTION', 'TLS'));
    const session = await sessionFor(at(db.url.replace('127.0.0.1', 'localhost')), parameters);
    expect((await session.query('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()')).rows).toEqual([
      ['t'],
    ]);
  });

  it("outlasts the account's timeouts", async () => {
    const reader = await account('USAGE ON SCHEMA public');
    await db.sql(`ALTER ROLE ${reader.username} SET statement_timeout = 300`);
    const rows = await importRows(await sessionFor(db, '', reader), {
      query: 'SELECT 1 AS a FROM pg_sleep(0.4)',
    });
    expect(rows).toEqual([[1]]);
  });

  it.each([
    ['PGOPTIONS', '-c search_path=staging'],
    ['PGREPLICATION', 'true'],
    ['PGSSLNEGOTIATION', 'direct'],
    ['PGSSLMODE', 'verify-full'],
    ['PGCLIENT_ENCODING', 'latin1'],
    ['PGBINARY', '1'],
    ['PGAPPNAME', 'other'],
    ['PGDATABASE', 'postgres'],
  ])('ignores %s', async (name, value) => {
    vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const session = await sessionFor(db, '?ApplicationName=');
    const facts =
      "SELECT current_setting('search_path'), current_setting('application_name'), current_database(), 'é', 7";
    expect((await session.query(facts)).rows).toEqual([['"$user", public', '', db.name, 'é', '7']]);
  });

  it("applies the URL's options and schemas as the server would", async () => {
    const options = encodeURIComponent('-c work_mem=7MB --app.note=a\\ b -cstatement-timeout=9s');
    const session = await sessionFor(db, `?options=${options}&currentSchema=One, "Two,""2" ,$user`);
    const names = ['work_mem', 'app.note', 'statement_timeout', 'search_path'];
    expect((await session.query(`SELECT ${names.map((name) => `current_setting('${name}')`)}`)).rows).toEqual(
      [['7MB', 'a b', '9s', 'one, "Two,""2", "$user"']],
    );
  });

  it('has its settings after a COMMIT that failed, and after a failed transaction', async () => {
    await db.sql('CREATE TABLE late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)');
    const session = await sessionFor(db);
    await session.query('BEGIN; INSERT INTO late VALUES (1), (1)');
    await expect(session.query('COMMIT')).rejects.toThrow('duplicate');
    expect((await session.query('SHOW TimeZone')).rows).toEqual([['UTC']]);
    await expect(session.query('BEGIN; SELECT 1 / 0')).rejects.toThrow('zero');
    await session.query('ROLLBACK');
    expect((await session.query('SHOW TimeZone')).rows).toEqual([['UTC']]);
  });

  it('reads a backslash alike in and outside a transaction, whatever the account has set', async () => {
    const reader = await account('USAGE ON SCHEMA public');
    await db.sql(`ALTER ROLE ${reader.username} SET standard_conforming_strings = off`);
    const session = await sessionFor(db, '', reader);
    expect(await importRows(session, { query: "SELECT 'a\\'::text" })).toEqual([['a\\']]);
  });

  it('binds the login to the channel', async () => {
    expect((await sessionFor(db, '?sslmode=require&channel_binding=require')).usable).toBe(true);
  });

  it.each(['readOnly=true', 'options=-c%20default_transaction_read_only=on'])(
    'only reads with %s',
    async (query) => {
      const session = await sessionFor(db, `?${query}&pgbouncer=true`);
      expect(await importRows(session, { query: 'SELECT 1' })).toEqual([[1]]);
      await expect(session.query('CREATE TABLE never ()')).rejects.toMatchObject(
        failure('DENIED', 'readOnly'),
      );
    },
  );

  it.each([
    ['CockroachDB', 'crdb_version', 'CockroachDB CCL v24.1.0'],
    ['Amazon Redshift', 'server_version', '8.0.2'],
    ['PostgreSQL "9.4.26"', 'server_version', '9.4.26'],
  ])('refuses a server that says it is %s', async (product, name, value) => {
    const status = Buffer.from(`S\0\0\0\0${name}\0${value}\0`);
    status.writeInt32BE(status.length - 1, 1);
    const { url } = await proxyTo(db, (chunk, { toServer }) => {
      const ready = chunk.indexOf('Z\0\0\0\x05I');
      if (toServer || ready < 0) return undefined;
      return Buffer.concat([chunk.subarray(0, ready), status, chunk.subarray(ready)]);
    });
    await expect(sessionFor(at(url))).rejects.toMatchObject(
      failure('UNSUPPORTED', `The server is ${product}`),
    );
  });

  it('reads from PGlite', async () => {
    const [engine, port] = [await PGlite.create(), await freePort()];
    const server = new PGLiteSocketServer({ db: engine, port, host: '127.0.0.1' });
    await server.start();
    onTestFinished(() => server.stop().then(() => engine.close()));
    await engine.exec("CREATE TABLE t AS SELECT n, 'é' || n AS s FROM generate_series(1, 5000) n");
    const session = await sessionFor(at(`postgresql://127.0.0.1:${port}/postgres`), '', {
      username: 'postgres',
    });
    const description = await session.describe({ table: 't' });
    expect(await session.snapshotSharing(description)).toBe('none');
    expect(await session.planSplits(description, { count: 4, minRows: 1, by: 'any' })).toHaveLength(1);
    expect((await importRows(session, { table: 't' })).at(-1)).toEqual([5000, 'é5000']);
  });
});

describe.each(['disable', 'require'])('reading with sslmode=%s', (mode) => {
  const open = () => sessionFor(db, `?sslmode=${mode}`);
  const MANY = { query: "SELECT generate_series(1, 400000) AS n, repeat('x', 200) AS s" };

  it('holds the server back for a slow consumer', async () => {
    const session = await open();
    const { driver } = await findClient(session, Client);
    let [sum, stalled] = [0, undefined];
    await session.read(await session.describe(MANY), { fetchSize: 1000 }, async ({ rows, columns }) => {
      stalled ??= await sleep(500).then(() => driver.connection.stream.bytesRead);
      expect(rows).toBeLessThanOrEqual(1000);
      for (let row = 0; row < rows; row++) sum += columns[0].words[row];
    });
    expect(sum).toBe(200000 * 400001);
    expect(stalled).toBeLessThan(4e6);
    expect((await session.query('SELECT 1')).rows).toEqual([['1']]);
  });

  it('hands over large values one at a time', async () => {
    const session = await open();
    const size = 'CASE WHEN n <= 4000 THEN 1 WHEN n = 4003 THEN 17000000 ELSE 8000000 END';
    const description = await session.describe({
      query: `SELECT repeat('x', ${size}) FROM generate_series(1, 4005) n`,
    });
    let bytes = 0;
    await session.read(description, {}, (batch) => {
      const [{ offsets, bytes: data }] = batch.columns;
      expect(batchByteLength(batch)).toBeLessThan(17e6 + BATCH_BYTES);
      expect(data.subarray(0, offsets[batch.rows]).equals(Buffer.alloc(offsets[batch.rows], 'x'))).toBe(true);
      bytes += offsets[batch.rows];
    });
    expect(bytes).toBe(4000 + 17e6 + 4 * 8e6);
  });

  it('reads past notices, and reports an error that comes after some rows', async () => {
    await db.sql(
      'CREATE OR REPLACE FUNCTION loud(n int) RETURNS int LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE $n$hi$n$; RETURN n; END$$',
    );
    const session = await open();
    expect(await importRows(session, { query: 'SELECT loud(n) FROM generate_series(1, 2) n' })).toEqual([
      [1],
      [2],
    ]);
    await expect(
      importRows(session, { query: 'SELECT 1 / (9000 - n) FROM generate_series(1, 9000) n' }),
    ).rejects.toMatchObject(failure('DATABASE', 'division by zero'));
  });

  it('takes a lost connection for transient', async () => {
    const session = await open();
    const [[pid]] = (await session.query('SELECT pg_backend_pid()')).rows;
    const reading = session.read(await session.describe(MANY), {}, () =>
      db.sql(`SELECT pg_terminate_backend(${pid})`),
    );
    await expect(reading).rejects.toMatchObject({ code: 'CONNECTION', transient: true });
    expect(session.usable).toBe(false);
  });
});

describe('sources', () => {
  it('finds odd names, and names in another letter case where only one fits', async () => {
    await db.sql(`CREATE SCHEMA "My S"; CREATE TABLE "My S"."a""b'\\" ("AB_Cd" int, ab_cd int, "select" int, "名 前" int GENERATED ALWAYS AS (ab_cd * 2) STORED);
      INSERT INTO "My S"."a""b'\\" VALUES (1, 2, 3); CREATE TABLE "My S".plain ()`);
    const session = await sessionFor(db);
    const source = { schema: 'my s', table: `A"B'\\` };
    expect(await importRows(session, source)).toEqual([[1, 2, 3, 4]]);
    expect(
      await importRows(session, { table: `My S.a"b'\\`, columns: ['SELECT', 'ab_cd', 'AB_Cd'] }),
    ).toEqual([[3, 2, 1]]);
    await expect(session.describe({ ...source, columns: ['AB_CD'] })).rejects.toMatchObject(
      failure('USAGE', 'could mean'),
    );
    await expect(session.describe({ ...source, where: 'nope = 1' })).rejects.toMatchObject(
      failure('DATABASE', 'nope'),
    );
    await expect(session.describe({ table: 'plain' })).rejects.toMatchObject(
      failure('NOT_FOUND', 'in schema "My S"'),
    );
    await expect(session.describe({ query: 'SELECT 1 AS id, 2 AS id' })).rejects.toMatchObject(
      failure('USAGE', 'named "id"'),
    );
    expect((await session.listTables('my s')).map(({ name }) => name)).toEqual([`a"b'\\`, 'plain']);
  });

  it('reads each row of partitions, children and views once, split by ctid or by a column', async () => {
    await db.sql(`CREATE SCHEMA kin; SET search_path = kin;
      CREATE TABLE parted (id int, odd bool) PARTITION BY LIST (odd);
      CREATE TABLE odds PARTITION OF parted FOR VALUES IN (true); CREATE TABLE evens PARTITION OF parted DEFAULT;
      INSERT INTO parted SELECT n, n % 2 = 1 FROM generate_series(1, 3000) n;
      CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent);
      INSERT INTO parent SELECT generate_series(1, 1000); INSERT INTO child SELECT generate_series(1001, 3000);
      CREATE VIEW seen AS TABLE parted; CREATE MATERIALIZED VIEW kept AS TABLE parted; RESET search_path`);
    const session = await sessionFor(db, '?currentSchema=kin');
    for (const [table, splitBy] of [['parted'], ['parent'], ['kept'], ['seen', 'id'], ['parted', 'id']]) {
      const description = await session.describe({ table, columns: ['id'] });
      expect(description.primaryKey).toEqual([]);
      await session.beginRead(description, OWN);
      const splits = await session.planSplits(description, { count: 3, minRows: 1, by: 'any', splitBy });
      const ids = [];
      for (const split of splits) ids.push(...(await readRows(session, description, split)).flat());
      await session.endRead();
      expect([splits.length, ids.length, new Set(ids).size], table).toEqual([3, 3000, 3000]);
    }
    const parts = (await session.listTables()).filter((table) => table.partOfAnother);
    expect(parts.map(({ name }) => name)).toEqual(['child', 'evens', 'odds']);
  });

  it('shares no snapshot of a foreign table', async () => {
    await db.sql(`CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
      CREATE FOREIGN TABLE far (n int) SERVER files OPTIONS (program 'seq 2'); CREATE VIEW near AS TABLE far`);
    onTestFinished(() => db.sql('DROP EXTENSION file_fdw CASCADE'));
    const session = await sessionFor(db);
    for (const table of ['far', 'near']) {
      expect(await session.snapshotSharing(await session.describe({ table }))).toBe('none');
      expect(await importRows(session, { table })).toEqual([[1], [2]]);
    }
  });

  it('refuses to let row-level security hide rows, unless told to', async () => {
    await db.sql(`CREATE TABLE guarded AS SELECT generate_series(1, 2) AS n, 0 AS secret;
      ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON guarded USING (n = 1)`);
    const reader = await account('SELECT (n) ON guarded');
    const source = { table: 'guarded', columns: ['n'] };
    await expect(importRows(await sessionFor(db, '', reader), source)).rejects.toMatchObject(
      failure('DENIED', 'Row-level security'),
    );
    expect(await importRows(await sessionFor(db, '?options=-c%20row_security=on', reader), source)).toEqual([
      [1],
    ]);
  });

  it('plans for an account that may read only some columns', async () => {
    await db.sql(
      'CREATE TABLE partly AS SELECT generate_series(1, 5000) AS n, 0 AS secret; ALTER TABLE partly ADD PRIMARY KEY (n)',
    );
    const session = await sessionFor(db, '', await account('SELECT (n) ON partly'));
    const description = await session.describe({ table: 'partly', columns: ['n'] });
    const [first, second] = await session.planSplits(description, { count: 2, minRows: 1, by: 'any' });
    expect(
      (await readRows(session, description, first)).length +
        (await readRows(session, description, second)).length,
    ).toBe(5000);
  });
});

describe('a SQL_ASCII database', () => {
  const name = uniqueName('ascii');
  const ascii = () => at(db.url.replace(db.name, name));
  beforeAll(async () => {
    await db.sql(`CREATE DATABASE ${name} ENCODING 'SQL_ASCII' TEMPLATE template0`);
    const client = await openClient('postgres', db.server.port, name);
    // The two halves together would be valid UTF-8.
    await client.sql(String.raw`CREATE TABLE people (id int, "nomé" text, tags text[]);
      INSERT INTO people VALUES (1, 'Zoë', '{é}'), (2, E'Ren\351', ARRAY['a', E'\351', 'b']), (5, 'Al', NULL);
      CREATE TABLE halves (s text); INSERT INTO halves VALUES (E'\303'), (E'\251')`);
    await client.close();
    return () => db.sql(`DROP DATABASE ${name} WITH (FORCE)`);
  });

  it('has bytes that are not UTF-8 named, with two ways out', async () => {
    const error = await importRows(await sessionFor(ascii()), { table: 'people' }).catch((caught) => caught);
    expect(error).toMatchObject(
      failure('BAD_VALUE', 'Column "nomé" of table "people" has the bytes "52656ee9"'),
    );
    const session = await sessionFor(ascii());
    expect(await importRows(session, { table: 'people', unrepresentable: 'null' })).toEqual([
      [1, 'Zoë', ['é']],
      [2, null, ['a', null, 'b']],
      [5, 'Al', null],
    ]);
    expect(await importRows(session, { table: 'halves', unrepresentable: 'null' })).toEqual([[null], [null]]);
    const [advised] = /convert_from.*'UTF8'\)/.exec(error.message);
    const query = `SELECT ${advised} FROM (SELECT "nomé" AS c FROM people WHERE id = 2) AS one`;
    expect(await importRows(session, { query })).toEqual([['René']]);
  });
});

describe('snapshots', () => {
  async function setUp(parameters?) {
    const table = uniqueName('t');
    await db.sql(`CREATE TABLE ${table} (n int PRIMARY KEY, s text); INSERT INTO ${table} VALUES (1, 'a')`);
    const [first, second] = [await sessionFor(db), await sessionFor(db, parameters)];
    return { table, first, second, description: await first.describe({ table }) };
  }
  const exported = async (session) => ({ kind: 'exported', id: await session.exportSnapshot() });

  it('are passed on from session to session, until the last lets go', async () => {
    const { table, first, second, description } = await setUp();
    const token = await first.beginRead(description, OWN);
    const view = await exported(first);
    await db.sql(`UPDATE ${table} SET n = 2`);
    expect(await second.beginRead(description, view)).toBe(token);
    const again = await exported(second);
    await first.endRead();
    await expect(first.beginRead(description, view)).rejects.toMatchObject({ code: 'SNAPSHOT_LOST' });
    expect(await first.beginRead(description, again)).toBe(token);
    expect(await readRows(first, description)).toEqual([[1, 'a']]);
    await expect(first.query(`DELETE FROM ${table}`)).rejects.toThrow('read-only');
  });

  const waitForLock = (table) =>
    expect
      .poll(() => db.sql(`SELECT 1 FROM pg_locks WHERE relation = '${table}'::regclass AND NOT granted`), {
        timeout: 20_000,
      })
      .toHaveLength(1);

  it('see the rows of a table that is reloaded while they wait for it', async () => {
    const { table, first, description } = await setUp();
    const writer = await db.client();
    await writer.sql(`BEGIN; TRUNCATE ${table}; INSERT INTO ${table} VALUES (5, 'b')`);
    const begun = first.beginRead(description, OWN);
    await waitForLock(table);
    await writer.sql('COMMIT');
    await begun;
    expect(await readRows(first, description)).toEqual([[5, 'b']]);
  });

  it('are given up rather than deadlock with a waiting ALTER TABLE', async () => {
    const { table, first, second, description } = await setUp('?options=-c%20lock_timeout=100');
    await first.beginRead(description, OWN);
    const altered = (await db.client()).sql(`ALTER TABLE ${table} ADD x int`);
    await waitForLock(table);
    await expect(second.beginRead(description, await exported(first))).rejects.toMatchObject(
      failure('SNAPSHOT_LOST', 'waiting to alter'),
    );
    await first.endRead();
    await altered;
  });

  it("are left out of the open transactions, which show another account's writers", async () => {
    const { first, description } = await setUp();
    const session = await sessionFor(db, '', await account('USAGE ON SCHEMA public'));
    await first.beginRead(description, OWN);
    const writer = await db.client();
    await writer.sql('BEGIN');
    const activity = await session.activity();
    expect(activity).toMatchObject({ open: [{ id: expect.any(String) }], complete: true });
    expect([-12600, -9000]).toContain(activity.zoneOffsetSeconds);
    expect(Math.abs(activity.nowMicros / 1000 - Date.now())).toBeLessThan(60_000);
    await writer.sql('COMMIT');
    expect((await session.activity()).open).toEqual([]);
    expect((await session.query('SHOW TimeZone')).rows).toEqual([['UTC']]);
  });
});
