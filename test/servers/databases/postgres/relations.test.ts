import { describe, expect, it } from 'vitest';
import { uniqueName, useDatabase } from '../../../support/databases.ts';
import { readRows, sessionFor } from '../../../support/sessions.ts';

const db = useDatabase('postgres');
const [OWN, OPEN] = [{ kind: 'own' }, { kind: 'open' }];
const LOST = { code: 'SNAPSHOT_LOST' };

/** A source that a holder and a reader have open under one snapshot. `join` brings another reader in. */
async function shared(source) {
  const holder = await sessionFor(db);
  const description = await holder.describe(source);
  const token = await holder.beginRead(description, OWN);
  const view = { kind: 'exported', id: await holder.exportSnapshot(), token };
  const join = async () => {
    const session = await sessionFor(db);
    expect(await session.beginRead(description, view)).toBe(token);
    return session;
  };
  const read = async (session) => {
    const rows = await readRows(session, description);
    await session.beginRead(description, OPEN);
    return rows.flat();
  };
  return { holder, join, read };
}

async function splitsOf(session, source, request = {}) {
  const description = await session.describe(source);
  const splits = await session.planSplits(description, { count: 3, minRows: 1, by: 'any', ...request });
  const read = async () => {
    const rows = [];
    for (const split of splits) rows.push(...(await readRows(session, description, split)));
    return rows;
  };
  return { description, splits, read };
}

describe('the relations that a snapshot reads', () => {
  it('may gain a child that shows no rows, but none with frozen ones', async () => {
    const t = uniqueName('t');
    await db.sql(`CREATE TABLE ${t} AS SELECT 1 AS n`);
    const { holder, join, read } = await shared({ table: t });
    await db.sql(
      `CREATE TABLE ${t}_empty () INHERITS (${t}); CREATE TABLE ${t}_late () INHERITS (${t}); INSERT INTO ${t}_late VALUES (2)`,
    );
    expect([await read(holder), await read(await join())]).toEqual([[1], [1]]);
    await db.sql(
      `CREATE TABLE ${t}_frozen () INHERITS (${t}); COPY ${t}_frozen FROM PROGRAM 'echo 3' (FREEZE)`,
    );
    await expect(join()).rejects.toMatchObject(LOST);
    await expect(read(holder)).rejects.toMatchObject(LOST);
  });

  it('are not those of a schema that is swapped in, which takes no lock', async () => {
    await db.sql(
      'CREATE SCHEMA live; CREATE SCHEMA staged; CREATE TABLE live.t AS SELECT 1 AS n; CREATE TABLE staged.t (n int)',
    );
    const { holder, join, read } = await shared({ schema: 'live', table: 't' });
    await db.sql(
      'INSERT INTO staged.t VALUES (2); ALTER SCHEMA live RENAME TO gone; ALTER SCHEMA staged RENAME TO live',
    );
    await expect(join()).rejects.toMatchObject(LOST);
    await expect(read(holder)).rejects.toMatchObject(LOST);
  });

  it("include a function's tables, unless those were truncated", async () => {
    await db.sql(`CREATE TABLE inner_rows AS SELECT 1 AS n;
      CREATE FUNCTION all_rows() RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE inner_rows; END'`);
    const { holder, join, read } = await shared({ query: 'SELECT * FROM all_rows()' });
    const reader = await join();
    expect(await read(reader)).toEqual([1]);
    await reader.endRead();
    await db.sql('TRUNCATE inner_rows');
    await expect(read(holder)).rejects.toMatchObject(LOST);
  });

  it.each([
    ['', (t) => `ALTER TABLE ${t} RENAME TO ${t}_old; ALTER TABLE ${t}_new RENAME TO ${t}`],
    ['_v', (t) => `CREATE OR REPLACE VIEW ${t}_v AS TABLE ${t}_new`],
  ])('are taken with their rows when they are swapped in while it waits (%s)', async (suffix, swap) => {
    const [t, session, writer] = [uniqueName('t'), await sessionFor(db), await db.client()];
    await db.sql(
      `CREATE TABLE ${t} AS SELECT 1 AS n; CREATE TABLE ${t}_new (n int); CREATE VIEW ${t}_v AS TABLE ${t}`,
    );
    const description = await session.describe({ table: t + suffix });
    await writer.sql(`BEGIN; INSERT INTO ${t}_new VALUES (2); ${swap(t)}`);
    const begun = session.beginRead(description, OWN);
    const waiting = `SELECT 1 FROM pg_locks WHERE relation = '${t + suffix}'::regclass AND NOT granted`;
    await expect.poll(() => db.sql(waiting), { timeout: 20_000 }).toHaveLength(1);
    await writer.sql('COMMIT');
    await begun;
    expect(await readRows(session, description)).toEqual([[2]]);
  });
});

