import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sluice } from '../../support/command.ts';
import { ENGINES, useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { failure, output, textIn } from './support.ts';

test('version, help and metastore need no database', async () => {
  expect(await output(['version'])).toBe(
    `Sluice ${JSON.parse(readFileSync('package.json', 'utf8')).version}\n`,
  );
  expect(await output(['help'])).toContain('import-all-tables');
  expect(await output(['export', '--help'])).toBe(await output(['help', 'export']));
  expect(await output(['metastore', '--shutdown'])).toContain('--meta-connect');
  expect(await failure([])).toContain('sluice help');
});

test.each([
  [['import', '--connect', 'jdbc:oracle:thin:@db:1521:x', '--table', 't'], /oracle/i],
  [['import', '--validator', 'Own'], /--validator is refused/],
  [['list-tables', '--link', 'shop', '--stack', 'prod'], /list-tables runs only on this machine/],
  [['job', '--list', '--meta-connect', 'jdbc:hsqldb:hsql://meta:16000/sqoop'], /no metastore database/],
])('%j fails with one line', async (args, message) => {
  expect(await failure(args)).toMatch(message);
});

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);
  const bytes = (hex) => (engine === 'postgres' ? `'\\x${hex}'` : `x'${hex}'`);

  beforeAll(async () => {
    const [binary, flag] = engine === 'postgres' ? ['bytea', 'boolean'] : ['blob', 'bit(1)'];
    await db.sql(`CREATE TABLE pet_notes (id int PRIMARY KEY, note varchar(30), chip bigint, fee decimal(7,2),
        weight double precision, born date, photo ${binary}, tame ${flag});
      INSERT INTO pet_notes VALUES
        (1, 'a, "b"\nc', 9007199254740993, 12.50, 1e-7, '2021-02-03', ${bytes('00ff')}, true),
        (2, 'null', -1, 0, 2.5, '1999-12-31', ${bytes('')}, false),
        (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
      CREATE TABLE tally (n int)`);
  });

  test('list-tables and list-databases print one name on each line', async () => {
    expect((await output(['list-tables', ...db.flags])).split('\n').sort()).toEqual([
      '',
      'pet_notes',
      'tally',
    ]);
    expect((await output(['list-databases', ...db.flags])).split('\n')).toContain(db.name);
  });

  test("eval prints Sqoop's table, and commits changes", async () => {
    const rule = '-'.repeat(24);
    expect(
      await output(['eval', ...db.flags, '-e', 'SELECT note FROM pet_notes WHERE id > 1 ORDER BY id']),
    ).toBe(
      [
        rule,
        '| note                 | ',
        rule,
        '| null                 | ',
        '| (null)               | ',
        rule,
        '',
      ].join('\n'),
    );
    expect(await sluice(['eval', ...db.flags, '--query', 'INSERT INTO tally VALUES (1), (2)'])).toMatchObject(
      {
        status: 0,
        stdout: '',
        stderr: '2 row(s) updated.\n',
      },
    );
    expect(
      JSON.parse(await output(['eval', ...db.flags, '--json', '-e', 'SELECT SUM(n) AS total FROM tally'])),
    ).toEqual({
      columns: ['total'],
      rows: [['3']],
    });
    expect(await failure(['eval', ...db.flags, '-e', 'SELECT * FROM absent'])).toContain('absent');
  });

  test('create-hive-table makes a table that --hcatalog-table then fills', async () => {
    const cwd = scratchDirectory();
    const source = [...db.flags, '--table', 'pet_notes', '--columns', 'id,fee'];
    expect(await failure(['import', ...source, '--hcatalog-table', 'pets'], { cwd })).toContain('pets');
    await output(['create-hive-table', ...source, '--hive-table', 'pets', '--fields-terminated-by', '|'], {
      cwd,
    });
    await output(['import', ...source, '--hcatalog-table', 'pets', '--where', 'id = 1'], { cwd });
    expect(textIn(join(cwd, 'warehouse/pets'))).toBe('1|12.50\n');
  });

  test.each([
    ['pet_notes', []],
    ['pet_notes', ['--enclosed-by', '"', '--escaped-by', '\\\\', '--lines-terminated-by', '~']],
    ['warehouse/pet_notes', ['--hive-import', '--null-string', '\\\\N', '--null-non-string', '\\\\N']],
  ])('the code from codegen compiles, and reads %s %j', async (directory, flags) => {
    const cwd = scratchDirectory();
    const args = [...db.flags, '--table', 'pet_notes', ...flags];
    await output(['import', ...args], { cwd });
    expect(await output(['codegen', ...args, '--outdir', 'src', '--bindir', 'unused'], { cwd })).toBe(
      'src/pet_notes.ts\n',
    );
    writeFileSync(
      join(cwd, 'src/use.ts'),
      "import type { PetNotes } from './pet_notes.js';\nexport const chip = (row: PetNotes): bigint | null => row.chip;\n",
    );
    const strict = ['--strict', '--noUncheckedIndexedAccess', '--noUnusedLocals', '--target', 'es2022'];
    execFileSync(resolve('node_modules/.bin/tsc'), [...strict, '--outDir', 'out', 'src/use.ts'], {
      cwd,
      stdio: 'inherit',
    });

    const { parsePetNotes } = await import(join(cwd, 'out/pet_notes.js'));
    expect([...parsePetNotes(textIn(join(cwd, directory)))].map(Object.values)).toEqual([
      [1, 'a, "b"\nc', 9007199254740993n, '12.50', 1e-7, '2021-02-03', Uint8Array.of(0, 255), true],
      [2, 'null', -1n, '0.00', 2.5, '1999-12-31', Uint8Array.of(), false],
      [3, null, null, null, null, null, null, null],
    ]);
    expect(() => [...parsePetNotes('1')]).toThrow('Record 1 has 1 fields');
  });
});
