import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluice, sluiceReport, startSluice } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { duck, parquetIn } from '../../support/duckdb.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { everythingIn, failure, linesIn, output } from './support.ts';

const aws = useAws();
const db = useDatabase('postgres');

beforeAll(() =>
  db.sql(`CREATE TABLE buoys AS SELECT n AS id FROM ${db.series(3)};
    CREATE VIEW slow AS SELECT id, pg_sleep(60)::text AS nap FROM buoys`),
);

/** A working directory with a password file, and a home of its own. */
function user() {
  const cwd = scratchDirectory();
  const { url, username, password } = db.connection;
  writeFileSync(join(cwd, 'password'), password);
  const login = ['--connect', url, '--username', username, '--password-file', 'password'];
  return { cwd, env: { SLUICE_HOME: join(cwd, 'home') }, login };
}

describe('saved jobs', () => {
  test('are created, listed, shown, run from another directory, and deleted', async () => {
    const me = user();
    const create = [
      'job',
      '--create',
      'a/b c',
      '--',
      'import',
      ...me.login,
      '--table',
      'buoys',
      '--delete-target-dir',
    ];
    await output(create, me);
    expect(await failure(create, me)).toContain('already exists');
    expect(await output(['job', '--list'], me)).toBe('Available jobs:\n  a/b c\n');
    const shown = await output(['job', '--show', 'a/b c'], me);
    expect(shown).toMatch(/^Job: a\/b c\nTool: import\nOptions:\n-{28}\n/);
    expect(shown.split('\n')).toEqual(
      expect.arrayContaining(['db.table = buoys', `db.connect.string = ${db.url}`]),
    );

    const elsewhere = { cwd: scratchDirectory(), env: { ...me.env, SLUICE_FS: scratchDirectory() } };
    await output(['job', '--exec', 'a/b c', '--', '--where', 'id = 2'], elsewhere);
    expect(linesIn(join(me.cwd, 'buoys'))).toEqual(['2']);
    await output(['job', '--exec', 'a/b c'], elsewhere);
    expect(linesIn(join(me.cwd, 'buoys'))).toEqual(['1', '2', '3']);
    const history = JSON.parse(await output(['job', '--history', 'a/b c', '--json'], me));
    expect(history).toMatchObject([
      { state: 'succeeded', rows: 3 },
      { state: 'succeeded', rows: 1 },
    ]);

    await output(['job', '--delete', 'a/b c'], me);
    expect(await failure(['job', '--exec', 'a/b c'], me)).toContain('no job named');
    expect(await failure(['job', '--history', 'other'], me)).toContain('no job named');
  });

  test('go on from their last value, even into an emptied target, where a plain command prints it', async () => {
    const me = user();
    await db.sql('CREATE TABLE pings (id int PRIMARY KEY); INSERT INTO pings VALUES (1), (2)');
    const args = [
      'import',
      ...me.login,
      '--table',
      'pings',
      '--incremental',
      'append',
      '--check-column',
      'id',
      '--last-value',
      '1',
    ];
    expect((await sluice([...args, '--target-dir', 'plain'], me)).stderr).toContain(
      '\n --incremental append\n --check-column id\n --last-value 2\n',
    );

    await output(['job', '--create', 'j', '--', ...args], me);
    await output(['job', '--exec', 'j'], me);
    await db.sql('INSERT INTO pings VALUES (3)');
    await output(['job', '--exec', 'j'], me);
    expect(linesIn(join(me.cwd, 'pings'))).toEqual(['2', '3']);
    expect(await output(['job', '--show', 'j'], me)).toContain('\nincremental.last.value = 3\n');

    rmSync(join(me.cwd, 'pings'), { recursive: true });
    await db.sql('INSERT INTO pings VALUES (4)');
    await output(['job', '--exec', 'j'], me);
    expect(linesIn(join(me.cwd, 'pings'))).toEqual(['4']);
    await output(['job', '--exec', 'j', '--', '--last-value', '2', '--target-dir', 'again'], me);
    expect(linesIn(join(me.cwd, 'again'))).toEqual(['3', '4']);
  });

  test('never hold a password, and ask for it at each run', async () => {
    const me = { cwd: scratchDirectory(), env: { SLUICE_HOME: scratchDirectory() } };
    const { password } = db.connection;
    const created = await sluice(
      ['job', '--create', 'j', '--', 'import', ...db.flags, '--table', 'buoys', '--append'],
      me,
    );
    expect(created).toMatchObject({ status: 0, stderr: expect.stringContaining('not saved') });
    expect(await failure(['job', '--exec', 'j'], me)).toContain('A password is needed');
    await output(['job', '--exec', 'j'], { ...me, input: `${password}\n` });
    await output(['job', '--exec', 'j', '--', '--password', password], me);
    expect(linesIn(join(me.cwd, 'buoys'))).toHaveLength(6);
    expect(everythingIn(me.env.SLUICE_HOME)).not.toContain(password);
  });

  test('are shared through --meta-connect, where one of two creators wins', async () => {
    const [me, you] = [user(), user()];
    const job = ['job', '--meta-connect', `${aws.s3.createBucket()}/meta`];
    const create = (who) =>
      sluice([...job, '--create', 'j', '--', 'import', ...who.login, '--table', 'buoys'], who);
    const results = await Promise.all([create(me), create(you)]);
    expect(results.map(({ status }) => status).sort()).toEqual([0, 1]);
    await output([...job, '--exec', 'j'], you);
    expect(await output([...job, '--history', 'j'], me)).toMatch(/succeeded +3 /);
  });

  test('of a later format version are refused', async () => {
    const me = user();
    await output(['job', '--create', 'j', '--', 'import', ...me.login, '--table', 'buoys'], me);
    const path = join(me.cwd, 'home/jobs/j.json');
    const saved = JSON.parse(readFileSync(path, 'utf8'));
    expect(saved.formatVersion).toBe(1);
    writeFileSync(path, JSON.stringify({ ...saved, formatVersion: 2 }));
    expect(await failure(['job', '--exec', 'j'], me)).toContain('format version');
  });
});

