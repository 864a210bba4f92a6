import { resolve } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { useStack } from '../../support/stack/index.ts';
import { expectTidy, importOf, readLake } from './lake.ts';

const { SluiceClient } = await import(resolve('dist/client.js'));

const aws = useAws();
const db = useDatabase('postgres');
const incremental = { mode: 'append', checkColumn: 'id' };
const stack = useStack(aws, {
  links: { shop: db },
  configure(sluice) {
    sluice.addJob('landing', importOf('pings', 'pings/dt=${date}', { incremental }), {
      schedule: 'cron(0 2 * * ? *)',
    });
    sluice.addJob('tides', importOf('tides', 'tides', { incremental }));
    expect(() => sluice.addJob('again', importOf('tides', 'x', { incremental, reload: true }))).toThrow(
      /not part of a job/,
    );
  },
});
const idsIn = async (path) => (await readLake(aws, `${stack.filesystem}/${path}`, 'id')).flat();

beforeAll(() => db.sql('CREATE TABLE pings (id int PRIMARY KEY); CREATE TABLE tides (id int PRIMARY KEY)'));

test('a schedule that writes a new directory each night brings each row once, late ones too', async () => {
  await db.sql('INSERT INTO pings VALUES (1), (3)');
  await stack.fire('landing', '2027-03-09T02:00:00Z').ended;
  await db.sql('INSERT INTO pings VALUES (2), (4)');
  await Promise.all([10, 11].map((day) => stack.fire('landing', `2027-03-${day}T02:00:00Z`).ended));
  expect(await idsIn('pings/dt=2027-03-09')).toEqual([1, 3]);
  expect(await idsIn('pings')).toEqual([1, 2, 3, 4]);
  await expectTidy(aws, stack);
});

test('a job goes on after a plain import, and reloads from the command, the client and its input', async () => {
  await db.sql(`INSERT INTO tides SELECT n FROM ${db.series(4)}`);
  await stack.run(importOf('tides', 'tides'));
  await db.sql('INSERT INTO tides VALUES (5)');
  const client = new SluiceClient({ stack: stack.name });
  expect(await client.run('tides')).toMatchObject({
    rows: 1,
    load: 'increment',
    fromValue: '4',
    lastValue: '5',
  });
  const reloads = [
    () => sluiceReport(['job', '--exec', 'tides', '--stack', stack.name, '--', '--reload']),
    () => client.run('tides', { reload: true }),
    () => stack.run(importOf('tides', 'tides', { incremental, reload: true })),
  ];
  for (const [at, reload] of reloads.entries()) {
    await db.sql(`DELETE FROM tides WHERE id = ${at + 1}`);
    expect(await reload()).toMatchObject({ rows: 4 - at, load: 'full' });
  }
  expect(await idsIn('tides')).toEqual([4, 5]);
  await expectTidy(aws, stack);
});