describe('constraints', () => {
  it('lose no row when a NOT NULL is dropped after planning', async () => {
    await db.sql(
      'CREATE TABLE loosened AS SELECT generate_series(1, 900) AS n; ALTER TABLE loosened ALTER n SET NOT NULL',
    );
    const { splits, read } = await splitsOf(await sessionFor(db), { table: 'loosened' }, { splitBy: 'n' });
    await db.sql('ALTER TABLE loosened ALTER n DROP NOT NULL; INSERT INTO loosened VALUES (NULL)');
    expect([splits.length, (await read()).length]).toEqual([3, 901]);
  });

  it('do not count where partitions do not enforce them', async () => {
    await db.sql(`CREATE TABLE half (id int NOT NULL) PARTITION BY LIST (id); CREATE TABLE half_1 PARTITION OF half DEFAULT;
      INSERT INTO half VALUES (1), (1); ALTER TABLE ONLY half ADD PRIMARY KEY (id)`);
    expect((await (await sessionFor(db)).describe({ table: 'half' })).primaryKey).toEqual([]);
  });
});

// Neither extension is installed. Plain tables stand in for their catalogs.
describe('tables that an extension stores', () => {
  it('are split by time on TimescaleDB, or by primary key without a snapshot', async () => {
    await db.sql(`CREATE TABLE metrics (device int, at date, PRIMARY KEY (device, at)); CREATE TABLE chunk () INHERITS (metrics);
      INSERT INTO chunk SELECT n % 30, '2020-01-01'::date + n FROM ${db.series(900)}; ANALYZE metrics; ANALYZE chunk;
      CREATE SCHEMA timescaledb_information; CREATE TABLE timescaledb_information.dimensions AS SELECT
        'public'::name AS hypertable_schema, 'metrics'::name AS hypertable_name, 1 AS dimension_number, 'at'::name AS column_name`);
    for (const [by, column] of [
      ['any', '"at"'],
      ['primary-key', '"device"'],
    ]) {
      const { splits, read } = await splitsOf(await sessionFor(db), { table: 'metrics' }, { by });
      expect([splits.length, splits[0].condition.split(' ')[0], (await read()).length]).toEqual([
        3,
        column,
        900,
      ]);
    }
  });

  it('are split by primary key on Citus, with no claim to a shared snapshot', async () => {
    await db.sql(`CREATE TABLE spread (id int PRIMARY KEY); INSERT INTO spread SELECT n FROM ${db.series(900)}; ANALYZE spread;
      CREATE TABLE pg_dist_partition AS SELECT 'spread'::regclass AS logicalrelid;
      CREATE FUNCTION citus_table_size(regclass) RETURNS bigint LANGUAGE sql AS 'SELECT 32000::bigint'`);
    const session = await sessionFor(db);
    const { description, splits, read } = await splitsOf(session, { table: 'spread' });
    expect([description.estimatedRows, await session.snapshotSharing(description)]).toEqual([1000, 'none']);
    expect([splits.length, splits[0].condition.split(' ')[0], (await read()).length]).toEqual([
      3,
      '"id"',
      900,
    ]);
  });
});