test('links serve flags and a JSON job', async () => {
  const me = user();
  await output(['link', '--create', 'sea', ...me.login], me);
  await output(['link', 'create', 'lake', '--location', 'first'], me);
  await output(['link', '--update', 'lake', '--location', 'lake'], me);
  expect(await failure(['link', '--create', 'other', ...db.flags], me)).toContain('never holds a password');
  expect(await output(['link', '--list'], me)).toMatch(/lake +local .*\nsea +postgresql /);

  const elsewhere = { ...me, cwd: scratchDirectory() };
  await output(['import', '--link', 'sea', '--table', 'buoys', '--lake-link', 'lake'], elsewhere);
  expect(linesIn(join(me.cwd, 'lake/buoys'))).toEqual(['1', '2', '3']);
  const job = {
    $schema: 'job.json',
    tool: 'import',
    from: { link: 'sea', table: 'buoys' },
    to: { directory: 'out' },
  };
  writeFileSync(join(me.cwd, 'job.json'), `\ufeff${JSON.stringify(job)}`);
  expect(await sluiceReport(['run', 'job.json', '--', '--where', 'id > 1'], me)).toMatchObject({ rows: 2 });
  expect(await duck(`SELECT id FROM ${parquetIn(join(me.cwd, 'out'))} ORDER BY id`)).toEqual([[2], [3]]);
});

describe('a run in another process', () => {
  async function slowRun(me = user()) {
    const started = startSluice(['import', ...me.login, '--table', 'slow', '-m', '1'], me);
    const latest = async () => {
      const runs = JSON.parse(await output(['status', '--json'], me));
      expect(runs).toMatchObject([{ state: 'running' }]);
      return runs[0].run;
    };
    return { me, ...started, run: await vi.waitFor(latest, 60_000) };
  }

  test.each([
    ['sluice stop', ({ me, run }) => expect(output(['stop', run], me)).resolves.toContain(`${run}: stopped`)],
    ['SIGINT', ({ child }) => child.kill('SIGINT')],
    ['SIGTERM', ({ child }) => child.kill('SIGTERM')],
  ])('ends cleanly on %s', async (_, stop) => {
    const running = await slowRun();
    await stop(running);
    expect(await running.done).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringMatching(/was stopped\.\n$/),
    });
    expect(await output(['status', running.run], running.me)).toContain('stopped');
    expect(existsSync(join(running.me.cwd, 'slow'))).toBe(false);
  });

  test('exits at once on a second signal', async () => {
    aws.s3.createBucket('signals');
    const { child, done } = await slowRun({ ...user(), env: { SLUICE_HOME: 's3://signals/home' } });
    // Any thread may take a signal, so two that are sent together can be handled far apart. A home that
    // does not answer keeps the clean-up from ending in between.
    let answer;
    const answering = new Promise((resolve) => (answer = resolve));
    aws.intercept(() => answering);
    child.kill('SIGINT');
    await once(child.stderr, 'readable');
    child.kill('SIGTERM');
    expect(await done.finally(answer)).toMatchObject({
      status: 143,
      stderr: expect.not.stringContaining('was stopped'),
    });
  });

  test('is shown as failed once it has been killed', async () => {
    const { me, child, done, run } = await slowRun();
    child.kill('SIGKILL');
    await done;
    expect(await output(['status', run], me)).toMatch(/failed\n.*has died/);
    expect(await failure(['status', 'no-such-run'], me)).toContain('There is no run');
  });
});
