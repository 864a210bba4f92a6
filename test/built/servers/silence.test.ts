import { once } from 'node:events';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createTable, directoryOf, exportJob, PAD, stepsOf } from '../../servers/tools/export/support.ts';
import { sluiceReport, startSluice } from '../../support/command.ts';
import { ENGINES, useDatabase } from '../../support/databases.ts';
import { proxyTo } from '../../support/proxy.ts';
import { scratchDirectory } from '../../support/scratch.ts';

const databases = ENGINES.map((engine) => useDatabase(engine));

async function importOf(db) {
  const table = await createTable(db, 'id int PRIMARY KEY, pad text');
  await db.sql(`INSERT INTO ${table} SELECT n, '${PAD}' FROM ${db.series(2000)}`);
  return ['--table', table, '--target-dir', join(scratchDirectory(), 'out'), '-m', '1'];
}

/** A server that stops, once, amid the rows that go in one direction. */
async function freezing(db, towardsServer) {
  let frozen = false;
  const { flags } = await proxyTo(db, (chunk, { toServer }) => {
    if (frozen || toServer !== towardsServer || !chunk.includes(PAD)) return undefined;
    frozen = true;
    return 'hold';
  });
  const limited = flags.with(1, `${flags[1]}&socketTimeout=${db.engine === 'postgres' ? 1 : 1000}`);
  return { flags, limited, hasFrozen: () => frozen };
}

test('a read says what it waits for when the server freezes', async () => {
  const notices = databases.map(async (db) => {
    const { flags } = await freezing(db, false);
    const { child, done } = startSluice(['import', ...flags, ...(await importOf(db))]);
    await once(child.stderr, 'readable');
    child.kill('SIGINT');
    return (await done).stderr;
  });
  for (const notice of await Promise.all(notices))
    expect(notice).toMatch(
      /^Waiting for rows of table "t_\w+"\. .*"127.0.0.1".* silent for 10 s\. socketTimeout/,
    );
});

describe.each(databases)('$engine', (db) => {
  test('socketTimeout ends a frozen read, and the next attempt gets every row', async () => {
    const { limited, hasFrozen } = await freezing(db, false);
    const { rows } = await sluiceReport(['import', ...limited, ...(await importOf(db))]);
    expect([hasFrozen(), rows]).toEqual([true, 2000]);
  });

  test('socketTimeout ends a frozen load', async () => {
    const table = await createTable(db, `id int, pad ${db.engine === 'mysql' ? 'mediumtext' : 'text'}`);
    const { limited } = await freezing(db, true);
    const input = directoryOf(`1,${PAD}\n`.repeat(20_000));
    const steps = stepsOf(exportJob(db, input, { table, connect: limited[1] }, { mappers: 1 }));
    await steps.plan();
    await expect(steps.task(0, 0)).rejects.toMatchObject({
      transient: true,
      message: expect.stringMatching(/silent for 1 s.*(COPY|LOAD DATA)/),
    });
  });
});
