import { beforeAll, expect, test } from 'vitest';
import { sluice, sluiceReport } from '../support/command.ts';
import { useDatabase } from '../support/databases.ts';
import { duck, parquetIn } from '../support/duckdb.ts';
import { useGateway } from './gateway.ts';

const ROWS = 300_000;
const SUMS = 'count(*), count(DISTINCT id), sum(id), min(note), max(note)';
const gateway = useGateway();
const db = useDatabase('postgres');

const importing = (location, where, ...flags) => [
  'import',
  ...db.flags,
  '--table',
  'orders',
  '--where',
  where,
  '--target-dir',
  location,
  '--as-parquetfile',
  ...flags,
];
const inLake = async (location) => duck(`SELECT ${SUMS} FROM ${parquetIn(await gateway.download(location))}`);
const inSource = (where, table = 'orders') => db.sql(`SELECT ${SUMS} FROM ${table} WHERE ${where}`);

// The notes do not compress, so that a file has several parts.
beforeAll(() =>
  db.sql(`CREATE TABLE orders (id bigint PRIMARY KEY, note text);
    INSERT INTO orders SELECT n, encode(sha256(n::text::bytea), 'hex') FROM ${db.series(ROWS)}; ANALYZE orders`),
);

test.each([
  ['a plain bucket', 'plain', {}],
  ['a bucket under Object Lock', 'locked', { objectLock: true }],
])('an import, an append, an export and an overwrite on %s', async (_, table, settings) => {
  const location = await gateway.newLocation(settings);
  const home = ['--meta-connect', `${location}-home`];
  const first = await sluiceReport(importing(location, 'id > 100', '-m', '2', ...home));
  expect(first.bytes / first.files).toBeGreaterThan(5 << 20);
  await sluiceReport(importing(location, 'id <= 100', '--append', ...home));
  expect(await inLake(location)).toEqual(await inSource('true'));

  await db.sql(`CREATE TABLE ${table} (LIKE orders)`);
  await sluiceReport(['export', ...db.flags, '--table', table, '--export-dir', location, ...home]);
  expect(await db.sql(`SELECT count(*) FROM ${table} NATURAL JOIN orders`)).toEqual([[String(ROWS)]]);
  expect(await inSource('true', table)).toEqual(await inSource('true'));

  await sluiceReport(importing(location, 'id <= 7', '--delete-target-dir', ...home));
  expect(await inLake(location)).toEqual(await inSource('id <= 7'));
  expect(await gateway.openUploads(location)).toEqual([]);
});

test('appends that race each land once', async () => {
  const location = await gateway.newLocation();
  await sluiceReport(importing(location, 'id <= 10', '-m', '1'));
  const append = (n) =>
    sluiceReport(importing(location, `id > ${n * 10} AND id <= ${n * 10 + 10}`, '-m', '1', '--append'));
  await Promise.all([1, 2, 3, 4, 5, 6].map(append));
  expect(await inLake(location)).toEqual(await inSource('id <= 70'));
  expect(await gateway.openUploads(location)).toEqual([]);
});

test('a wrong secret key is named as the cause, and not shown', async () => {
  const env = { AWS_SECRET_ACCESS_KEY: 'hunter2' };
  const { status, stderr } = await sluice(importing(await gateway.newLocation(), 'id = 1'), { env });
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(/^(?!.*hunter2).*rejected the credentials \(SignatureDoesNotMatch/s),
  ]);
});
