import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ENGINES, useDatabase } from '../support/databases.ts';
import { duck } from '../support/duckdb.ts';
import { listKinds } from './source-and-sink.ts';
import { driver, lake, listRows, testSource, to } from './source.ts';

/** Cases that read the table `items` on each engine. `toJob` takes the connection's settings. */
const onDatabases = (kind, toJob) =>
  ENGINES.map((engine) => ({
    name: `${kind} on ${engine}`,
    rows: 40_000,
    use(rows) {
      const db = useDatabase(engine);
      beforeAll(() =>
        db.sql(`CREATE TABLE items (id int PRIMARY KEY, name varchar(20));
          INSERT INTO items SELECT n, concat('name ', n) FROM ${db.series(rows)};
          ANALYZE ${engine === 'mysql' ? 'TABLE' : ''} items`),
      );
      return () => ({ ...toJob({ connect: db.url, username: db.connection.username }), driver });
    },
  }));

const CASES = {
  sql: onDatabases('sql', (from) => ({ tool: 'import', from: { ...from, table: 'items' }, to })),
  sync: onDatabases('sync', (from) => ({ tool: 'sync', from, to: { warehouse: to.directory } })),
  files: [
    {
      name: 'files',
      rows: 3000,
      // It leaves the signal to its output, which fails once that has fired.
      use(rows) {
        const from = { newData: join(lake, 'new'), onto: join(lake, 'old') };
        // Small files go into one split, unless there are very many.
        const files = 150;
        const write = (directory, part) =>
          duck(`COPY (SELECT n::int AS id, 'name ' || n AS name FROM range(${part + 1}, ${rows + 1}, ${files}) t(n))
            TO '${directory}/part-${part}.parquet'`);
        beforeAll(async () => {
          for (const directory of Object.values(from)) mkdirSync(directory);
          await write(from.onto, 0);
          for (let part = 0; part < files; part++) await write(from.newData, part);
        });
        return () => ({ tool: 'merge', from, to: { ...to, mergeKey: ['id'] }, driver });
      },
    },
  ],
  // In test/kafka/source/contract.test.ts.
  kafka: [],
  module: [
    {
      name: 'module',
      rows: 30,
      use: (rows) => () => ({
        tool: 'transfer',
        from: {
          kind: 'module',
          module: resolve('test/support/toy/source.ts'),
          options: { journals: { items: listRows(rows) } },
        },
        to: { kind: 'directory', ...to },
      }),
    },
  ],
};

test('every kind of source has a case', () => {
  expect(Object.keys(CASES).sort()).toEqual(listKinds('core/sources').sort());
});

describe.each(Object.values(CASES).flat())('the source $name', testSource);
