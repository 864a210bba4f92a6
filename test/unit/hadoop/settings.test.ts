import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { Configuration } from '../../../core/hadoop/configuration.ts';
import { loadHadoopSettings } from '../../../core/hadoop/settings.ts';
import { refuseWebHdfs } from '../../../core/job/off-cluster.ts';
import { withSiteCatalog } from '../../../core/job/site-catalog.ts';
import { resolveLocation, resolveWarehouse } from '../../../core/store/location.ts';
import { writeSiteFile } from '../../hadoop/servers/daemon.ts';
import { scratchDirectory } from '../../support/scratch.ts';

afterEach(() => void vi.unstubAllEnvs());

const property = (name, value, more = '') =>
  `<property><name>${name}</name><value>${value}</value>${more}</property>`;
const site = (...parts) =>
  `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">${parts.join('\n')}</configuration>`;
const FINAL = '<final>true</final>';

/** Files whose names start with `_` are only there to be included. */
function configure(files, properties = {}) {
  const directory = scratchDirectory();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
  const paths = Object.keys(files).flatMap((name) => (name.startsWith('_') ? [] : join(directory, name)));
  return new Configuration({ files: paths, properties: new Map(Object.entries(properties)) });
}

describe('a configuration', () => {
  test.each([
    ['the last value', { a: site(property('k', 1), property('k', 2)), b: site(property('k', 3)) }, '3'],
    ['a final value', { a: site(property('k', 1, FINAL)), b: site(property('k', 2)) }, '1'],
    ['no empty value', { a: site(property('k', 1)), b: site(property('k', '')) }, '1'],
    ['attributes', { a: site('<property name="k" value="1" final="true"/>', property('k', 2)) }, '1'],
    [
      'CDATA, entities and comments',
      { a: site(property(' k\n', '\n <![CDATA[<]]>&amp;<!-- x -->b ')) },
      '<&b',
    ],
    ['an include', { a: site(property('k', 1), '<xi:include href="_b"/>'), _b: site(property('k', 2)) }, '2'],
    [
      'a fallback',
      { a: site(`<xi:include href="_b"><xi:fallback>${property('k', 4)}</xi:fallback></xi:include>`) },
      '4',
    ],
    [
      'variables',
      { a: site(property('k', '${a.${b}}/${user.name}'), property('b', 'x'), property('a.x', '$&amp;')) },
      `$&/${userInfo().username}`,
    ],
    [
      'the environment',
      { a: site(property('k', '${env.SET}${env:SET}${env.EMPTY:-1}${env.EMPTY-2}${env.UNSET-3}')) },
      'ss13',
    ],
    ['a BOM and CRLF', { a: `\ufeff<?xml version="1.0"?>\r\n${site('\r', property('k', 'é'))}\r\n` }, 'é'],
    ['UTF-16', { a: Buffer.from(`\ufeff${site(property('k', 'é'))}`, 'utf16le') }, 'é'],
    [
      'Latin-1',
      { a: Buffer.from(`<?xml version="1.0" encoding="ISO-8859-1"?>${site(property('k', 'é'))}`, 'latin1') },
      'é',
    ],
  ])('takes %s', (_, files, value) => {
    vi.stubEnv('SET', 's').stubEnv('EMPTY', '');
    expect(configure(files).get('k')).toBe(value);
  });

  test('lets -D override even a final value, and what refers to it', () => {
    expect(configure({ a: site(property('b', 1, FINAL), property('k', '${b}')) }, { b: '2' }).get('k')).toBe(
      '2',
    );
  });

  test.each([
    [{ a: '' }, /is empty/],
    [{ a: '<configuration>\n<value>hunter2</name>' }, /^(?!.*hunter2).*not valid XML at line 2/s],
    [{ a: '<html/>' }, /has no <configuration>/],
    [
      { a: `<!DOCTYPE c [<!ENTITY x SYSTEM "_b">]>${site(property('k', '&x;'))}`, _b: 'text' },
      /not valid XML/,
    ],
    [{ a: site('<xi:include href="a"/>') }, /includes itself/],
    [{ a: site('<xi:include href="missing"/>') }, /Cannot read the Hadoop file/],
    [{ a: site('<xi:include href="http://127.0.0.1:1/a"/>') }, /not a file on this machine/],
    [{ a: site(property('k', '${k}${k}')) }, /refers to itself/],
    [{ a: site(property('k', '${nothing}')) }, /"nothing", which is not set/],
  ])('refuses %j', (files, message) => expect(() => configure(files).get('k')).toThrow(message));

  test('gives back any value that was written', () => {
    const file = join(scratchDirectory(), 'site.xml');
    const values = fc.string({ unit: 'grapheme' }).filter((text) => !/\$\{|]]>/.test(text));
    const readsBack = fc.property(values, (value) => {
      writeSiteFile(file, { k: value });
      expect(new Configuration({ files: [file], properties: new Map() }).get('k') ?? '').toBe(value.trim());
    });
    fc.assert(readsBack, { seed: 1 });
  });
});

