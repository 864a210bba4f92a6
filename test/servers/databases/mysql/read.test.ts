import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { BATCH_BYTES, batchByteLength } from '../../../../core/batch/batch.ts';
import { batchToRows } from '../../../../core/batch/values.ts';
import { failure, readRows, useMysql } from './support.ts';

const { db, open, table } = useMysql();
const ROWS = 60_000;
const FULL_PACKET = 0xff_ffff;
// With the row's first byte, its NULL bitmap, its id and the value's length, these end just around a full packet.
const SIZES = [1, 8e6, FULL_PACKET - 11, FULL_PACKET - 10, FULL_PACKET - 9, 2, 17e6, 2 * FULL_PACKET - 15, 3];

beforeAll(() =>
  db.sql(
    `CREATE TABLE many (id INT PRIMARY KEY, v TEXT); INSERT INTO many SELECT n, REPEAT('x', 500) FROM ${db.series(ROWS)}`,
  ),
);

describe.each(['?useSSL=false', '?useSSL=true'])('%s', (query) => {
  const start = async (source = { table: 'many' }, more = '') => {
    const session = await open({ query: query + more });
    const description = await session.describe(source);
    const [[id]] = (await session.query('SELECT CONNECTION_ID()')).rows;
    await session.beginRead(description, { kind: 'own' });
    return { session, description, id };
  };

  test('values past the packet size arrive whole, a few at a time', async () => {
    const name = await table('id INT PRIMARY KEY, size INT', ...SIZES.map((size, at) => `${at}, ${size}`));
    const value = "CAST(LEFT(REPEAT(CONCAT(id, '-abcde'), size DIV 7 + 1), size) AS BINARY)";
    const { session, description } = await start({ query: `SELECT id, ${value} AS v FROM ${name}` });
    const digest = (bytes) => createHash('sha1').update(bytes).digest('hex');
    const digests = [];
    await session.read(description, {}, (batch) => {
      expect(batchByteLength({ ...batch, rows: batch.rows - 1 })).toBeLessThan(2 * BATCH_BYTES);
      digests.push(...batchToRows(batch).map(([, bytes]) => digest(bytes)));
    });
    expect(digests).toEqual(SIZES.map((size, id) => digest(Buffer.alloc(size, `${id}-abcde`))));
  });

  test('a slow consumer holds the server back', async () => {
    const { session, description, id } = await start();
    let next = 1;
    await session.read(description, {}, async ({ columns: [{ words }], rows }) => {
      if (next === 1) {
        await sleep(400);
        expect(await db.sql(`SELECT command FROM information_schema.processlist WHERE id = ${id}`)).toEqual([
          ['Execute'],
        ]);
      }
      expect([words[0], words[rows - 1]]).toEqual([next, next + rows - 1]);
      next += rows;
    });
    expect(next).toBe(ROWS + 1);
  });

  test('an error after the first rows fails the read', async () => {
    const { session, description } = await start({
      query: 'SELECT id, v, 9223372036854725807 + id AS big FROM many',
    });
    let rows = 0;
    await expect(session.read(description, {}, (batch) => void (rows += batch.rows))).rejects.toMatchObject(
      failure('DATABASE', 'out of range'),
    );
    expect([rows > 0, session.usable]).toEqual([true, false]);
  });

  test.each(['CONNECTION', 'QUERY'])('KILL %s is a transient failure', async (what) => {
    const { session, description, id } = await start();
    let killed;
    const reading = session.read(
      description,
      {},
      async () => void (await (killed ??= db.sql(`KILL ${what} ${id}`))),
    );
    await expect(reading).rejects.toMatchObject(failure('CONNECTION', '', true));
  });

  test('socketTimeout ends the wait for a silent server', async () => {
    const condition = 'id = 1 AND SLEEP(2) = 0';
    const { session, description } = await start(undefined, '&socketTimeout=700');
    await expect(readRows(session, description, { condition })).rejects.toMatchObject(
      failure('CONNECTION', 'socketTimeout', true),
    );
  });
});
