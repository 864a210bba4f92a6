// The sync suite's servers, their tables, and the changes that it makes to them.
import { execFileSync } from 'node:child_process';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { ADMIN } from '../../scripts/servers.ts';
import { freshOutput } from '../measure.ts';
import type { Counts } from '../peers/debezium.ts';
import { type EngineName, place, Source, startServer, toSources } from '../sources.ts';
import { FACT_SALE, LINEITEM, SCALE, scaled, type Table, UUID_KEYS } from '../tables.ts';

export interface Synced extends Table {
  /** Updates every hundredth row, from a given one. */
  hundredth(offset: number): string;
  /** Aggregates that both engines and DuckDB read alike, and that tie each changing value to its row's key. */
  sums: string;
}

export const SALES: Synced = {
  ...FACT_SALE,
  rows: scaled(FACT_SALE.rows),
  hundredth: (offset) => `SET sale_nums = sale_nums + 1 WHERE id % 100 = ${offset}`,
  sums: 'count(*), sum(id), sum(id * sale_nums), sum(id * ascii(right(prod_name, 1)))',
};
export const LINES: Synced = {
  ...LINEITEM,
  rows: scaled(LINEITEM.rows),
  hundredth: (offset) =>
    `SET l_suppkey = l_suppkey + 1 WHERE (l_orderkey * 4 + l_linenumber) % 100 = ${offset}`,
  sums: 'count(*), sum(l_orderkey * l_linenumber), sum(l_orderkey * l_suppkey), sum(l_extendedprice)',
};
export const UUIDS: Synced = {
  ...UUID_KEYS,
  rows: scaled(UUID_KEYS.rows),
  hundredth: (offset) => `SET serial = -serial WHERE serial % 100 = ${offset}`,
  sums: "count(*), sum(serial), sum(serial * ascii(concat(id, '')))",
};

export const IDLE = {
  database: 'bench_idle',
  tables: Array.from({ length: scaled(500) }, (_, index) => `idle_${index}`),
  rows: 100,
};

/** The changes of one transaction. */
export const MIX: Counts = { inserts: 20, updates: 60, deletes: 20 };
export const PER_TRANSACTION = MIX.inserts + MIX.updates + MIX.deletes;

/** A prime, so that its multiples visit every id once before any comes again. */
const STRIDE = 15_485_863;

const LOGGING = {
  postgres: { wal_level: 'logical', max_slot_wal_keep_size: '20GB', max_replication_slots: '100' },
  mysql: { 'log-bin': 'binlog', 'binlog-format': 'ROW', 'server-id': '1' },
};

const original = (engine: EngineName): string => place(`sync-${SCALE}`, engine);

/** Makes what is missing of the originals. They are kept between runs, and never changed. */
export async function ensureOriginals(engines: readonly EngineName[], tables: Table[]): Promise<void> {
  const sources = toSources({
    // Whatever log it keeps would be copied with the tables.
    postgres: await startServer('postgres', original('postgres'), { max_wal_size: '256MB' }),
    mysql: await startServer('mysql', original('mysql')),
  });
  try {
    const chosen = sources.both.filter(({ engine }) => engines.includes(engine));
    for (const table of tables) sources.ensure(table, chosen);
    for (const source of chosen) ensureIdle(source.sibling(IDLE.database));
  } finally {
    await sources.stop();
  }
}

function ensureIdle(source: Source): void {
  if (source.has(IDLE.tables.at(-1)!)) return;
  const rows = Array.from({ length: IDLE.rows }, (_, index) => newSale(index + 1));
  const [first, ...others] = IDLE.tables;
  const create = (name: string, contents: string): string =>
    `DROP TABLE IF EXISTS ${name}; ${source.createSql(SALES, name)}; INSERT INTO ${name} ${contents}`;
  source.sql(create(first, `VALUES ${rows}`));
  for (const name of others) source.sql(create(name, `SELECT * FROM ${first}`));
}

/** Runs a server that keeps a log on a copy of the originals, so that every run starts from the same rows and pages. */
export async function withCopy(engine: EngineName, work: (source: Source) => Promise<void>): Promise<void> {
  const directory = freshOutput('server');
  execFileSync('cp', ['-a', original(engine), directory]);
  const server = await startServer(engine, directory, LOGGING[engine]);
  await work(new Source(engine, server)).finally(() => server.stop());
}

/** Otherwise PostgreSQL would vacuum during a measurement. */
export function settle(source: Source, { name }: Table): void {
  if (source.engine === 'postgres') source.sql(`VACUUM ANALYZE ${name}`);
}

export function dropSlots(source: Source): void {
  if (source.engine !== 'postgres') return;
  // A reader that has just left may still hold its slot.
  source.sql(`SELECT pg_terminate_backend(active_pid, 10000) FROM pg_replication_slots;
    SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`);
}

/** Commits transactions of `MIX` to `SALES`. Inserts take new ids; updates and deletes are scattered over the first ones. */
export interface Writer {
  commit(transactions: number): Promise<void>;
  close(): Promise<void>;
}

export async function openWriter({ engine, server, database }: Source): Promise<Writer> {
  const login = { host: '127.0.0.1', port: server.port, database, ...ADMIN };
  const client: { query(sql: string): Promise<unknown>; end(): Promise<void> } =
    engine === 'postgres'
      ? await new pg.Client(login).connect()
      : await mysql.createConnection({ ...login, multipleStatements: true });
  let [lastId, scatteredId] = [SALES.rows, 0];
  const scatter = (length: number): number[] =>
    Array.from({ length }, () => 1 + (scatteredId = (scatteredId + STRIDE) % SALES.rows));
  return {
    async commit(transactions) {
      for (let done = 0; done < transactions; done++)
        await client.query(`BEGIN;
          INSERT INTO ${SALES.name} VALUES ${Array.from({ length: MIX.inserts }, () => newSale(++lastId))};
          UPDATE ${SALES.name} SET sale_nums = sale_nums + 1 WHERE id IN (${scatter(MIX.updates)});
          DELETE FROM ${SALES.name} WHERE id IN (${scatter(MIX.deletes)});
          COMMIT`);
    },
    close: () => client.end(),
  };
}

function newSale(id: number): string {
  const time = new Date(Date.UTC(2020, 0) + id * 1000).toISOString().slice(0, 19);
  return `(${id}, '${time}', 'PROD${id % 10}', ${id % 101})`;
}
