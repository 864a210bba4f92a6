import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { ENGINES, uniqueName, useDatabase } from '../../support/databases.ts';
import { duck } from '../../support/duckdb.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { contents, importArguments, lakeRows, newTarget, refusal, runImport } from '../import/support.ts';

const aws = useAws();

function saved(name, content) {
  const path = join(scratchDirectory(), name);
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

const INITIALS = `import type { Converter } from 'sluice';
const initials: Converter = (fields) => ({
  fields: [...fields],
  convert: (rows) => ({ name: rows.column('name').map((name) => (name as string)[0]) }),
});
export default initials;`;

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);
  beforeAll(async () => {
    await db.sql(`CREATE TABLE people (id int PRIMARY KEY, name text, email text, age int, born date);
      INSERT INTO people SELECT n, concat('Private', n), concat('private', n, '@example.com'), n % 100, '1990-01-01' FROM ${db.series(40_000)}`);
    await db.sql(engine === 'postgres' ? 'ANALYZE people' : 'ANALYZE TABLE people');
  });

  function maskedFork(warehouse, runChecks?) {
    const converters = [
      { type: 'filter', column: 'age', operator: '>=', value: 18 },
      { type: 'hash', columns: ['email'], secret: aws.secrets.set(`key-${engine}`, 'pepper') },
      { type: 'redact', columns: ['born'] },
      { type: 'module', module: saved('initials.ts', INITIALS) },
    ];
    const checks = [{ type: 'range', column: 'age', max: 97, onFail: 'quarantine' }];
    const to = { warehouse, format: 'text', table: { name: 'masked' } };
    return [
      '--stages',
      saved('stages.json', { forks: [{ name: 'masked', to, converters, checks, runChecks }] }),
    ];
  }

  it('feeds a raw table and a masked one from one read', async () => {
    const [raw, warehouse] = [newTarget(), scratchDirectory()];
    const report = await runImport(db, 'people', raw, '-m', '2', '--validate', ...maskedFork(warehouse));
    expect(report).toMatchObject({
      rowsRead: 40_000,
      splits: 2,
      branches: [{ rows: 40_000 }, { rows: 32_000, dropped: 7200, quarantined: 800 }],
    });
    expect(await lakeRows(raw, 'count(DISTINCT email)')).toEqual([['40000']]);
    const text = `read_csv('${warehouse}/masked/part-*', delim = chr(1), header = false)`;
    expect(
      await duck(`SELECT count(DISTINCT column2), min(length(column2)), max(column1) FROM ${text}`),
    ).toEqual([['32000', '64', 'P']]);
    const quarantine = `read_parquet('${warehouse}/masked/_sluice/quarantine/*/*')`;
    expect(
      await duck(`SELECT count(*), min(age), max(name), min(length(email)), max(_reason) FROM ${quarantine}`),
    ).toEqual([['800', 98, 'P', '64', expect.stringContaining('"age" is outside the range')]]);
    expect(JSON.stringify(contents(warehouse))).not.toMatch(/rivate|pepper|1990-01/);
  });

  it('commits no branch when one fails its checks', async () => {
    const [raw, warehouse] = [newTarget(), newTarget()];
    const said = await refusal(
      importArguments(db, 'people', raw, ...maskedFork(warehouse, { maxRejected: 799 })),
    );
    expect(said).toMatch(/Branch "masked" rejected 800 rows/);
    expect([contents(raw), contents(warehouse)]).toEqual([undefined, undefined]);
  });

  it('keeps a masked value out of errors and commit records', async () => {
    const bad = engine === 'postgres' ? 'infinity' : '2025-00-15';
    await db.sql(
      `${engine === 'mysql' ? "SET sql_mode = '';" : ''} CREATE TABLE odd (id int, born date); INSERT INTO odd VALUES (1, '${bad}')`,
    );
    const args = importArguments(
      db,
      'odd',
      newTarget(),
      '--stages',
      saved('stages.json', { converters: [{ type: 'redact', columns: ['born'] }] }),
    );
    expect(await refusal(args)).toMatch(/"born" of table "odd" has a value that its type cannot hold/);
    for (const typed of ['born', '`BORN`', 'odd.born']) {
      expect(await refusal([...args, '--incremental', 'append', '--check-column', typed])).toMatch(
        /"born" is masked/,
      );
    }
  });

  it.each([
    ['--map-column-hive', 'mail=int'],
    ['--escaped-by', '\\0', '--fields-terminated-by', '@'],
  ])("keeps a value that a fork masks out of the raw branch's errors (%s)", async (...flags) => {
    const fork = {
      name: 'masked',
      to: { directory: newTarget() },
      converters: [{ type: 'redact', columns: ['mail'] }],
    };
    const stages = saved('stages.json', {
      converters: [{ type: 'rename', columns: { email: 'mail' } }],
      forks: [fork],
    });
    const target = ['--hive-import', '--warehouse-dir', scratchDirectory(), '--stages', stages];
    const said = await refusal(['import', ...db.flags, '--table', 'people', '-m', '1', ...target, ...flags]);
    expect(said).toMatch(/"mail" has a value that a target cannot hold/);
    expect(said).not.toMatch(/rivate/);
  });

  it('takes any --split-by with one mapper', async () => {
    const query = "SELECT id, 'x' AS blank FROM people p WHERE id < 3";
    const report = await runImport(
      db,
      query,
      newTarget(),
      '-m',
      '1',
      '--split-by',
      'p.age',
      '--partition-by',
      'blank',
    );
    expect(report).toMatchObject({ rows: 2 });
  });

  it.each([['--as-parquetfile'], ['--as-textfile'], ['--as-avrodatafile'], ['--as-sequencefile']])(
    'verify names a changed, a missing and an extra row (%s)',
    async (format) => {
      const table = format.replace(/\W/g, '');
      await db.sql(
        `CREATE TABLE ${table} (id int PRIMARY KEY, name text, born date); INSERT INTO ${table} SELECT id, name, born FROM people WHERE id <> 30000`,
      );
      const flags = [...db.flags, '--table', table, '--target-dir', newTarget(), format];
      await sluiceReport(['import', ...flags]);
      expect(await sluiceReport(['verify', ...flags])).toMatchObject({ agrees: true, sourceRows: 39_999 });

      await db.sql(
        `UPDATE ${table} SET born = NULL WHERE id = 7; DELETE FROM ${table} WHERE id = 20000; INSERT INTO ${table} VALUES (30000, 'new', NULL)`,
      );
      const { status, stdout } = await sluice(['verify', ...flags]);
      expect(status).toBe(1);
      expect(stdout).toMatch(
        /differ in 3 of 40 ranges of id[^]*"7" has other values[^]*"20000" is extra[^]*"30000" is missing/,
      );
    },
  );

  it.each([
    ['int', 'id'],
    ['varchar(9)', "concat('k', id)"],
  ])('verify finds differences at both ends of a key of type %s, and under NULL', async (type, key) => {
    const table = uniqueName('ends');
    await db.sql(`CREATE TABLE ${table} (k ${type}, age int);
      INSERT INTO ${table} SELECT ${key}, age FROM people WHERE id BETWEEN 1000 AND 9999; INSERT INTO ${table} VALUES (NULL, 1)`);
    const flags = [...db.flags, '--table', table, '--target-dir', newTarget()];
    await sluiceReport(['import', ...flags]);
    const [[first, last]] = await db.sql(`SELECT min(k), max(k) FROM ${table}`);
    await db.sql(`UPDATE ${table} SET age = -1 WHERE k IS NULL OR k IN ('${first}', '${last}')`);
    const { differences } = JSON.parse((await sluice(['verify', ...flags, '--json'])).stdout);
    expect(differences.flatMap(({ keys }) => keys)).toEqual(
      ['NULL', first, last].map((each) => ({ key: each, problem: 'changed' })),
    );
  });

  it('verifies one partition of a keyless query, and sees a doubled row', async () => {
    const query = 'SELECT age, born FROM people WHERE id < 300';
    const flags = (day) => [
      ...db.flags,
      '--query',
      query,
      '--warehouse-dir',
      warehouse,
      '--hive-import',
      '--hive-table',
      't',
      '--hive-partition-key',
      'day',
      '--hive-partition-value',
      day,
    ];
    const warehouse = scratchDirectory();
    for (const day of ['a', 'b', 'b']) await sluiceReport(['import', ...flags(day)]);
    expect(await sluiceReport(['verify', ...flags('a')])).toMatchObject({ agrees: true });
    expect(await sluice(['verify', ...flags('b')])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('"0" is extra'),
    });
  });
});
