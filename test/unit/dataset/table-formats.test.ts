import { describe, expect, test } from 'vitest';
import { readDataset, settleDataset } from '../../../core/dataset/index.ts';
import { openStore } from '../../../core/store/registry.ts';
import { useAws } from '../../support/aws/index.ts';
import { newLocation, STORES } from '../../support/aws/places.ts';

const aws = useAws();
const UUID = '0b9c3f6e-6f1d-4c58-9a55-2f0f5d6f7a10';

describe.each(STORES)('on the %s store', (kind) => {
  async function lakeWith(...keys) {
    const store = await openStore(newLocation(kind, aws));
    await Promise.all(keys.map((key) => store.put(key, Buffer.from('x'), { temporary: true })));
    return store.location;
  }

  test.each([
    ['Delta', '_delta_log/00000000000000000010.checkpoint.parquet'],
    ['Iceberg', `metadata/00003-${UUID}.metadata.json`],
    ['Iceberg', 'metadata/v1.gz.metadata.json'],
    ['Iceberg', `metadata/${UUID}-m0.avro`],
    ['Hudi', '.hoodie/hoodie.properties'],
    ['Hudi', '.hoodie_partition_metadata'],
    ['transactional', 'delta_0000001_0000001_0000/bucket_00000'],
    ['transactional', 'delete_delta_0000002_0000002/bucket_00000'],
    ['transactional', 'base_0000005_v0000012/000000_0'],
    ['Paimon', 'schema/schema-0'],
    ['Spark stream', '_spark_metadata/0'],
  ])('refuses a %s table with %s, from inside and from above', async (format, sign) => {
    const root = await lakeWith(`db/t/${sign}`, 'db/t/p=1/part-0', 'db/beside/part-0');
    for (const open of [readDataset, settleDataset]) {
      for (const place of ['db', 'db/t', 'db/t/p=1', 'db/t/p=2/new'])
        await expect(open(`${root}/${place}`), place).rejects.toThrow(new RegExp(`/db/t is [^,]*${format}`));
      expect((await open(`${root}/db/beside`)).files).toHaveLength(1);
    }
    await expect(readDataset(`${root}/db`, (key) => key.startsWith('beside/'))).resolves.toBeDefined();
  });

  test('finds a log among very many neighbours', async () => {
    const root = await lakeWith(
      'metadata/version-hint.text',
      ...Array.from({ length: 450 }, (_, n) => `a=${n}/x`),
    );
    await expect(readDataset(`${root}/a=1`)).rejects.toThrow(/Iceberg/);
  });

  test('takes directories with like names for plain ones', async () => {
    const keys = [
      'metadata/part-0.avro',
      'schema/schema.json',
      'snapshot/part-0',
      'base_2024/x',
      'delta_20240101_20240131/x',
    ];
    const root = await lakeWith(...keys);
    expect((await readDataset(root)).files).toHaveLength(keys.length);
    expect((await readDataset(`${root}/metadata`)).files).toHaveLength(1);
  });
});

test('an account that may not look above its directory can still use it', async () => {
  const location = newLocation('s3', aws);
  const own = `${location.split('/').slice(3).join('/')}/`;
  aws.intercept(({ prefix }) => (prefix !== undefined && !prefix.startsWith(own) ? 403 : undefined));
  expect(await settleDataset(location)).toMatchObject({ exists: false });
});
