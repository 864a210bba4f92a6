// Where ignoring a flag would give other rows than were asked for, the command is refused. Sqoop's harmless cases run.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { createTable } from '../../servers/tools/export/support.ts';
import { sluice } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { argumentsOf, failure, linesIn, output, workplace } from './support.ts';

const db = useDatabase('postgres');
beforeAll(() =>
  db.sql(
    `CREATE TABLE t (id int PRIMARY KEY, at date); INSERT INTO t VALUES (1, '2024-01-01'), (2, '2024-01-02')`,
  ),
);

const args = (line) => argumentsOf(line, { DB: db.flags, LOGIN: db.flags.slice(0, 4) });
const IMPORT = 'import DB --table t';
const CHANGES = `${IMPORT} --incremental lastmodified --check-column at`;
const MERGE = 'merge --new-data a --onto b --target-dir c --merge-key id';

test.concurrent.each([
  [`${IMPORT} --where id=1 --where id=2`, /--where is repeated.*with AND/],
  [`${IMPORT} --columns id --columns at`, /--columns is repeated.*with commas/],
  [`${IMPORT} --map-column-java id=Long --map-column-java at=String`, /is repeated/],
  ['import-all-tables DB --exclude-tables a --exclude-tables t', /is repeated/],
  ['export DB --table t --export-dir d --update-key at --update-key id', /is repeated/],
  [`${CHANGES} --append --merge-key id`, /Remove --append to merge, or --merge-key/],
  [`${IMPORT} --incremental append --check-column at --append --merge-key id`, /Remove --append/],
  [`${IMPORT} --hive-overwrite`, /--hive-overwrite needs --hive-import/],
  [`${IMPORT} --hive-table u`, /--hive-table needs --hive-import.*--target-dir/],
  ['import-all-tables DB --hive-database d', /needs --hive-import.*--warehouse-dir\.$/m],
  [`${IMPORT} --hcatalog-database d`, /needs --hcatalog-table/],
  [`${IMPORT} --hive-import --hcatalog-database d`, /would be in "default".*--hive-database/],
  [`${IMPORT} --hcatalog-table u --hive-database d`, /would be in "default".*--hcatalog-database/],
  [`${MERGE} --input-fields-terminated-by ; --fields-terminated-by ,`, /Leave --fields-terminated-by out/],
  [`${MERGE} --map-column-java id=String`, /Leave --map-column-java out/],
  ['export -D textinputformat.record.delimiter=;', /--input-lines-terminated-by/],
  ['export -D mapreduce.input.pathFilter.class=Recent', /glob/],
])('%s is refused, and writes nothing', async (line, message) => {
  const me = workplace();
  expect(await failure(args(line), me)).toMatch(message);
  expect(readdirSync(me.cwd)).toEqual([]);
});

test.concurrent.each([
  ['--target-dir out --hive-table u --hive-overwrite', 'out', /--hive-table has no effect/],
  ['--incremental append --check-column id --append --merge-key id', 't', /--merge-key has no effect/],
  ['-m 1 -m 2 --where id>0 --where id>0 -libjars a,b -libjars c', 't', /--num-mappers is repeated/],
  ['--hive-import --hive-database d --hcatalog-database D', 'warehouse/d.db/t', /has no effect/],
])('%s runs, with a warning', async (flags, directory, warning) => {
  const me = workplace();
  const result = await sluice(args(`${IMPORT} --columns id ${flags}`), me);
  expect(result).toMatchObject({ status: 0, stderr: expect.stringMatching(warning) });
  expect(linesIn(join(me.cwd, directory))).toEqual(['1', '2']);
});

test.each([
  ['--update-mode replace', /--update-mode is updateonly or allowinsert, not "replace"/],
  ['--update-mode replace --update-key id', /--update-mode is updateonly or allowinsert/],
  ['--update-mode updateonly', /needs --update-key/],
  ['--update-mode allowinsert', /needs --update-key/],
])('export %s is refused, and adds no row', async (flags, message) => {
  const [table, me] = [await createTable(db, 'id int, name text'), workplace({ 'in/a': '1,a\n' })];
  const line = `export DB --table ${table} --export-dir in`;
  expect(await failure(args(`${line} ${flags}`), me)).toMatch(message);
  expect(await db.sql(`SELECT * FROM ${table}`)).toEqual([]);
  await output(args(`${line} --update-mode allowinsert --update-key id`), me);
  expect(await db.sql(`SELECT * FROM ${table}`)).toEqual([['1', 'a']]);
});

test.each(['in', 'in/day=mon'])(
  'export of %s takes only the partition that the flags name',
  async (directory) => {
    const [table, me] = [
      await createTable(db, 'id int'),
      workplace({ 'in/day=mon/a': '1\n', 'in/day=tue/a': '2\n' }),
    ];
    await output(
      args(
        `export DB --table ${table} --export-dir ${directory} --hive-partition-key day --hive-partition-value mon`,
      ),
      me,
    );
    expect(await db.sql(`SELECT * FROM ${table}`)).toEqual([['1']]);
  },
);

test('--help among the overrides shows the help, and does not run the job', async () => {
  const me = workplace();
  await output(args('job --create j -- import LOGIN --table t'), me);
  expect(await output(args('job --exec j -- DB --help'), me)).toMatch(/^usage: sluice import/);
  expect(readdirSync(me.cwd)).toEqual(['home']);
});
