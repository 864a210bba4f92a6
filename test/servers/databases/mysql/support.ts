import { afterAll, afterEach, expect } from 'vitest';
import { batchToRows } from '../../../../core/batch/values.ts';
import { connect } from '../../../../core/databases/connect.ts';
import { uniqueName, useDatabase } from '../../../support/databases.ts';

export const isMariadb = !process.env.SLUICE_TEST_MYSQLD;

export const days = (text) => Date.parse(`${text}T00:00:00Z`) / 86_400_000;
export const micros = (text, fraction = 0) => BigInt(Date.parse(`${text}Z`)) * 1000n + BigInt(fraction);

/** A database for the enclosing suite, with sessions that are closed after each test. */
export function useMysql(ownServer?) {
  const db = useDatabase('mysql', ownServer);
  const [sessions, users] = [[], []];
  afterEach(() => Promise.all(sessions.splice(0).map((session) => session.close())));
  afterAll(async () => {
    for (const user of users) await db.sql(`DROP USER ${user}`);
  });
  const open = async (overrides = {}) => {
    const { query = '', ...rest } = overrides;
    const session = await connect({ ...db.connection, url: db.url + query, ...rest });
    sessions.push(session);
    return session;
  };
  return {
    db,
    open,
    async read(source, overrides?) {
      const session = await open(overrides);
      const description = await session.describe(source);
      await session.beginRead(description, { kind: 'own' });
      return { description, ...(await readRows(session, description).finally(() => session.close())) };
    },
    async table(columns, ...rows) {
      const name = uniqueName('t');
      await db.sql(`SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE ${name} (${columns})`);
      if (rows.length > 0) await db.sql(`INSERT INTO ${name} VALUES (${rows.join('), (')})`);
      return name;
    },
    async user(grants, options = '') {
      const login = { username: uniqueName('u'), password: 'pa55-wörd' };
      await db.sql(`CREATE USER ${login.username} IDENTIFIED BY '${login.password}' ${options}`);
      users.push(login.username);
      for (const grant of grants) await db.sql(`GRANT ${grant} TO ${login.username}`);
      return login;
    },
  };
}

export async function readRows(session, description, options = {}) {
  const rows = [];
  const counts = await session.read(description, options, (batch) => void rows.push(...batchToRows(batch)));
  return { rows, counts };
}

export const failure = (code, text = '', transient = false) => ({
  code,
  transient,
  message: expect.stringMatching(text),
});
