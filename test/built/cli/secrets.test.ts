// A secret that is typed where none belongs is neither printed nor stored.
import { readFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { inspect } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluice } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { filesUnder } from '../../support/scratch.ts';
import { argumentsOf, everythingIn, workplace } from './support.ts';

const { SluiceClient } = await import(resolve('dist/client.js'));

const aws = useAws();
const db = useDatabase('postgres');
beforeAll(() => db.sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)'));

/** Every secret here begins with the first and ends with the second. */
const PARTS = /Zq7head|Xv9tail/i;
const PLACE = 's3a://AKIAEXAMPLE:Zq7head/+Xv9tail@b/x';
const REFUSED = /cannot hold credentials/;

/** Runs a line, and checks its output, the names and contents of the files that it leaves, and the buckets. */
async function run(line, { files = {}, env = {}, macros = {} } = {}) {
  const me = workplace(files);
  const args = argumentsOf(line, { DB: db.flags, LOGIN: db.flags.slice(0, 4), PLACE, ...macros });
  const result = await sluice(args, { ...me, env: { ...me.env, ...env } });
  const left = filesUnder(me.cwd).filter((path) => !(relative(me.cwd, path) in files));
  const stored = [...left.map((path) => [path, readFileSync(path)]), ...aws.s3.objects()];
  expect([result.stdout, result.stderr, ...stored].join('\n')).not.toMatch(PARTS);
  return result;
}

const refusal = (message) => ({ status: 1, stderr: expect.stringMatching(message) });
const importing = (more) => ({ tool: 'import', from: { connect: db.url, table: 't' }, ...more });

