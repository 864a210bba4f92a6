// The flag that a reader's refusal names works for every tool that reads.
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { sluiceReport } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { sqoopSequenceFile } from './old-files.ts';
import { argumentsOf, failure, linesIn, output, workplace } from './support.ts';

const db = useDatabase('postgres');
beforeAll(() =>
  db.sql(`CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'é'), (2, NULL);
    CREATE TABLE days AS SELECT 1 AS id, date '1000-01-01' AS day`),
);

const args = (line) => argumentsOf(line, { DB: db.flags });
const MERGE = 'merge --merge-key id --target-dir merged';

async function followAdvice(line, flags, me) {
  expect(await failure(args(line), me)).toContain(flags.split(' ')[0]);
  return sluiceReport(args(`${line} ${flags}`), me);
}

describe.each([
  ['--input-encoding utf-16le', Buffer.from('1,é\n2,null\n', 'utf16le')],
  ['--input-encoding windows-1252', Buffer.from('1,é\n2,null\n', 'latin1')],
  ['--input-writer psql-csv', '1,"é"\n2,\n'],
  ['--skip-lines 1', 'id,nmae\n1,é\n2,null\n'],
  ['--input-null-string \\N', '1,é\n2,\\N\n'],
])('%s', (flags, text) => {
  test.concurrent('verify', async () => {
    const me = workplace({ 'old/a': text });
    expect(await followAdvice('verify DB --table t --target-dir old', flags, me)).toMatchObject({
      agrees: true,
    });
  });

  test.concurrent.each(['--new-data ours --onto old', '--new-data old --onto ours'])(
    'merge %s',
    async (sides) => {
      const me = workplace({ 'old/a': text });
      await output(args(`import DB --target-dir ours -e "SELECT 3 AS id, 'c' AS name"`), me);
      await followAdvice(`${MERGE} ${sides}`, flags, me);
      expect(linesIn(join(me.cwd, 'merged'))).toEqual(['1,é', '2,null', '3,c']);
    },
  );

  test.concurrent('import --merge-key', async () => {
    const me = workplace({ 'old/a': text });
    const line = 'import DB --table t --where id=1 --target-dir old --merge-key id';
    const own = flags.replace('input-null', 'null');
    expect(await failure(args(line), me)).toContain(
      own === flags ? flags.split(' ')[0] : 'leave "input-" out',
    );
    expect(await sluiceReport(args(`${line} ${own}`), me)).toMatchObject({ replaced: 1 });
    expect(await sluiceReport(args('verify DB --table t --target-dir old'), me)).toMatchObject({
      agrees: true,
    });
  });
});

test('--input-calendar, for verify and --onto', async () => {
  const me = workplace({ 'old/a': sqoopSequenceFile({ day: -354_280 * 86_400_000 }) });
  await followAdvice('verify DB --table days --target-dir old', '--input-calendar julian', me);
  await output(args('import DB --table days --where id=0 --target-dir ours --as-parquetfile'), me);
  await followAdvice(`${MERGE} --new-data ours --onto old`, '--input-calendar julian', me);
  expect(await sluiceReport(args('verify DB --table days --target-dir merged'), me)).toMatchObject({
    datasetRows: 1,
  });
});

test("a writer's own separator and side files", async () => {
  const me = workplace({ 'old/t.txt': '1\té\n2\t\\N\n', 'old/t.sql': 'CREATE TABLE t (id int);\n' });
  await sluiceReport(args('verify DB --table t --target-dir old --input-writer mysqldump'), me);
  await output(args('import DB --table t --where id=1 --target-dir ours'), me);
  await output(args(`${MERGE} --new-data ours --onto old --input-writer mysqldump`), me);
  expect(linesIn(join(me.cwd, 'merged'))).toEqual(['1,é', '2,null']);
});

test("one writer's settings reach another's side only if --input-side says so", async () => {
  const me = workplace({ 'csv/a': '1,"null"\n2,\n', 'sqoop/a': '3,null\n4,\n' });
  await output(args('import DB --table t --where 1=0 --append --target-dir sqoop'), me);
  for (const [side, sides] of [
    ['new-data', '--new-data csv --onto sqoop'],
    ['onto', '--new-data sqoop --onto csv'],
  ]) {
    await followAdvice(
      `merge --merge-key id --target-dir ${side} ${sides} --input-writer psql-csv`,
      `--input-side ${side}`,
      me,
    );
    expect(linesIn(join(me.cwd, side))).toEqual(['1,"null"', '2,null', '3,null', '4,']);
  }
});

test("an old script's stray --input-null-string does not turn NULL into a string", async () => {
  const me = workplace({ 'old/a': '1,x\n2,null\n' });
  await output(
    args('import DB --table t --where id=1 --target-dir old --merge-key id --input-null-string \\N'),
    me,
  );
  expect(linesIn(join(me.cwd, 'old'))).toEqual(['1,é', '2,null']);
});
