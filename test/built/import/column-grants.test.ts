import { expect, it } from 'vitest';
import { sluiceReport } from '../../support/command.ts';
import { uniqueName, useDatabase } from '../../support/databases.ts';
import { contents, importArguments, lakeRows, newTarget, refusal } from './support.ts';

const db = useDatabase('mysql');

async function importedByColumnGrants() {
  const [table, user, target] = [uniqueName('t'), uniqueName('u'), newTarget()];
  await db.sql(`CREATE TABLE ${table} (id int PRIMARY KEY, secret text, other int); INSERT INTO ${table} VALUES (1, 'x', 0);
    CREATE USER ${user} IDENTIFIED BY 'pw'; GRANT SELECT (id, secret) ON ${table} TO ${user}`);
  const args = (...more) =>
    importArguments({ flags: db.flags.with(3, user).with(5, 'pw') }, table, target, ...more);
  await sluiceReport(args());
  return { table, user, target, args };
}

it('refuses to go on without a column that the MySQL account may no longer read', async () => {
  const { table, user, target, args } = await importedByColumnGrants();
  await db.sql(`REVOKE SELECT (secret) ON ${table} FROM ${user}`);
  const before = contents(target);
  for (const each of [
    args('--merge-key', 'id'),
    args('--append'),
    args('--delete-target-dir'),
    args().with(0, 'verify'),
  ])
    expect(await refusal(each)).toMatch(/"secret", which this account may not read.*Grant SELECT.*--columns/);
  expect(contents(target)).toEqual(before);

  await sluiceReport(args('--append', '--columns', 'id'));
  await db.sql(`GRANT SELECT (secret) ON ${table} TO ${user}`);
  await sluiceReport(args('--merge-key', 'id'));
  expect(await lakeRows(target, 'id, secret')).toEqual([['1', 'x']]);
});

it('goes on without a column that was dropped', async () => {
  const { table, target, args } = await importedByColumnGrants();
  await db.sql(`ALTER TABLE ${table} DROP secret`);
  await sluiceReport(args('--merge-key', 'id'));
  expect(await lakeRows(target, 'id, secret')).toEqual([['1', null]]);
});
