import { expect, test } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { useDatabase } from '../../support/databases.ts';
import { useStack } from '../../support/stack/index.ts';
import { expectTidy, readLake } from './lake.ts';

// The history is the same for any number of tables. SLUICE_TABLES=2000 shows it at full size, in a few minutes.
const TABLES = Number(process.env.SLUICE_TABLES ?? 60);

const aws = useAws();
const db = useDatabase('postgres');
const stack = useStack(aws, { links: { shop: db } });

async function importTables(schema, count) {
  await db.sql(`CREATE SCHEMA ${schema}`);
  for (let table = 0; table < count; table++)
    await db.sql(
      `CREATE TABLE ${schema}.t${table} (id int PRIMARY KEY); INSERT INTO ${schema}.t${table} SELECT generate_series(1, 30)`,
    );
  const from = { link: 'shop', schema };
  const execution = await stack.start({
    tool: 'import-all-tables',
    from,
    to: { warehouse: schema },
    driver: { splitLimit: 10 },
  }).ended;
  expect(execution.output ?? execution.cause).toMatchObject({
    rows: count * 30,
    splits: count * 3,
    consistency: 'snapshot',
  });
  expect(await readLake(aws, `${stack.filesystem}/${schema}/t${count - 1}`, 'sum(id)')).toEqual([['465']]);
  await expectTidy(aws, stack);
  return execution.events;
}

test(
  "many tables of several splits each take no more of an execution's history than a few",
  { timeout: 1_800_000 },
  async () => {
    const [few, many] = [await importTables('few', 8), await importTables('many', TABLES)];
    expect(many).toBeLessThan(few * 1.5);
    expect(many).toBeLessThan(1000);
  },
);
