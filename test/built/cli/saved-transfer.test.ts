import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { useDatabase } from '../../support/databases.ts';
import { failure, workplace } from './support.ts';

const { SluiceClient } = await import(resolve('dist/client.js'));

const db = useDatabase('postgres');

test("job --exec names a transfer job's keys, and an import's flags", async () => {
  await db.sql('CREATE TABLE tides AS SELECT 1 AS id');
  const place = workplace({ 'tides/part-m-00000': '1\n' });
  const { url: connect, username, password } = db.connection;
  const from = { connect, username, table: 'tides' };
  const to = { directory: resolve(place.cwd, 'tides') };
  const { jobs } = new SluiceClient({ home: place.env.SLUICE_HOME });
  await jobs.create({ name: 'import', job: { tool: 'import', from, to } });
  await jobs.create({
    name: 'transfer',
    job: { tool: 'transfer', from: { kind: 'sql', ...from }, to: { kind: 'directory', ...to } },
  });

  for (const more of [[], ['--dry-run']]) {
    const run = (name) => failure(['job', '--exec', name, '--password', password, ...more], place);
    expect(await run('transfer')).toContain('or `to.mode: "append"` to add to it');
    expect(await run('import')).toContain('or --append to add to it');
  }
});
