// Runs each working flag's case with the flag and without it. What a run shows is what a user could see: its status,
// its output but for warnings, data files, catalog entries, saved jobs, rows and requests to S3. A run's own JSON is not.
import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join, relative } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PROPERTIES } from '../../../cli/flags/properties.ts';
import { FLAGS, spelling } from '../../../cli/flags/table.ts';
import { useAws } from '../../support/aws/index.ts';
import { sluice } from '../../support/command.ts';
import { uniqueName, useDatabase } from '../../support/databases.ts';
import { duck } from '../../support/duckdb.ts';
import { filesUnder } from '../../support/scratch.ts';
import { deployStack } from '../../support/stack/deploy.ts';
import { FLAG_CASES, PROPERTY_CASES } from './effect-cases.ts';
import { argumentsOf, output, workplace } from './support.ts';

const aws = useAws();
const db = useDatabase('postgres');
const mysql = useDatabase('mysql');
let stack;

beforeAll(async () => {
  await db.sql(`CREATE TABLE pets (id int PRIMARY KEY, name text, seen timestamp);
    INSERT INTO pets VALUES (1, 'Ann', '2024-01-01'), (2, 'Bo', '2024-01-02'), (3, NULL, NULL);
    CREATE TABLE notes AS SELECT 1 AS id, E'a,b\\nc' AS note;
    CREATE TABLE odd AS SELECT 'infinity'::date;
    CREATE TABLE many (id int PRIMARY KEY, back int);
    INSERT INTO many SELECT n, 40001 - n FROM ${db.series(40_000)}; ANALYZE many;
    CREATE SCHEMA other; CREATE TABLE other.elsewhere AS SELECT 1 AS id`);
  await mysql.sql('CREATE TABLE pending (id int PRIMARY KEY); BEGIN; INSERT INTO pending VALUES (1)');
  aws.secrets.set('alias', db.connection.password);
  stack = deployStack(aws, { links: { sea: db } });
});
afterAll(async () => {
  await stack.settled();
  await stack.close();
});

