// Spark and Trino read and write our tables through the metastore: release 2.3 with Kerberos and HDFS, and 4.0 with S3.
import { copyFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { JAVA_OPTIONS } from '../../interop/engines/install.ts';
import { SPARK_ICEBERG } from '../../interop/engines/spark-iceberg.ts';
import { startSpark } from '../../interop/engines/spark.ts';
import { onDoubles, startTrino } from '../../interop/engines/trino.ts';
import { difference, namesOf, PARTITION_COLUMNS, useSources } from '../../interop/sources.ts';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { uniqueName } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { getCluster, USER } from '../servers/cluster.ts';
import { writeSiteFile } from '../servers/daemon.ts';
import { addPrincipals, REALM } from '../servers/kdc.ts';
import { BUCKET, PRINCIPAL } from './servers.ts';
import { useMetastores } from './support.ts';

const aws = useAws();
const { db, everyType, long, oldDays } = useSources('postgres');
const { '2.3': secure, '4.0': onS3 } = useMetastores(['2.3', '4.0']);
const { database } = secure;
const PARTITIONED = PARTITION_COLUMNS.flatMap((column) => ['--partition-by', column]);
let spark, trino, conf;

beforeAll(async () => {
  const { kdc, hdfs } = getCluster();
  conf = scratchDirectory();
  for (const name of readdirSync(hdfs.conf).filter((each) => /^(core|hdfs)-site/.test(each)))
    copyFileSync(join(hdfs.conf, name), join(conf, name));
  writeSiteFile(join(conf, 'hive-site.xml'), {
    'hive.metastore.uris': secure.settings.address,
    'hive.metastore.sasl.enabled': true,
    'hive.metastore.kerberos.principal': secure.settings.principal,
  });
  const javaOptions = [...JAVA_OPTIONS, `-Djava.security.krb5.conf=${kdc.config}`];
  spark = startSpark({
    packages: [SPARK_ICEBERG],
    settings: {
      'spark.driver.extraJavaOptions': javaOptions.join(' '),
      'spark.driver.extraClassPath': conf,
      'spark.hadoop.yarn.resourcemanager.principal': PRINCIPAL,
      'spark.sql.warehouse.dir': secure.warehouse,
      'spark.sql.catalog.ice': 'org.apache.iceberg.spark.SparkCatalog',
      'spark.sql.catalog.ice.type': 'hive',
      'spark.sql.catalog.ice.cache-enabled': 'false',
    },
  });
  const [principal, keytab] = [`${USER}@${REALM}`, addPrincipals(kdc, USER)];
  const kerberos = {
    'hive.metastore.uri': secure.settings.address,
    'hive.metastore.authentication.type': 'KERBEROS',
    'hive.metastore.service.principal': PRINCIPAL,
    'hive.metastore.client.principal': principal,
    'hive.metastore.client.keytab': keytab,
    'hive.hdfs.authentication.type': 'KERBEROS',
    'hive.hdfs.trino.principal': principal,
    'hive.hdfs.trino.keytab': keytab,
    'hive.config.resources': ['core', 'hdfs'].map((name) => join(conf, `${name}-site.xml`)).join(),
  };
  const s3 = Object.entries(onDoubles(aws.endpoint)).filter(([name]) => name.startsWith('hive.s3.'));
  const plain = { 'hive.metastore.uri': onS3.settings.address, ...Object.fromEntries(s3) };
  const patient = { 'hive.metastore-timeout': '2m' };
  const hive = { 'connector.name': 'hive', 'hive.timestamp-precision': 'MICROSECONDS', ...patient };
  const iceberg = { 'connector.name': 'iceberg', ...patient };
  trino = await startTrino(
    {
      hive: { ...hive, ...kerberos },
      ice: { ...iceberg, ...kerberos },
      hive4: { ...hive, ...plain },
      ice4: { ...iceberg, ...plain },
    },
    [...javaOptions, '-Xmx2g'],
  );
});
afterAll(() => Promise.all([trino?.stop(), spark?.stop()]));

/** As an old script does: only the site files say where the metastore is. */
const run = (...args) => sluiceReport(args, { env: { HADOOP_CONF_DIR: conf } });
const into = (source, name, to = database) => [
  'import',
  ...db.flags,
  '--table',
  source,
  '--hive-import',
  '--hive-table',
  `${to}.${name}`,
];

async function load(table, ...flags) {
  const name = uniqueName('t');
  await run(...into(table.name, name), ...flags);
  return `${database}.${name}`;
}

async function expectRead(table, reader, from, session = {}) {
  expect(
    difference(table, await reader.query(`SELECT ${namesOf(table)} FROM ${from}`, session)),
  ).toBeUndefined();
}

test.each(['--as-parquetfile', '--as-textfile', '--as-avrodatafile'])(
  'both read every type on HDFS, %s',
  async (format) => {
    const isParquet = format === '--as-parquetfile';
    const name = await load(everyType, format, ...(isParquet ? PARTITIONED : []));
    await expectRead(everyType, trino, `hive.${name}`);
    await expectRead(everyType, spark, name);
  },
);

test("Hive 2's own classes read our Parquet, with no flag for it", async () => {
  await expectRead(everyType, spark, await load(everyType, '--as-parquetfile'), {
    'spark.sql.hive.convertMetastoreParquet': 'false',
  });
  const name = await load(oldDays, '--as-parquetfile');
  await expectRead(oldDays, trino, `hive.${name}`);
  await expectRead(oldDays, spark, name);
});

test('both read an ORC table that the HCatalog flags create', async () => {
  const name = `${database}.${uniqueName('t')}`;
  const creating = ['--create-hcatalog-table', '--hcatalog-storage-stanza', 'stored as orc'];
  await run('import', ...db.flags, '--table', long.name, '--hcatalog-table', name, ...creating);
  await expectRead(long, trino, `hive.${name}`);
  await expectRead(long, spark, name);
});

test('both read an Iceberg table on HDFS', async () => {
  const name = await load(everyType, '--as-iceberg', '--partition-by', 'since');
  await expectRead(everyType, spark, `ice.${name}`, {});
  const [[count]] = await trino.query(`SELECT count(*) FROM ice.${name}`);
  expect(Number(count)).toBe(everyType.rows.length);
});

test('Trino reads both kinds on S3 through Hive 4', async () => {
  const warehouse = ['--warehouse-dir', aws.s3.createBucket(BUCKET)];
  await onS3.run(
    ...into(everyType.name, 'files', onS3.database),
    ...warehouse,
    '--as-parquetfile',
    ...PARTITIONED,
  );
  await expectRead(everyType, trino, `hive4.${onS3.database}.files`);
  await onS3.run(...into(oldDays.name, 'days', onS3.database), '--as-iceberg');
  await expectRead(oldDays, trino, `ice4.${onS3.database}.days`);
  expect((await onS3.table('days')).StorageDescriptor.Location).toBe(
    `s3a://${BUCKET}/${onS3.database}.db/days`,
  );
});

async function createSource() {
  const name = uniqueName('orders');
  await db.sql(
    `CREATE TABLE ${name} (id int PRIMARY KEY, shop text); INSERT INTO ${name} VALUES (1, 'a/b'), (2, 'c')`,
  );
  await spark.query(`CREATE DATABASE IF NOT EXISTS ${database}`);
  return [name, `${database}.${name}`];
}

test.each(['USING parquet', 'STORED AS TEXTFILE'])(
  'a table that Spark made %s takes rows, and gives them back',
  async (clause) => {
    const [name, table] = await createSource();
    await spark.query(`CREATE TABLE ${table} (id int, shop string) ${clause} PARTITIONED BY (shop)`);
    await spark.query(`INSERT INTO ${table} PARTITION (shop = 'c') VALUES (3)`);
    await spark.query(`ANALYZE TABLE ${table} COMPUTE STATISTICS`);
    await run('import', ...db.flags, '--table', name, '--hcatalog-table', table);
    const rows = [
      ['1', 'a/b'],
      ['2', 'c'],
      ['3', 'c'],
    ];
    await spark.query(`REFRESH TABLE ${table}`);
    expect(await spark.query(`SELECT * FROM ${table} ORDER BY id`)).toEqual(rows);
    expect(
      Object.keys((await secure.table(name)).Parameters).filter((key) => key.includes('statistics')),
    ).toEqual([]);
    await run('export', ...db.flags, '--table', name, '--hcatalog-table', table, '--replace');
    expect(await db.sql(`TABLE ${name} ORDER BY id`)).toEqual(rows);

    await db.sql(`ALTER TABLE ${name} ADD note text DEFAULT 'new'`);
    const appending = [
      'import',
      ...db.flags,
      '--table',
      name,
      '--hcatalog-table',
      table,
      '--where',
      'id = 1',
    ];
    if (clause.startsWith('USING'))
      return expect(await secure.refusal(...appending)).toContain('Spark keeps its columns');
    await run(...appending);
    await spark.query(`REFRESH TABLE ${table}`);
    expect(await spark.query(`SELECT id FROM ${table} WHERE note = 'new'`)).toEqual([['1']]);
  },
);

test("Spark's own formats and buckets are refused", async () => {
  for (const [clause, message] of [
    ['USING csv', 'in Spark\'s own "csv" format'],
    ['USING parquet CLUSTERED BY (id) INTO 2 BUCKETS', 'is bucketed'],
  ]) {
    const [name, table] = await createSource();
    await spark.query(`CREATE TABLE ${table} (id int, shop string) ${clause}`);
    expect(await secure.refusal(...into(name, name))).toContain(message);
  }
});

test('no commit is lost when we race with Spark on its Iceberg table', async () => {
  const [name, table] = await createSource();
  await spark.query(
    `CREATE TABLE ice.${table} (id int, shop string) USING iceberg TBLPROPERTIES ('commit.retry.num-retries' = '50')`,
  );
  let [isLoading, inserts] = [true, 0];
  const loads = [1, 2, 3, 4].map((n) =>
    run(...into(name, name), '--as-iceberg', '-m', '1', '--where', `${n} > 0`),
  );
  const loading = Promise.all(loads).finally(() => (isLoading = false));
  for (; isLoading; inserts++) await spark.query(`INSERT INTO ice.${table} VALUES (0, 'spark')`);
  await loading;
  const counts = `SELECT id, count(*) FROM ice.${table} GROUP BY id ORDER BY id`;
  for (const reader of [spark, trino])
    expect(await reader.query(counts)).toEqual([
      ['0', String(inserts)],
      ['1', '4'],
      ['2', '4'],
    ]);
});
