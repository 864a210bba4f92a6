import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { Client } from '../../../../core/databases/mysql/client.ts';
import { uniqueName } from '../../../support/databases.ts';
import { findClient } from '../support.ts';
import { failure, isMariadb, readRows, useMysql } from './support.ts';

const { db, open, table, user } = useMysql();
const ACCOUNTS = 200;
const unavailable = { status: 'rejected', reason: failure('SNAPSHOT_UNAVAILABLE') };

beforeAll(() =>
  db.sql(`CREATE TABLE accounts (id INT PRIMARY KEY, balance INT); INSERT INTO accounts SELECT n, 100 FROM ${db.series(ACCOUNTS)};
    CREATE TABLE owners (id INT PRIMARY KEY); INSERT INTO owners SELECT id FROM accounts;
    CREATE TABLE old (id INT PRIMARY KEY) ENGINE=MyISAM;
    CREATE VIEW joined AS SELECT id, balance FROM owners JOIN accounts USING (id);
    CREATE VIEW over_old AS SELECT id FROM joined JOIN old USING (id);
    CREATE FUNCTION anything() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM old)`),
);

async function readers(count, source = { table: 'accounts' }, login?) {
  const sessions = await Promise.all(Array.from({ length: count }, () => open(login)));
  const description = await sessions[0].describe(source);
  const meet =
    (name = uniqueName('run')) =>
    (reader, session = sessions[reader]) =>
      session.beginRead(description, { kind: 'barrier', name, reader, readers: count });
  return { sessions, description, meet };
}

test.each([{ table: 'accounts' }, { table: 'joined' }])(
  'readers of %j see one total while money moves',
  async (source) => {
    let [moving, transfers] = [true, 0];
    const writers = [1, 2, 3].map(async (step) => {
      const writer = await db.client();
      for (let at = 0; moving; at += step * 7, transfers++) {
        await writer.sql(
          `BEGIN; UPDATE accounts SET balance = balance - ${step} WHERE id = ${(at % 100) + 1}`,
        );
        await writer.sql(
          `UPDATE accounts SET balance = balance + ${step} WHERE id = ${((at * 3 + step) % 100) + 101}; COMMIT`,
        );
      }
    });
    const { sessions, description, meet } = await readers(
      4,
      source,
      await user([`SELECT, LOCK TABLES, SHOW VIEW ON ${db.name}.*`]),
    );
    const tokens = new Set();
    try {
      for (let round = 0; round < 25; round++) {
        const join = meet();
        for (const token of await Promise.all(sessions.map((_, reader) => join(reader)))) tokens.add(token);
        const parts = await Promise.all(
          sessions.map((session, reader) =>
            readRows(session, description, { condition: `(id - 1) DIV 50 = ${reader}` }),
          ),
        );
        const rows = parts.flatMap((part) => part.rows);
        expect([rows.length, rows.reduce((sum, [, balance]) => sum + balance, 0)]).toEqual([
          ACCOUNTS,
          ACCOUNTS * 100,
        ]);
        await Promise.all(sessions.map((session) => session.endRead()));
      }
    } finally {
      moving = false;
      await Promise.all(writers);
    }
    expect(tokens.size).toBe(25);
    expect(transfers).toBeGreaterThan(25);
  },
);

test('a long write transaction fails all readers, and other writers go on', async () => {
  const [holder, writer] = [await db.client(), await db.client()];
  await holder.sql('BEGIN; UPDATE accounts SET balance = balance + 1 WHERE id = 1');
  const { sessions, meet } = await readers(3);
  const join = meet();
  const results = Promise.allSettled([0, 1, 2].map((reader) => join(reader)));
  await sleep(200);
  await writer.sql(
    'SET lock_wait_timeout = 4, innodb_lock_wait_timeout = 4; UPDATE accounts SET balance = balance WHERE id = 2',
  );
  expect(await results).toMatchObject([unavailable, unavailable, unavailable]);
  await holder.sql('ROLLBACK');
  const again = meet();
  expect(new Set(await Promise.all(sessions.map((_, reader) => again(reader)))).size).toBe(1);
});

test('nothing is locked while a reader is awaited, and one that died can be replaced', async () => {
  const { sessions, meet } = await readers(3);
  const join = meet();
  const [leader, dying] = [join(0), join(1).catch((error) => error.code)];
  await sleep(100);
  await sessions[1].close();
  expect(await dying).toBe('CONNECTION');
  await db.sql('SET lock_wait_timeout = 1; UPDATE accounts SET balance = balance WHERE id = 1');
  await sleep(100);
  const replacement = await open();
  expect(new Set(await Promise.all([leader, join(2), join(1, replacement)])).size).toBe(1);
});

test('a duplicate or late reader is turned away', async () => {
  const { sessions, meet } = await readers(2);
  const join = meet();
  await Promise.all([join(0), join(1)]);
  await expect(join(0, await open())).rejects.toMatchObject(
    failure('SNAPSHOT_UNAVAILABLE', 'another attempt'),
  );
  await sessions[1].endRead();
  await expect(join(1)).rejects.toMatchObject(failure('SNAPSHOT_UNAVAILABLE', 'already started'));
});

test('the others give up when the first reader dies', async () => {
  const { sessions, meet } = await readers(3);
  const join = meet();
  const results = Promise.allSettled([join(0), join(1)]);
  await sleep(300);
  await sessions[0].close();
  expect((await results)[1]).toMatchObject({ reason: failure('SNAPSHOT_LOST') });
});