/** A store or a catalog that refuses every request, and notes who made it. */
async function startSpy() {
  const requests = [];
  const server = createServer((request, response) => {
    const { authorization, 'x-amz-security-token': token } = request.headers;
    const isS3 = authorization?.includes('/s3/');
    const key = ['mine', 'test'].find((secret) => isS3 && authorization.endsWith(signature(request, secret)));
    requests.push(
      isS3
        ? `${authorization}, token ${token}, signed with the key "${key}"`
        : `${request.url} ${authorization}`,
    );
    response.writeHead(403, { connection: 'close' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { requests, url: `http://127.0.0.1:${server.address().port}`, close: () => server.close() };
}

/** AWS Signature Version 4. The SDK sends its query sorted already. */
function signature({ method, url, headers }, secret) {
  const [, scope, names] = /Credential=[^/]*\/(\S+), SignedHeaders=(\S+),/.exec(headers.authorization);
  const [path, query = ''] = url.split('?');
  const signed = names.split(';').map((name) => `${name}:${headers[name]}\n`);
  const request = [method, path, query, signed.join(''), names, headers['x-amz-content-sha256']].join('\n');
  const digest = createHash('sha256').update(request).digest('hex');
  return [...scope.split('/'), ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, digest].join('\n')]
    .reduce((key, part) => createHmac('sha256', key).update(part).digest(), Buffer.from(`AWS4${secret}`))
    .toString('hex');
}

async function filesShown(cwd) {
  const paths = filesUnder(cwd).map((path) => relative(cwd, path));
  const isShown = (path) => /_sluice\/catalog\/|\/(jobs|links)\//.test(path) || !/^home\/|(^|\/)_/.test(path);
  const lines = new Map();
  const shown = [];
  for (const path of paths.filter(isShown).sort()) {
    const content = readFileSync(join(cwd, path), 'latin1');
    lines.set(dirname(path), (lines.get(dirname(path)) ?? 0) + content.split('\n').length - 1);
    shown.push(`${path}: ${content.slice(0, 2000)}`);
    if (path.endsWith('.parquet'))
      shown.push(await duck(`SELECT type, compression FROM parquet_metadata('${join(cwd, path)}')`));
  }
  return [...shown, ...[...lines].map(([directory, count]) => `${directory} holds ${count} lines`)];
}

/** Cases run side by side, and share one connection. */
let turn = Promise.resolve();
const sql = (text) => (turn = turn.catch(() => {}).then(() => db.sql(text)));

/** OWN is a new table, whose column `statement` keeps the SQL that wrote each row. FLAG is the flag under test. */
async function observe(line, flag, { files, before = [], env } = {}) {
  const { url, username, password } = db.connection;
  const me = workplace({ password, ...files });
  const settings = { ...me, env: { ...me.env, ...env }, input: password };
  const own = uniqueName('own');
  const spy = await startSpy();
  const fill = (text) =>
    text
      .replaceAll('FLAG', flag)
      .replaceAll('OWN', own)
      .replaceAll('SPY', spy.url)
      .replace('thrift://http://', 'thrift://');
  const args = (text) =>
    argumentsOf(fill(text), {
      DB: db.flags,
      MYSQL: mysql.flags,
      LOGIN: db.flags.slice(0, 4),
      URL: url,
      USER: username,
      PASSWORD: password,
      STACK: stack.name,
    });
  await sql(`CREATE TABLE ${own} (id int, name text, at timestamp, statement text DEFAULT current_query())`);
  for (const step of before) await (/^[A-Z]/.test(step) ? sql(fill(step)) : output(args(step), settings));
  const { status, stdout, stderr } = await sluice(args(line.replace(/^\S+/, '$& FLAG')), settings).finally(
    spy.close,
  );
  const rows = await sql(`SELECT id, left(name, 20), at, statement FROM ${own} ORDER BY id, name DESC`);
  return [
    `status ${status}`,
    stdout + stderr.replace(/^Warning: .*\n/gm, ''),
    ...(await filesShown(me.cwd)),
    'rows:',
    ...rows.map((row) => `row ${row.map((value) => value ?? 'NULL').join('|')}`),
    ...spy.requests,
  ].join('\n');
}

const baselines = new Map();

async function expectEffect(flag, [line, , shows, { without = '', ...setup } = {}]) {
  const key = JSON.stringify([line, without, setup]);
  if (!baselines.has(key)) baselines.set(key, observe(line, without, setup));
  const [given, lacking] = await Promise.all([observe(line, flag, setup), baselines.get(key)]);
  expect(given).toMatch(shows);
  expect(lacking).not.toMatch(shows);
}

test('every flag and property that is classed as working has a case, and no other has', () => {
  // Those of HBase and Accumulo need their servers, so test/hadoop/cells shows their effects.
  const isForCells = ({ group, keys }) =>
    group === 'HBase and Accumulo' || keys?.[0].startsWith('sqoop.hbase.');
  const working = (all) => all.filter((each) => each.class === 'works' && !isForCells(each));
  const names = working(FLAGS).map(({ name }) => name);
  expect(Object.keys(FLAG_CASES).sort()).toEqual(names.sort());
  expect(Object.keys(PROPERTY_CASES).sort()).toEqual(
    working(PROPERTIES)
      .map(({ keys }) => keys[0])
      .sort(),
  );
});

test.concurrent.each(Object.keys(FLAG_CASES))('%s', (name) =>
  expectEffect(`${spelling(name)} ${FLAG_CASES[name][1]}`, FLAG_CASES[name]),
);

test.concurrent.each(Object.keys(PROPERTY_CASES))('-D %s', (key) =>
  expectEffect(`-D ${key}=${PROPERTY_CASES[key][1]}`, PROPERTY_CASES[key]),
);

test("S3 keys that are given as properties win over the shell's profile and token", async () => {
  const line = 'import DB --table pets --target-dir s3://b/t -D fs.s3a.endpoint=SPY';
  const shown = await observe(line, '-D fs.s3a.access.key=MINE -D fs.s3a.secret.key=mine', {
    files: { credentials: '[other]\naws_access_key_id=OTHER\naws_secret_access_key=other\n' },
    env: { AWS_PROFILE: 'other', AWS_SHARED_CREDENTIALS_FILE: 'credentials', AWS_SESSION_TOKEN: 'stale' },
  });
  expect(shown).toMatch(/Credential=MINE\/.*token undefined, signed with the key "mine"/);
});
