// What the flags of Sqoop's scripts mean beside a cluster's site files.
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { parseArguments } from '../../../cli/arguments.ts';
import { buildJob } from '../../../cli/mapping/job.ts';
import { findFilesystem } from '../../../client/local/context.ts';
import { loadHadoopSettings } from '../../../core/hadoop/settings.ts';
import { findTarget } from '../../../core/sinks/directory/find.ts';
import { resolveLocation } from '../../../core/store/location.ts';
import { writeSiteFile } from '../../hadoop/servers/daemon.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { URL, words } from '../cli/support.ts';

const HDFS = { 'fs.defaultFS': 'hdfs://localhost:1' };
const METASTORE = { 'hive.metastore.uris': 'thrift://localhost:2' };

afterEach(() => void vi.unstubAllEnvs());

function load(properties) {
  const directory = scratchDirectory();
  writeSiteFile(join(directory, 'core-site.xml'), properties);
  vi.stubEnv('HADOOP_CONF_DIR', directory);
  return loadHadoopSettings({ files: [], properties: new Map() });
}

const targetOf = (line) => buildJob(parseArguments(words(`${line} --connect ${URL}`))).job.to;

test.each([
  ['import --table t --hive-import --warehouse-dir /tmp/stage', undefined],
  ['import-all-tables --hive-import --warehouse-dir stage', undefined],
  ['import --table t --warehouse-dir /w', '/w'],
  ['import --table t --hive-import --as-iceberg --warehouse-dir /w', '/w'],
  ['import --table t --hive-import --catalog thrift://localhost:3 --warehouse-dir /w', '/w'],
  ['import --table t --hive-import --warehouse-dir s3://bucket', 's3://bucket'],
  ['import -fs s3://bucket --table t --hive-import --warehouse-dir /w', '/w'],
])('%s has the warehouse %s', async (line, warehouse) => {
  await load({ ...HDFS, ...METASTORE });
  expect(targetOf(line).warehouse).toBe(warehouse);
});

test("the cluster's metastore is not given a bare path on this machine's disk", async () => {
  await load(METASTORE);
  const external = 'import --table t --hive-import --external-table-dir';
  expect(() => targetOf(`${external} /data/t`)).toThrow(/Set HADOOP_CONF_DIR/);
  expect(targetOf(`${external} file:///data/t`).catalog).toEqual({ address: 'thrift://localhost:2' });
});

test('a Hive that uses Glue does not get its tables in the metastore', async () => {
  const factory = 'com.amazonaws.glue.catalog.metastore.AWSGlueDataCatalogHiveClientFactory';
  await load({ ...HDFS, ...METASTORE, 'hive.metastore.client.factory.class': factory });
  expect(
    targetOf('import --table t --hive-import --external-table-dir s3a://bucket/t').catalog,
  ).toBeUndefined();
  expect(() => targetOf('import --table t --hive-import')).toThrow(/keeps its tables in Glue/);
});

test.each([
  ['local', 'hdfs://localhost:1/a', 'hdfs://localhost:1/a'],
  ['file:///', 'hdfs://localhost:1/a', 'hdfs://localhost:1/a'],
  ['local', '/a', '/a'],
  ['file:///lake', 'hdfs://localhost:1/a', '/lake/a'],
  ['s3://bucket', 'hdfs://localhost:1/a', 's3://bucket/a'],
])('with -fs %s, %s is %s', async (filesystem, text, location) => {
  await load(HDFS);
  expect(resolveLocation(text, filesystem)).toBe(location);
});

test.each([{ 'fs.defaultFS': 'viewfs://all' }, { 'hive.metastore.warehouse.dir': 'hdfs://unknown/w' }])(
  'a directory elsewhere does not need the warehouse of %j',
  async (properties) => {
    await load(properties);
    const context = { filesystem: await findFilesystem({}), checkLocation() {} };
    const found = await findTarget({ directory: 's3://bucket/t' }, 't', context, async (location) => ({
      location,
    }));
    expect(found).toMatchObject({ dataset: { location: 's3://bucket/t' }, isShared: false });
  },
);