test('the wait for a reader that never comes is bounded', async () => {
  const join = (await readers(3)).meet();
  const now = performance.now.bind(performance);
  const faster = vi.spyOn(performance, 'now').mockImplementation(() => now() * 50);
  const results = await Promise.allSettled([join(0), join(1)]).finally(() => faster.mockRestore());
  expect(results).toMatchObject([{ reason: failure('SNAPSHOT_UNAVAILABLE', 'within 20 s') }, unavailable]);
});

test.each([0, 1])('writers go on if reader %i freezes under the lock', async (frozen) => {
  const { sessions, meet } = await readers(2);
  const client = await findClient(sessions[frozen], Client);
  const run = client.run.bind(client);
  client.run = async (sql) => {
    if (sql.startsWith('START'))
      await db.sql('SET lock_wait_timeout = 4; UPDATE accounts SET balance = balance WHERE id = 1');
    return run(sql);
  };
  const join = meet();
  const results = await Promise.allSettled([join(0), join(1)]);
  expect(results).toMatchObject([unavailable, unavailable]);
  expect(results.map(({ reason }) => reason.message).join()).not.toContain('Lock wait');
});

test('a cascading delete is waited for, like any other write', async () => {
  const parent = await table('id INT PRIMARY KEY', '1');
  const child = await table(
    `id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES ${parent} (id) ON DELETE CASCADE`,
    '1',
  );
  const writer = await db.client();
  await writer.sql(`BEGIN; DELETE FROM ${parent}`);
  const { sessions, description, meet } = await readers(2, { table: child });
  const join = meet();
  await Promise.all([join(0), join(1), sleep(200).then(() => writer.sql('COMMIT'))]);
  for (const session of sessions) expect((await readRows(session, description)).rows).toEqual([]);
});

describe('snapshotSharing', () => {
  const sharing = async (source, login?) => {
    const session = await open(login);
    return session.snapshotSharing(await session.describe(source));
  };

  test.each([
    [{ table: 'accounts', where: 'id > 1' }, 'barrier'],
    [{ query: 'SELECT a.id FROM `accounts` a JOIN owners o ON a.id = o.id' }, 'barrier'],
    [{ table: 'old' }, 'none'],
    [{ table: 'over_old' }, 'none'],
    [{ table: 'accounts', where: 'id IN (SELECT id FROM old)' }, 'none'],
    [{ table: 'accounts', where: 'id > anything()' }, 'none'],
    [{ query: 'SELECT id FROM accounts, information_schema.engines' }, 'none'],
  ])('%j: %s', async (source, expected) => expect(await sharing(source)).toBe(expected));

  test('takes the privilege from a role', async () => {
    const [login, role] = [await user([]), uniqueName('role')];
    await db.sql(`CREATE ROLE ${role}; GRANT SELECT, LOCK TABLES ON ${db.name}.* TO ${role};
      GRANT ${role} TO ${login.username}; SET DEFAULT ROLE ${role} ${isMariadb ? 'FOR' : 'TO'} ${login.username}`);
    const found = await sharing({ table: 'accounts' }, login).finally(() => db.sql(`DROP ROLE ${role}`));
    expect(found).toBe('barrier');
  });

  test('needs LOCK TABLES on the database', async () => {
    const source = { table: 'accounts' };
    expect(await sharing(source, await user([`SELECT ON ${db.name}.*`, 'LOCK TABLES ON other.*']))).toBe(
      'single',
    );
    expect(await sharing(source, await user(['ALL ON accounts']))).toBe('single');
    expect(
      await sharing(
        source,
        await user([`SELECT, LOCK TABLES ON \`${db.name.slice(0, -1).replace('_', '\\_')}%\`.*`]),
      ),
    ).toBe('barrier');
  });
});

describe('a table that is swapped in', () => {
  test('is read with the rows that it got while the reader waited for it', async () => {
    const [live, staged] = [await table('id INT', '1'), await table('id INT')];
    const session = await open();
    const description = await session.describe({ table: live });
    const client = await findClient(session, Client);
    const run = client.run.bind(client);
    client.run = async (sql) => {
      if (sql.endsWith('LIMIT 0'))
        await db.sql(
          `INSERT INTO ${staged} VALUES (2); RENAME TABLE ${live} TO ${live}_old, ${staged} TO ${live}`,
        );
      return run(sql);
    };
    await session.beginRead(description, { kind: 'own' });
    expect((await readRows(session, description)).rows).toEqual([[2]]);
  });

  test('waits for the last session that has joined the first', async () => {
    const name = await table('id INT', '1');
    const login = await user([`SELECT ON ${db.name}.*`]);
    const sessions = [
      await open(login),
      await open(login),
      await open({ ...login, query: '?sessionVariables=lock_wait_timeout=1' }),
    ];
    const description = await sessions[0].describe({ table: name });
    const join = async (session, id) => session.beginRead(description, { kind: 'exported', id });
    await sessions[0].beginRead(description, { kind: 'own' });
    const first = await sessions[0].exportSnapshot();
    await join(sessions[1], first);
    const second = await sessions[1].exportSnapshot();
    await sessions[0].endRead();
    await expect(join(sessions[0], first)).rejects.toMatchObject(failure('SNAPSHOT_LOST', 'has ended'));
    const truncated = (await db.client()).sql(`TRUNCATE ${name}`);
    const waiting = `SELECT 1 FROM information_schema.processlist WHERE info = 'TRUNCATE ${name}' AND state LIKE 'Waiting%'`;
    await expect.poll(() => db.sql(waiting), { timeout: 20_000 }).toHaveLength(1);
    await expect(join(sessions[2], second)).rejects.toMatchObject(
      failure('SCHEMA_CHANGED', 'waiting to alter'),
    );
    expect((await readRows(sessions[1], description)).rows).toEqual([[1]]);
    await sessions[1].endRead();
    await truncated;
  });
});