describe('credentials in a location', () => {
  test.concurrent.each([
    's3a://AKIAEXAMPLE:Zq7headXv9tail@b/x',
    's3://AKIAEXAMPLE:Zq7head%2FXv9tail@b',
    's3a:/AKIAEXAMPLE:Zq7head/Xv9tail@b/x',
    's3a://AKIAEXAMPLE:Zq7head/Xv9tail/b/x',
    's3://b/x?s3_secret_access_key=Zq7head&Xv9tail',
    'hdfs://me:Zq7head/Xv9tail@namenode:8020/x',
  ])('%s', async (place) => {
    expect(await run(`import DB --table t --target-dir ${place}`)).toMatchObject(refusal(REFUSED));
  });

  test.concurrent.each([
    'import DB --table t --target-dir PLACE --throw-on-error',
    'import DB --table t --target-dir PLACE --dry-run',
    'import DB --table t --target-dir PLACE --stack prod',
    'import DB --table t --warehouse-dir PLACE',
    'import DB --table t -fs PLACE',
    `import DB --table t -D fs.defaultFS=${PLACE}`,
    'import DB --table t --meta-connect PLACE',
    `import DB --table t -D sqoop.metastore.client.autoconnect.url=${PLACE}`,
    'import DB --table t --hive-import --external-table-dir PLACE',
    `import DB --table t --hcatalog-table t --create-hcatalog-table --hcatalog-storage-stanza "location '${PLACE}'"`,
    `import DB --table t --hcatalog-table t --create-hcatalog-table --hcatalog-storage-stanza "location ${PLACE}"`,
    'import LOGIN --table t --password-file PLACE',
    'import LOGIN --table t --password-alias PLACE',
    'import DB --table t --stages PLACE',
    'import DB --table t --connection-param-file PLACE',
    'import DB --table t --lake-link PLACE',
    'import --options-file PLACE',
    'import-all-tables DB --warehouse-dir PLACE',
    'export DB --table t --export-dir PLACE',
    'export DB --table t --hcatalog-table t --warehouse-dir PLACE',
    'merge --merge-key id --new-data PLACE --onto o --target-dir t',
    'merge --merge-key id --new-data n --onto PLACE --target-dir t',
    'merge --merge-key id --new-data n --onto o --target-dir PLACE',
    'verify DB --table t --target-dir PLACE',
    'create-hive-table DB --table t --warehouse-dir PLACE',
    'codegen DB --table t --outdir PLACE',
    'list-tables LOGIN --password-file PLACE',
    'status --meta-connect PLACE',
    'run PLACE',
    'link --create l --location PLACE',
    'link --create l --location x -fs PLACE',
    'link --create l LOGIN --password-file PLACE',
    'job --create j -- import LOGIN --table t --target-dir PLACE',
    'job --create j -fs PLACE -- import LOGIN --table t',
    'job --create j -- export LOGIN --table t --export-dir d --password-file PLACE',
  ])('%s', async (line) => {
    expect(await run(line)).toMatchObject(refusal(REFUSED));
  });

  test.concurrent.each([
    ['SLUICE_FS', 'import DB --table t'],
    ['SLUICE_FS', 'import DB --table t --stack prod'],
    ['SLUICE_FS', 'job --create j -- import LOGIN --table t'],
    ['SLUICE_HOME', 'import DB --table t'],
  ])('%s, for %s', async (name, line) => {
    expect(await run(line, { env: { [name]: PLACE } })).toMatchObject(refusal(REFUSED));
  });

  const STAGES = {
    "a fork's directory": { forks: [{ name: 'f', to: { directory: PLACE } }] },
    "a fork's filesystem": { forks: [{ name: 'f', to: { filesystem: PLACE } }] },
    "a fork's table": { forks: [{ name: 'f', to: { table: { location: PLACE } } }] },
    'a key file': { converters: [{ type: 'hash', columns: ['id'], secret: `file:${PLACE}` }] },
    'a module': { checks: [{ type: 'module', module: PLACE }] },
  };

  test.concurrent.each(Object.keys(STAGES))(
    '%s, in a stages file, a job file and the client',
    async (name) => {
      const files = { stages: STAGES[name], job: importing(STAGES[name]) };
      for (const line of ['import DB --table t --stages stages', 'run job'])
        expect(await run(line, { files })).toMatchObject(refusal(REFUSED));
      await expectClientRefuses((client) => client.run(files.job));
    },
  );

  test('in an options file, and in an override', async () => {
    const files = { options: `--table\nt\n--target-dir\n${PLACE}\n`, job: importing() };
    for (const line of ['import DB --options-file options', 'run job -- --target-dir PLACE'])
      expect(await run(line, { files })).toMatchObject(refusal(REFUSED));
  });

  test.each([
    (client) => client.run(importing({ to: { directory: PLACE } })),
    (client) => client.start(importing({ to: { warehouse: PLACE } })),
    (client) => client.verify(importing({ to: { filesystem: PLACE } })),
    (client) => client.jobs.create({ name: 'j', job: importing({ to: { directory: PLACE } }) }),
    (client) => client.links.create({ name: 'l', connector: 's3', location: PLACE }),
    () => new SluiceClient({ home: PLACE }).run(importing()),
    () => new SluiceClient({ filesystem: PLACE }).jobs.create({ name: 'j', job: importing() }),
  ])('in the client, case %#', (call) => expectClientRefuses(call));

  test.concurrent.each([
    'import DB --table t PLACE',
    `import DB --table t --target-dir${PLACE}`,
    `import DB --table t "--target-dir ${PLACE}"`,
    'import DB --table t --hive-import --target-dir PLACE',
    'import DB --table t --target-dir a --target-dir PLACE',
    'import DB --table t --temporary-rootdir PLACE -libjars PLACE',
    'import DB --table PLACE',
    'status PLACE',
    'PLACE',
  ])('misplaced or unused: %s', async (line) => {
    expect((await run(line)).status).toBeOneOf([0, 1]);
  });
});

async function expectClientRefuses(call, message = REFUSED) {
  const { cwd } = workplace();
  const error = await call(new SluiceClient({ home: join(cwd, 'home') })).catch((error) => error);
  expect(error).toMatchObject({ name: 'SluiceError', message: expect.stringMatching(message) });
  expect(inspect(error) + everythingIn(cwd)).not.toMatch(PARTS);
}

