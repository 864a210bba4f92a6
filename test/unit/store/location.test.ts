import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import {
  joinLocation,
  refuseCredentials,
  resolveLocation,
  resolveWarehouse,
  splitLocation,
} from '../../../core/store/location.ts';

test.each([
  ['s3://bucket/a/b/', undefined, 's3://bucket/a/b'],
  ['S3A://bucket//a', '/ignored', 's3://bucket/a'],
  ['s3://bucket/', undefined, 's3://bucket'],
  ['s3://bucket/at=9:30/a@b', undefined, 's3://bucket/at=9:30/a@b'],
  ['file:///a%20b/p=x%2Fy#1/', 's3://ignored', '/a b/p=x%2Fy#1'],
  ['file:/a', undefined, '/a'],
  ['out/', undefined, resolve('out')],
  ['~/out', undefined, `${homedir()}/out`],
  ['/user/hive/warehouse/shop.db/t', undefined, resolve('warehouse/shop.db/t')],
  ['/user/hive/warehouse2', undefined, '/user/hive/warehouse2'],
  ['/a', 's3a://bucket/root/', 's3://bucket/root/a'],
  ['a/../b', 'file:///root', '/root/b'],
  ['out', 'file:///', resolve('out')],
  ['hdfs://namenode:8020/a', 's3://bucket', 's3://bucket/a'],
  ['hdfs://namenode:8020/a@b', 's3://bucket', 's3://bucket/a@b'],
  ['hdfs:///a', '/root', '/root/a'],
])('%s under %s is %s', (text, filesystem, expected) => {
  expect(resolveLocation(text, filesystem)).toBe(expected);
});

test.each([
  ['', undefined, /not a location/],
  ['hdfs://namenode/a', undefined, /-fs/],
  ['/a', 'hdfs://namenode', /-fs/],
  ['gs://bucket/a', undefined, /unknown filesystem/],
  ['s3:///a', undefined, /names no bucket/],
  ['file://host/a', undefined, /three slashes/],
  ['/a/../../b', 's3://bucket/root', /leads out of/],
])('%j under %s is refused', (text, filesystem, message) => {
  expect(() => resolveLocation(text, filesystem)).toThrow(message);
});

test.each([
  's3a://KEY:hunter2@bucket/a',
  's3a://KEY:hunter2/x+y@bucket/a',
  'S3N://KEY:12/hunter2@bucket',
  ' s3a://KEY:hunter2@bucket/a',
  's3a://KEY:hunter2@bucket/\0',
  's3a:/KEY:hunter2@bucket/a',
  's3a:///KEY:hunter2@bucket/a',
  's3a://KEY:hunter2/bucket/a',
  'hdfs://etl:hunter2/x@namenode:8020/a',
  'https://hunter2@host/a',
  's3://bucket/a?s3_access_key_id=KEY&s3_secret_access_key=hunter2',
  'https://bucket.s3.amazonaws.com/a?X-Amz-Signature=hunter2',
])('%j is refused without its secret', (text) => {
  for (const use of [refuseCredentials, resolveLocation, (root) => resolveLocation('a', root)])
    expect(() => use(text)).toThrow(/^A location cannot hold credentials(?!.*(hunter2|KEY:))/s);
});

test("the warehouse defaults to Hive's place", () => {
  expect(resolveWarehouse(undefined)).toBe(resolve('warehouse'));
  expect(resolveWarehouse(undefined, 's3://bucket')).toBe('s3://bucket/user/hive/warehouse');
});

test('locations join and split', () => {
  expect([joinLocation('/', 'a'), joinLocation('s3://b', '', 'a/c/')]).toEqual(['/a', 's3://b/a/c']);
  expect(() => joinLocation('/a', 'b/../..')).toThrow(/cannot name a file/);
  expect(['/a', 's3://b/a', 's3://b'].map(splitLocation)).toEqual([
    ['/', 'a'],
    ['s3://b', 'a'],
    ['s3://b', ''],
  ]);
});
