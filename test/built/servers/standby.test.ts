import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { freePort, startPostgres } from '../../../scripts/servers.ts';
import { sluiceReport } from '../../support/command.ts';
import { openClient, useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { importRows, sessionFor } from '../../support/sessions.ts';

let primary;
let standby;
beforeAll(async () => {
  primary = await startPostgres();
  standby = await startPostgres({ standbyOf: primary, settings: { max_standby_streaming_delay: '0' } });
  return () => Promise.all([standby.stop(), primary.stop()]);
});
const db = useDatabase('postgres', () => primary);
const urlOf = (ports, query = '') =>
  `jdbc:postgresql://${ports.map((port) => `127.0.0.1:${port}`)}/${db.name}${query}`;

let replica;
beforeAll(async () => {
  await db.sql('CREATE TABLE t AS SELECT generate_series(1, 3) AS n');
  await vi.waitFor(async () => {
    replica ??= await openClient('postgres', standby.port, db.name);
    expect(await replica.sql('TABLE t')).toHaveLength(3);
  }, 20_000);
  return replica.close;
});

test.each([
  ['targetServerType=primary', 'f'],
  ['target_session_attrs=read-write', 'f'],
  ['targetServerType=secondary', 't'],
  ['target_session_attrs=read-only', 't'],
])('%s takes only that kind of server', async (query, inRecovery) => {
  const [right, wrong] = inRecovery === 't' ? [standby, primary] : [primary, standby];
  const open = (server) => sessionFor({ ...db, url: urlOf([server.port], `?${query}`) });
  expect(await importRows(await open(right), { table: 't' })).toHaveLength(3);
  await expect(open(wrong)).rejects.toThrow('The URL asks for a');
});

test('the primary is found among several hosts', async () => {
  const url = urlOf([await freePort(), standby.port, primary.port], '?targetServerType=primary');
  const { rows } = await sluiceReport(['eval', ...db.flags.with(1, url), '--query', 'SHOW port']);
  expect(rows).toEqual([[String(primary.port)]]);
});

/** Has the primary remove rows that a slow read of the standby still needs, whenever there is one. */
function conflict(times) {
  const reading = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
  const state = { times, over: false };
  const done = (async () => {
    while (!state.over && state.times > 0) {
      if ((await replica.sql(reading)).length === 0) continue;
      await db.sql('UPDATE t SET n = n');
      await db.sql('VACUUM (TRUNCATE false) t');
      state.times--;
    }
  })();
  onTestFinished(() => ((state.over = true), done));
  return state;
}

const slowImport = () => [
  'import',
  ...db.flags.with(1, urlOf([standby.port])),
  '--query',
  'SELECT n FROM t, pg_sleep(1) WHERE $CONDITIONS',
  '--target-dir',
  join(scratchDirectory(), 'out'),
  '-m',
  '1',
];

test('a read that the standby cancels once is made again', async () => {
  const state = conflict(1);
  expect([(await sluiceReport(slowImport())).rows, state.times]).toEqual([3, 0]);
});

test('a cancelled read names the settings that prevent it', async () => {
  conflict(Infinity);
  const session = await sessionFor({ ...db, url: urlOf([standby.port]) });
  await expect(importRows(session, { query: 'SELECT n FROM t, pg_sleep(60)' })).rejects.toMatchObject({
    transient: true,
    message: expect.stringMatching(/standby cancelled.*hot_standby_feedback/),
  });
});

test('so does a reader that finds the shared snapshot gone', async () => {
  const open = () => sessionFor({ ...db, url: urlOf([standby.port]) });
  const [holder, reader] = [await open(), await open()];
  const description = await holder.describe({ table: 't' });
  await holder.beginRead(description, { kind: 'own' });
  const id = await holder.exportSnapshot();
  await holder.endRead();
  await expect(reader.beginRead(description, { kind: 'exported', id })).rejects.toThrow(
    /standby.*hot_standby_feedback/,
  );
});
