import { expect, test } from 'vitest';
import { failure, useMysql } from './support.ts';

const { db, open, read, table, user } = useMysql();

test('a table is found in another letter case, in quotes or with its database', async () => {
  const name = await table('v INT', '1');
  for (const typed of [name.toUpperCase(), `\`${name}\``, `${db.name}.${name}`])
    expect((await read({ table: typed })).rows).toEqual([[1]]);
  const url = db.url.replace(db.name, '');
  expect((await read({ table: name, schema: db.name }, { url })).rows).toEqual([[1]]);
  await expect(read({ table: name }, { url })).rejects.toMatchObject(failure('USAGE', 'names no database'));
});

test('generated and invisible columns are read', async () => {
  const name = await table(
    'a INT, b INT AS (a + 1) VIRTUAL, c INT AS (a + 2) STORED, d INT DEFAULT 9 INVISIBLE',
  );
  await db.sql(`INSERT INTO ${name} (a) VALUES (1)`);
  expect((await read({ table: name })).rows).toEqual([[1, 2, 3, 9]]);
});

test('the key that MySQL generates is read only on request', async () => {
  // This is what `sql_generate_invisible_primary_key` makes, in words that MariaDB takes too.
  const name = await table(
    'my_row_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY, v INT',
    '7',
  );
  expect(await read({ table: name })).toMatchObject({
    rows: [[7]],
    description: { primaryKey: ['my_row_id'] },
  });
  expect((await read({ table: name, columns: ['v', 'my_row_id'] })).rows).toEqual([[7, 1n]]);
});

test("a table's size is not remembered from when it was empty", async () => {
  const [session, name] = [await open(), await table('v TEXT')];
  await session.describe({ table: name });
  await db.sql(`INSERT INTO ${name} SELECT REPEAT('x', 1000) FROM ${db.series(100)}`);
  const { estimatedBytes, estimatedRows } = await session.describe({ table: name });
  expect(estimatedBytes / estimatedRows).toBeGreaterThan(100);
});

test('views, partitioned tables and queries give each row once', async () => {
  await db.sql(`CREATE TABLE parts (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 3; INSERT INTO parts VALUES (1), (2), (3), (4);
    CREATE VIEW evens AS SELECT id FROM parts WHERE id % 2 = 0`);
  const summary = async (source) => {
    const { description, rows } = await read(source);
    return [description.kind, description.primaryKey, rows.flat().sort()];
  };
  expect(await summary({ table: 'parts' })).toEqual(['table', ['id'], [1, 2, 3, 4]]);
  expect(await summary({ table: 'evens', where: 'id > 2 -- note' })).toEqual(['view', [], [4]]);
  expect(
    await summary({
      query: 'WITH c AS (SELECT id FROM parts) SELECT * FROM c WHERE id < 3 AND $CONDITIONS;',
    }),
  ).toEqual(['query', [], [1, 2]]);
});

test('a unique key stands in for the primary key only if it has no NULLs', async () => {
  const keyOf = async (columns) => (await read({ table: await table(columns) })).description.primaryKey;
  expect(await keyOf('a INT NOT NULL UNIQUE, b INT, c INT, PRIMARY KEY (c, b)')).toEqual(['c', 'b']);
  expect(await keyOf('a INT UNIQUE, b INT NOT NULL UNIQUE')).toEqual(['b']);
  expect(await keyOf('a INT UNIQUE, b INT NOT NULL, KEY (b)')).toEqual([]);
});

test('an account reads the columns that it is granted, and describes those that it only writes', async () => {
  const name = await table('id INT PRIMARY KEY, secret DECIMAL(9,2)', '1, 2');
  const login = await user([`SELECT (id), INSERT ON ${name}`]);
  expect((await read({ table: name, columns: ['ID'] }, login)).rows).toEqual([[1]]);
  await expect(read({ table: name }, login)).rejects.toMatchObject(failure('DENIED', 'secret'));
  const writer = await open(await user([`INSERT ON ${name}`]));
  expect((await writer.describe({ table: name })).fields).toEqual(
    (await read({ table: name })).description.fields,
  );
});

test('an account that sees only a view reads it', async () => {
  await db.sql(`CREATE VIEW shown AS SELECT * FROM ${await table('v INT', '1')}`);
  expect((await read({ table: 'shown' }, await user(['SELECT ON shown']))).rows).toEqual([[1]]);
});

test('a read holds off rewrites, and cannot write', async () => {
  const [session, name] = [await open(), await table('a INT')];
  await session.beginRead(await session.describe({ table: name }), { kind: 'own' });
  await expect(db.sql(`SET lock_wait_timeout = 1; TRUNCATE ${name}`)).rejects.toThrow('Lock wait timeout');
  await expect(session.query(`INSERT INTO ${name} VALUES (1)`)).rejects.toThrow('READ ONLY');
  await session.endRead();
  expect((await session.query(`INSERT INTO ${name} VALUES (1), (2)`)).affectedRows).toBe(2);
});

test('lists and plain queries', async () => {
  const [session, name] = [await open(), await table('a VARCHAR(7), b DECIMAL(4,2)', 'NULL, 1')];
  await db.sql(`CREATE VIEW listed AS SELECT 1; CREATE PROCEDURE twice() BEGIN SELECT 1 AS a; SELECT 2; END`);
  expect(await session.listDatabases()).toContain(db.name);
  expect((await session.listTables()).map((one) => one.name)).toEqual(
    expect.arrayContaining([name, 'listed']),
  );
  expect(await session.query(`SELECT * FROM ${name}`)).toMatchObject({
    columns: [
      { name: 'a', displaySize: 7 },
      { name: 'b', displaySize: 6 },
    ],
    rows: [[null, '1.00']],
  });
  expect((await session.query('CALL twice()')).rows).toEqual([['1']]);
});

test("activity gives the server's clock and zone, and the open writers where the account may see them", async () => {
  const [session, writer, name] = [await open(), await db.client(), await table('a INT')];
  const [[id]] = await writer.sql(
    `BEGIN; INSERT INTO ${name} VALUES (1); DO SLEEP(0.2); SELECT CONNECTION_ID()`,
  );
  const ofWriter = async () => (await session.activity()).open.find((one) => one.id.startsWith(`${id}@`));
  // The server refreshes its list only after 0.1 s without a look at it.
  await expect.poll(ofWriter, { interval: 300, timeout: 20_000 }).toBeDefined();
  expect((await ofWriter()).ageSeconds).toBeLessThan(60);
  const seen = await (await open(await user([`SELECT ON ${name}`]))).activity();
  expect(seen).toMatchObject({ zoneOffsetSeconds: -12_600, open: [], complete: false });
  expect(Math.abs(seen.nowMicros / 1000 - Date.now())).toBeLessThan(60_000);
  expect((await session.query('SELECT @@time_zone')).rows).toEqual([['+00:00']]);
  await writer.sql('ROLLBACK');
});