describe('a password in a URL', () => {
  const URLS = {
    'with &': () => `${db.url}?user=me&password=Zq7head&Xv9tail`,
    'with & and =': () => `${db.url}?password=Zq7head&Xv9tail=1&user=me`,
    'with #': () => `${db.url}?user=me&password=Zq7head#Xv9tail`,
    'after ;': () => `${db.url};user=me;password=Zq7head;Xv9tail`,
    'before the host, with @': () => db.url.replace('//', '//me:Zq7head@Xv9tail@'),
    'before the host, with /': () => db.url.replace('//', '//me:Zq7head/Xv9tail@'),
    'before the host, with ?': () => db.url.replace('//', '//me:Zq7head?Xv9tail=@'),
    'of a key': () => `${db.url}?sslpassword=Zq7head&Xv9tail`,
  };

  test.concurrent.each(Object.keys(URLS))('%s', async (name) => {
    const connect = URLS[name]();
    const job = importing({ from: { connect, table: 't' } });
    const settings = { macros: { URL: connect }, files: { job } };
    for (const line of ['import --connect URL --table t', 'link --create l --connect URL', 'run job'])
      expect(await run(line, settings)).toMatchObject({ status: 1 });
    // Where the password can be told apart, the job is saved without it.
    await run('job --create j -- import --connect URL --table t', settings);
    await expectClientRefuses((client) => client.run(job), /password|URL/);
  });

  test.concurrent.each(['password', 'pwd', 'PASSWD', 'options'])('as the driver property %s', async (key) => {
    const value = key === 'options' ? '-c password=Zq7headXv9tail' : 'Zq7headXv9tail';
    const access = { connect: db.url, parameters: { [key]: value } };
    const job = importing({ from: { ...access, table: 't' } });
    const files = { job, properties: `${key}=${value}` };
    for (const line of ['run job', 'import LOGIN --table t --connection-param-file properties'])
      expect(await run(line, { files })).toMatchObject({ status: 1 });
    const link = { name: 'l', connector: 'postgresql', ...access };
    await expectClientRefuses((client) => client.links.create(link), /password/);
  });
});

describe('S3 keys as properties', () => {
  const KEYS = '-D fs.s3a.access.key=AKIAEXAMPLE -D fs.s3a.secret.key=Zq7head/Xv9tail';

  test('serve a run, a failed one too, and are not kept', async () => {
    const bucket = aws.s3.createBucket();
    const line = `import ${KEYS} -D fs.s3a.session.token=Zq7head DB --table t --meta-connect ${bucket}/home`;
    expect(await run(`${line} --target-dir ${bucket}/t`)).toMatchObject({ status: 0 });
    aws.intercept(({ resources }) => (resources.some((name) => name.includes('/denied')) ? 403 : undefined));
    expect(await run(`${line} --target-dir ${bucket}/denied --throw-on-error`)).toMatchObject({ status: 1 });
  });

  test.concurrent.each([
    [`job --create j -- import ${KEYS} LOGIN --table t`, /not part of a job/],
    ['import -D fs.s3a.secret.key Zq7head/Xv9tail', /KEY=VALUE/],
    ['import -D fs.s3a.secret.key:Zq7head/Xv9tail', /KEY=VALUE/],
    ['import -D fs.s3a.secret.key= Zq7head/Xv9tail', /Unrecognized argument/],
    ['import fs.s3a.secret.key=Zq7head/Xv9tail', /Unrecognized argument/],
    ['import -D fs.s3a.bucket.b.secret.key=Zq7head/Xv9tail', /is refused/],
    ['import -D fs.s3a.endpoint=http://me:Zq7head/Xv9tail@127.0.0.1:1 DB --table t -fs s3://b', REFUSED],
  ])('%s', async (line, message) => {
    expect(await run(line)).toMatchObject(refusal(message));
  });
});
