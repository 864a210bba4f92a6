import { randomBytes } from 'node:crypto';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { afterAll, beforeAll } from 'vitest';
import { ADMIN } from '../../scripts/servers.ts';

export const ENGINES = ['postgres', 'mysql'];

export function uniqueName(prefix) {
  return `${prefix}_${randomBytes(5).toString('hex')}`;
}

/** A plain driver connection in UTC. `sql` takes several statements, and gives the last one's rows as the server's text. */
export async function openClient(engine, port, database) {
  const settings = { host: '127.0.0.1', port, database, ...ADMIN };
  if (engine === 'postgres') {
    const client = new pg.Client({ ...settings, types: { getTypeParser: () => (text) => text } });
    client.on('error', () => {});
    await client.connect();
    await client.query("SET timezone = 'UTC'");
    return {
      sql: async (text) => [await client.query({ text, rowMode: 'array' })].flat().at(-1).rows,
      close: () => client.end(),
    };
  }
  const typeCast = (field) => field.string('utf8');
  const client = await mysql.createConnection({
    ...settings,
    allowPublicKeyRetrieval: true,
    multipleStatements: true,
    rowsAsArray: true,
    typeCast,
  });
  client.on('error', () => {});
  await client.query("SET time_zone = '+00:00'");
  return {
    async sql(text) {
      const [results, fields] = await client.query(text);
      const several = fields?.some((field) => field === undefined || Array.isArray(field));
      const last = several ? results.at(-1) : results;
      return Array.isArray(last) ? last : [];
    },
    close: async () => client.destroy(),
  };
}

/** A new database for the enclosing suite, on the shared server or on the one that `ownServer` gives. */
export function useDatabase(engine, ownServer?, name = uniqueName('test')) {
  const clients = [];
  const server = () => ownServer?.() ?? JSON.parse(process.env.SLUICE_TEST_SERVERS)[engine];
  const asAdmin = async (statement) => {
    const admin = await openClient(engine, server().port, engine);
    await admin.sql(statement).finally(admin.close);
  };
  const database = {
    engine,
    name,
    get server() {
      return server();
    },
    get url() {
      return `jdbc:${engine === 'postgres' ? 'postgresql' : 'mysql'}://127.0.0.1:${server().port}/${name}`;
    },
    get connection() {
      return { url: database.url, username: ADMIN.user, password: ADMIN.password };
    },
    /** The command's connection flags. */
    get flags() {
      return ['--connect', database.url, '--username', ADMIN.user, '--password', ADMIN.password];
    },
    sql: (text) => clients[0].sql(text),
    /** One more connection, for a concurrent writer or an open transaction. */
    async client() {
      const client = await openClient(engine, server().port, name);
      clients.push(client);
      return client;
    },
    /** A FROM item with one column, `n`, that counts from 1. */
    series(count) {
      if (engine === 'postgres') return `generate_series(1, ${count}) AS series(n)`;
      const places = Array.from(String(Math.max(1, count - 1)), (_, place) => place);
      const digit = (place) => {
        const length = Math.max(1, Math.min(10, Math.ceil(count / 10 ** place)));
        return `(${Array.from({ length }, (_, d) => `SELECT ${d} d`).join(' UNION ALL ')}) d${place}`;
      };
      const n = `1 + ${places.map((place) => `d${place}.d * ${10 ** place}`).join(' + ')}`;
      const digits = places.map(digit).join(', ');
      return `(SELECT ${n} AS n FROM ${digits} WHERE ${n} <= ${count}) AS series`;
    },
  };
  beforeAll(async () => {
    await asAdmin(`CREATE DATABASE ${name}`);
    await database.client();
  });
  afterAll(async () => {
    await Promise.all(clients.map((client) => client.close()));
    // WITH (FORCE) would need PostgreSQL 13.
    if (engine === 'postgres')
      await asAdmin(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`);
    await asAdmin(`DROP DATABASE ${name}`);
  });
  return database;
}
