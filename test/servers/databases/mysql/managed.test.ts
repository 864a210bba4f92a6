import { beforeAll, expect, test } from 'vitest';
import { startMysql } from '../../../../scripts/servers.ts';
import { scratchDirectory } from '../../../support/scratch.ts';
import {
  directoryOf,
  PADDED_COLUMNS,
  runExport,
  runImport,
  twoSplits,
  useAccounts,
} from '../../tools/export/support.ts';
import { isMariadb, useMysql } from './support.ts';

/** What hosted and replicated servers are often set to. */
const SETTINGS = {
  'local-infile': '0',
  'log-bin': 'binlog',
  'server-id': '1',
  'lower-case-table-names': '1',
  ...(isMariadb
    ? { 'innodb-force-primary-key': '1', 'gtid-strict-mode': '1' }
    : {
        'sql-require-primary-key': '1',
        'gtid-mode': 'ON',
        'enforce-gtid-consistency': 'ON',
        'disabled-storage-engines': 'MyISAM,MEMORY',
      }),
};

let server;
beforeAll(async () => {
  server = await startMysql({ settings: SETTINGS });
  return server.stop;
});
const { db, table } = useMysql(() => server);
const account = useAccounts(db);

test('an export stages its splits, and an import reads them back', async () => {
  const name = await table(PADDED_COLUMNS);
  const upsert = { table: name.toUpperCase(), updateKey: ['id'], updateMode: 'allowinsert' };
  expect(await runExport(db, twoSplits(), upsert)).toMatchObject({ inserted: 2000, splits: 2 });
  expect(
    await runImport(db, name.toUpperCase(), { directory: scratchDirectory(), mode: 'overwrite' }),
  ).toMatchObject({ rows: 2000 });
});

test.each(['ROW', 'STATEMENT'])('an upsert goes through a temporary table, with a %s log', async (format) => {
  await db.sql(`SET GLOBAL binlog_format = ${format}`);
  const name = await table('id INT PRIMARY KEY, v INT', '1, 1');
  const username = await account(name, 'SELECT, INSERT, UPDATE', { temporary: true });
  await runExport(db, directoryOf('1,7\n2,8\n'), {
    table: name,
    username,
    updateKey: ['id'],
    updateMode: 'allowinsert',
  });
  expect(await db.sql(`SELECT v FROM ${name} ORDER BY id`)).toEqual([['7'], ['8']]);
});