const PAIR = {
  'fs.defaultFS': 'hdfs://lake',
  'dfs.nameservices': 'lake, cold',
  'dfs.ha.namenodes.lake': 'a,b',
  'dfs.namenode.rpc-address.lake.a': 'NN1.example:8020',
  'dfs.namenode.rpc-address.lake.b': 'nn2.example:8020',
  'dfs.namenode.http-address.lake.a': 'nn1.example:50070',
  'dfs.namenode.http-address.lake.b': '0.0.0.0:50071',
  'dfs.namenode.rpc-address.cold': 'cold.example:9000',
};

function load(hadoop, hive = {}) {
  const [hadoopDirectory, hiveDirectory] = [scratchDirectory(), scratchDirectory()];
  writeSiteFile(join(hadoopDirectory, 'core-site.xml'), hadoop);
  writeSiteFile(join(hiveDirectory, 'hive-site.xml'), hive);
  vi.stubEnv('HADOOP_CONF_DIR', hadoopDirectory)
    .stubEnv('HIVE_CONF_DIR', hiveDirectory)
    .stubEnv('HADOOP_USER_NAME', 'etl');
  return loadHadoopSettings({ files: [], properties: new Map() });
}

describe('the settings', () => {
  test.each([
    [
      PAIR,
      [
        'lake http://nn1.example:50070,http://nn2.example:50071',
        'cold.example:9000 http://cold.example:9870',
      ],
    ],
    [{ 'fs.default.name': 'nn:9000', 'dfs.http.address': '0.0.0.0:50070' }, ['nn:9000 http://nn:50070']],
    [{ 'fs.defaultFS': 'hdfs://nn/', 'dfs.http.policy': 'HTTP_AND_HTTPS' }, ['nn https://nn:9871']],
    [{ 'fs.defaultFS': 'file:///' }, []],
  ])('find the NameNodes of %j', async (properties, expected) => {
    const { clusters } = await load(properties);
    expect(clusters.map(({ authority, origins }) => `${authority} ${origins}`)).toEqual(expected);
  });

  test.each([
    ['/data/a', 'hdfs://lake', 'hdfs://lake/data/a'],
    ['orders', 'hdfs://lake', 'hdfs://lake/user/etl/orders'],
    ['../other/p=a%2Fb', 'hdfs://lake', 'hdfs://lake/user/other/p=a%2Fb'],
    ['hdfs:///a', undefined, 'hdfs://lake/a'],
    ['hdfs:/a', 'hdfs://cold.example:9000', 'hdfs://cold.example:9000/a'],
    ['HDFS://nn1.example/a/', undefined, 'hdfs://lake/a'],
    ['hdfs://cold.example:9000/a', 'hdfs://lake', 'hdfs://cold.example:9000/a'],
    ['webhdfs://nn2.example:50071/a', undefined, 'hdfs://lake/a'],
    ['webhdfs://lake/a', undefined, 'hdfs://lake/a'],
    ['swebhdfs://Gateway/a', 'hdfs://lake', 'swebhdfs://gateway:9871/a'],
    ['orders', 'hdfs://lake/team', 'hdfs://lake/team/orders'],
    ['hdfs://lake/a', 's3://bucket', 's3://bucket/a'],
    ['file:///a', 'hdfs://lake', '/a'],
  ])('resolve %s under %s', async (text, filesystem, expected) => {
    await load(PAIR);
    expect(resolveLocation(text, filesystem)).toBe(expected);
    expect(resolveLocation(expected)).toBe(expected);
  });

  test.each([
    ['hdfs://elsewhere/a', /no cluster that the site files describe: they have hdfs:\/\/lake/],
    ['webhdfs:///a', /names no host/],
    ['webhdfs://nn:9870/a?delegation=abc', /^A location cannot hold credentials. Use kinit/],
  ])('refuse %s', async (text, message) => {
    await load(PAIR);
    expect(() => resolveLocation(text, 'hdfs://lake')).toThrow(message);
  });

  test('refuse a directory that is missing, and a value that makes no sense', async () => {
    await expect(load({ 'dfs.blocksize': 'big' })).rejects.toThrow(
      /dfs.blocksize, from .*core-site.xml, is not a size/,
    );
    vi.stubEnv('HADOOP_CONF_DIR', '/nonexistent');
    await expect(loadHadoopSettings({ files: [], properties: new Map() })).rejects.toThrow(
      /HADOOP_CONF_DIR names/,
    );
  });

  test('give the form of new files, and show no secret', async () => {
    const { files, taken } = await load({
      'fs.defaultFS': 's3a://key:hunter2@bucket',
      'fs.s3a.secret.key': 'hunter2',
      'fs.permissions.umask-mode': 'u=rwx,g=rx,o=',
      'dfs.blocksize': '256M',
    });
    expect(files).toEqual({ umask: 0o027, blockSize: 256 << 20 });
    expect(taken.join()).not.toContain('hunter2');
  });

  test('give the warehouse and the metastore to the tables of the cluster only', async () => {
    await load(PAIR, {
      'hive.metastore.warehouse.dir': '/apps/hive',
      'hive.metastore.uris': 'thrift://a:9083,\n thrift://b:9083',
      'hive.metastore.sasl.enabled': true,
      'metastore.kerberos.principal': 'hive/_HOST@EXAMPLE.COM',
    });
    expect(resolveWarehouse(undefined, 'hdfs://lake')).toBe('hdfs://lake/apps/hive');
    expect(resolveWarehouse(undefined, 's3://bucket')).toBe('s3://bucket/user/hive/warehouse');
    expect(resolveWarehouse(undefined, 'hdfs://lake/team')).toBe('hdfs://lake/team/user/hive/warehouse');
    const catalogOf = (to, filesystem?) =>
      withSiteCatalog({ tool: 'import', from: {}, to }, filesystem).to.catalog;
    const table = { name: 'orders' };
    for (const to of [
      { table },
      { table, warehouse: 'hdfs://lake/w' },
      { table: { location: 's3a://bucket/t' } },
    ])
      expect(catalogOf(to)).toEqual({
        address: 'thrift://a:9083,thrift://b:9083',
        principal: 'hive/_HOST@EXAMPLE.COM',
      });
    for (const to of [{ directory: '/a' }, { table, warehouse: 's3://bucket' }, { table, link: 'raw' }])
      expect(catalogOf(to)).toBeUndefined();
    expect(catalogOf({ table }, 's3://bucket')).toBeUndefined();
    expect(catalogOf({ table, catalog: { address: 'disk' } })).toEqual({ address: 'disk' });
  });
});

test('a stack refuses WebHDFS, and takes hdfs:// for a path', () => {
  const job = (directory) => ({ tool: 'import', from: {}, to: { directory } });
  expect(() => refuseWebHdfs(job('swebhdfs://nn/a'))).toThrow(/A stack cannot use/);
  expect(() => refuseWebHdfs(job('hdfs://nn/a'))).not.toThrow();
});
