// Spark, pyiceberg and DuckDB meet our Iceberg tables on disk, and Trino on the Glue and S3 doubles.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { APPEND, MERGE, newTable } from '../built/iceberg/support.ts';
import { refusal } from '../built/import/support.ts';
import { useAws } from '../support/aws/index.ts';
import { sluice, sluiceReport } from '../support/command.ts';
import { uniqueName } from '../support/databases.ts';
import { duck } from '../support/duckdb.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { startPython } from './engines/python.ts';
import { icebergOnDisk, SPARK_ICEBERG } from './engines/spark-iceberg.ts';
import { startSpark } from './engines/spark.ts';
import { onDoubles, startTrino } from './engines/trino.ts';
import { difference, namesOf, only, useSources } from './sources.ts';

const aws = useAws();
const sources = { postgres: useSources('postgres'), mysql: useSources('mysql') };
const { db } = sources.postgres;
const root = scratchDirectory();
const disk = `${root}/lake`;
let trino, spark, python, bucket;

beforeAll(async () => {
  bucket = aws.s3.createBucket();
  spark = startSpark({ packages: [SPARK_ICEBERG], settings: icebergOnDisk(root) });
  python = startPython('dataframes.py');
  for (const name of ['avro', 'iceberg']) await duck(`LOAD '${await python.call('duckdb_extension', name)}'`);
  trino = await startTrino({
    ice: {
      'connector.name': 'iceberg',
      'iceberg.catalog.type': 'glue',
      'hive.metastore.glue.default-warehouse-dir': bucket,
      ...onDoubles(aws.endpoint),
    },
  });
  await trino.query('CREATE SCHEMA ice.default');
});
afterAll(() => Promise.all([trino?.stop(), spark?.stop(), python?.stop()]));

const inSpark = (name, sql) => spark.query(sql.replaceAll('@', `ice.lake.${name}`));
const inTrino = (name, sql) =>
  trino.query(sql.replaceAll('@', `ice.default.${name}`), { 'ice.expire_snapshots_min_retention': '0s' });
const inPython = (name, columns, condition = 'true') =>
  python.call('pyiceberg', `${disk}/${name}`, columns, condition);
const READERS = {
  trino: async (name, columns) =>
    (await inTrino(name, `SELECT ${columns} FROM @`)).map((row) =>
      JSON.parse(JSON.stringify(row).replaceAll(' UTC"', '"')),
    ),
  spark: (name, columns) => inSpark(name, `SELECT ${columns} FROM @`),
  pyiceberg: async (name, columns) => (await inPython(name, columns)).rows,
};

/** Loads a table on disk, and one of the same name on S3. */
async function loadBoth(database, source, name, ...flags) {
  for (const warehouse of [disk, bucket])
    await sluiceReport([
      'import',
      ...database.flags,
      '--table',
      source,
      '--as-iceberg',
      '--warehouse-dir',
      warehouse,
      '--hive-table',
      name,
      ...flags,
    ]);
}

async function expectRead(name, table) {
  for (const [reader, read] of Object.entries(READERS))
    expect(difference(table, await read(name, namesOf(table))), reader).toBeUndefined();
}

test.each(Object.keys(sources))(
  'every type of %s is read back, after a merge and a purge too',
  async (engine) => {
    const [{ db: database, everyType }, name] = [sources[engine], uniqueName('t')];
    await loadBoth(database, everyType.name, name, '--merge-key', 'id');
    await loadBoth(
      database,
      everyType.name,
      name,
      '--merge-key',
      'id',
      '--where',
      'id = 1',
      '--partition-by',
      'region,since,grade',
    );
    await expectRead(name, everyType);
    for (const warehouse of [disk, bucket])
      await sluiceReport(['table', '--purge', name, '--warehouse-dir', warehouse]);
    await expectRead(name, everyType);
  },
);

test('days before 1582, line breaks and a table with no rows are read back', async () => {
  const { oldDays, breaks } = sources.postgres;
  for (const table of [oldDays, breaks])
    await loadBoth(db, table.name, table.name).then(() => expectRead(table.name, table));
  await loadBoth(db, breaks.name, 'nothing', '--where', 'false');
  await expectRead('nothing', { ...breaks, rows: [] });
});

test.each([
  'year(moment), bucket(5, note)',
  'month(moment), truncate(8, note)',
  'day(moment)',
  'hour(moment), few',
  'bucket(7, sorted), bucket(3, amount), bucket(2, moment)',
  'truncate(500000000, scattered), truncate(2000000, amount)',
])('filters find their rows in a table partitioned by %s', async (partitions) => {
  const name = uniqueName('t');
  await loadBoth(db, 'long', name, '--partition-by', partitions, '--where', 'id < 60');
  const rows = await db.sql(
    'SELECT id, moment, note, sorted, amount, scattered FROM long WHERE id IN (3, 47)',
  );
  for (const [id, moment, note, sorted, amount, scattered] of rows) {
    const others = `note = '${note}' AND sorted = ${sorted} AND amount = ${amount} AND scattered = ${scattered}`;
    expect(
      await inTrino(name, `SELECT id FROM @ WHERE moment = TIMESTAMP '${moment}' AND ${others}`),
    ).toEqual([[id]]);
    expect(
      await inSpark(name, `SELECT id FROM @ WHERE moment = TIMESTAMP_NTZ '${moment}' AND ${others}`),
    ).toEqual([[id]]);
    const condition = `moment = '${moment.replace(' ', 'T')}' AND note = '${note}' AND scattered = ${scattered}`;
    expect(await inPython(name, ['id'], condition)).toEqual({ rows: [[id]], files: 1 });
  }
});

test('bounds let engines pass over files, and lose no value', async () => {
  const [{ everyType }, name] = [sources.postgres, uniqueName('t')];
  for (const id of [0, 1, 2]) await loadBoth(db, everyType.name, name, '--where', `id = ${id}`);
  expect(await inPython(name, ['id'], 'id = 1')).toEqual({ rows: [['1']], files: 1 });
  aws.calls.length = 0;
  expect(await inTrino(name, 'SELECT region FROM @ WHERE id = 1')).toEqual([['9:30']]);
  expect(new Set(aws.calls.filter(({ key }) => key?.includes('/data/')).map(({ key }) => key)).size).toBe(1);

  const quoted = {
    integer: (text) => text,
    decimal: (text) => `DECIMAL '${text}'`,
    date: (text) => `DATE '${text}'`,
    string: (text) => `'${text.replaceAll("'", "''")}'`,
  };
  const { columns, rows } = only(everyType, ({ kind }) => kind in quoted);
  for (const row of rows.slice(0, 2)) {
    const terms = columns.map(({ name: column, kind }, at) =>
      row[at] === null ? `${column} IS NULL` : `${column} = ${quoted[kind](row[at])}`,
    );
    expect(await inTrino(name, `SELECT id FROM @ WHERE ${terms.join(' AND ')}`)).toEqual([[row[0]]]);
  }
});

describe.each([
  {
    engine: 'spark',
    run: inSpark,
    getWarehouse: () => disk,
    compact: "CALL ice.system.rewrite_data_files(table => '@', options => map('rewrite-all', 'true'))",
    expire: "CALL ice.system.expire_snapshots('@', TIMESTAMP '2999-01-01 00:00:00', 1)",
    create: (columns) =>
      `CREATE TABLE @ (${columns.replace('timestamp(6)', 'timestamp_ntz')}) USING iceberg PARTITIONED BY (bucket(2, id))`,
    repartition: 'ALTER TABLE @ ADD PARTITION FIELD region',
  },
  {
    engine: 'trino',
    run: inTrino,
    getWarehouse: () => bucket,
    compact: 'ALTER TABLE @ EXECUTE optimize',
    expire: "ALTER TABLE @ EXECUTE expire_snapshots(retention_threshold => '0s')",
    create: (columns) => `CREATE TABLE @ (${columns}) WITH (partitioning = ARRAY['bucket(id, 2)'])`,
    repartition: "ALTER TABLE @ SET PROPERTIES partitioning = ARRAY['region']",
  },
])('beside $engine', ({ engine, run, getWarehouse, compact, expire, create, repartition }) => {
  async function begin(rows) {
    const table = await newTable(db, rows, { warehouse: getWarehouse() });
    const other = (sql) => run(table.name, sql);
    const expectSource = async (where = 'true') => {
      const wanted = await table.sql('SELECT id, region, amount FROM $ ORDER BY id');
      expect(await other(`SELECT id, region, amount FROM @ WHERE ${where} ORDER BY id`)).toEqual(wanted);
      if (engine !== 'spark' || where !== 'true') return;
      const byId = (found) => found.sort((a, b) => a[0] - b[0]);
      expect(byId(await READERS.pyiceberg(table.name, ['id', 'region', 'amount']))).toEqual(wanted);
      expect(
        byId(await duck(`SELECT id::text, region, amount::text FROM iceberg_scan('${disk}/${table.name}')`)),
      ).toEqual(wanted);
    };
    return { ...table, other, expectSource };
  }

  test('each kind of run gives the source', async () => {
    const table = await begin(100);
    const steps = [
      () => table.load(),
      () => table.load('--hive-overwrite', '--partition-by', 'region'),
      () => table.change('id < 4', "region = 'moved'").then(() => table.load(...MERGE, '--reload')),
      () => table.change('id IN (1, 50)', "region = 'r0'").then(() => table.load(...MERGE)),
      () =>
        table.sql('DELETE FROM $ WHERE id IN (2, 51)').then(() => table.load(...MERGE, '--delete-missing')),
      () =>
        table
          .sql('ALTER TABLE $ ALTER id TYPE bigint, ALTER amount TYPE decimal(20,2), ADD note text')
          .then(() => table.change('id = 60'))
          .then(() => table.load(...MERGE)),
      () => table.tend('rollback').then(() => table.load(...MERGE)),
      () => table.tend('compact'),
      () =>
        table
          .sql('ALTER TABLE $ ALTER amount TYPE decimal(20,3)')
          .then(() => table.load(...MERGE, '--reload', '--partition-by', 'day(changed)')),
    ];
    for (const step of steps) await step().then(() => table.expectSource());
    expect(
      (
        await table.other(
          engine === 'spark'
            ? 'SELECT count(*) FROM @.all_files'
            : `SELECT count(*) FROM ice.default."${table.name}$files"`,
        )
      )[0],
    ).not.toEqual(['0']);
  });

  test('a merge goes on after it appends, deletes, compacts and expires', async () => {
    const table = await begin(100);
    await table.load(...MERGE);
    const merge = async (where) => {
      await table.change(where);
      expect(await table.load(...MERGE)).toMatchObject({ load: 'increment', rows: 2 });
      await table.expectSource('id < 1000');
    };
    await table.other("INSERT INTO @ (id, region) VALUES (1000, 'theirs'), (5, 'twin')");
    await merge('id IN (5, 6)');
    if (engine === 'spark')
      await table.other("ALTER TABLE @ SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')");
    await table.other('DELETE FROM @ WHERE id IN (7, 8)');
    await table.sql('DELETE FROM $ WHERE id = 7');
    expect(await refusal(['table', '--rollback', table.name, '--warehouse-dir', table.warehouse])).toMatch(
      /another engine/,
    );
    await merge('id IN (8, 9)');
    await table.other(compact);
    await table.other('DELETE FROM @ WHERE id = 1000');
    await table.other(expire);
    await merge('id IN (5, 10)');
    await table.expectSource();
    expect((await sluice(table.flags('verify'))).status).toBe(0);
  });

  test('the checkpoint outlasts its compaction and expiry, and comes back with a rollback onto them', async () => {
    const table = await begin(10);
    await table.load(...APPEND);
    await table.insert(12);
    await table.load(...APPEND);
    for (const sql of [compact, expire]) await table.other(sql);
    await table.insert(11, 13);
    expect(await table.load(...APPEND)).toMatchObject({ rows: 2 });
    await table.tend('rollback');
    expect(await table.load(...APPEND)).toMatchObject({ rows: 2 });
    await table.expectSource();
  });

  test('its rollback takes the checkpoint back, though it then compacts and expires', async () => {
    const table = await begin(10);
    await table.load(...MERGE);
    const [{ id }] = (await table.tend('history')).snapshots;
    await table.change('id < 3');
    await table.load(...MERGE);
    await table.other(
      `CALL ice.system.rollback_to_snapshot(${engine === 'spark' ? "'@'" : `'default', '${table.name}'`}, ${id})`,
    );
    for (const sql of ['INSERT INTO @ (id) VALUES (1000)', compact, 'DELETE FROM @ WHERE id = 1000', expire])
      await table.other(sql);
    await table.load(...MERGE);
    await table.expectSource();
  });

  test('its table keeps its types, and is read through renames and older partitions', async () => {
    const table = await begin(6);
    await table.other(
      create('id bigint, area varchar(9), amount decimal(12,2), changed timestamp(6), dropped int'),
    );
    await table.other(
      "INSERT INTO @ VALUES (1, 'old', 1, NULL, 1), (2, 'old', 2, NULL, 2), (9, 'kept', 9.5, NULL, 9)",
    );
    expect(await table.refuse(...MERGE)).toMatch(/no column "region"/);
    for (const sql of [
      'ALTER TABLE @ RENAME COLUMN area TO region',
      'ALTER TABLE @ DROP COLUMN dropped',
      repartition,
    ])
      await table.other(sql);
    expect(await table.load(...MERGE)).toMatchObject({ rows: 6, replaced: 2 });
    await table.sql("INSERT INTO $ VALUES (9, 'kept', 9.5)");
    await table.expectSource();
    await table.tend('purge');
    await table.expectSource();
    await table.sql('TRUNCATE $');
    await sluiceReport([
      'export',
      ...db.flags,
      '--table',
      table.name,
      '--hcatalog-table',
      table.name,
      '--warehouse-dir',
      table.warehouse,
    ]);
    await table.expectSource();
  });
});

test.each([
  ['appends', 'INSERT INTO @ (id) VALUES (1000)', 1, '101'],
  ['deletes', 'DELETE FROM @ WHERE id = 50', 2, '99'],
  ['compacts', 'ALTER TABLE @ EXECUTE optimize', 2, '100'],
])('a merge loses the race when Trino %s, and both changes stay', async (_, statement, reads, rows) => {
  const table = await newTable(db, 99, { warehouse: bucket });
  await table.load(...MERGE);
  await table.insert(100);
  await table.load(...MERGE);
  await table.change('id < 3', 'amount = -1');
  aws.calls.length = 0;
  aws.atCall(
    1,
    async () => void (await inTrino(table.name, statement)),
    ({ operation }) => operation === 'UpdateTable',
  );
  expect(await table.load(...MERGE)).toMatchObject({ replaced: 2 });
  expect(
    aws.calls.filter(({ operation, key }) => operation === 'CreateMultipartUpload' && key.includes('-s0-')),
  ).toHaveLength(reads);
  expect(
    await inTrino(table.name, 'SELECT count(*), count(DISTINCT id), count_if(amount = -1) FROM @'),
  ).toEqual([[rows, rows, '2']]);
});

test('equality deletes count in a merge, verify and an export', async () => {
  const table = await newTable(db, 50, { warehouse: disk });
  await table.load(...MERGE);
  await spark.iceberg('delete_equal', `${disk}/${table.name}`, [1, 2]);
  await table.sql('DELETE FROM $ WHERE id = 1');
  await table.change('id IN (2, 3)');
  expect(await table.load(...MERGE)).toMatchObject({ added: 1, replaced: 1 });
  await spark.iceberg('delete_equal', `${disk}/${table.name}`, [3, 4]);
  await table.sql('DELETE FROM $ WHERE id IN (3, 4); CREATE TABLE equal (LIKE $)');
  expect((await sluice(table.flags('verify'))).status).toBe(0);
  await sluiceReport(['export', ...db.flags, '--table', 'equal', '--export-dir', `${disk}/${table.name}`]);
  expect(await db.sql('SELECT id, amount FROM equal ORDER BY id')).toEqual(
    await inSpark(table.name, 'SELECT id, amount FROM @ ORDER BY id'),
  );
});

test('a table of version 1 is exported, and loaded only once it is upgraded', async () => {
  const table = await newTable(db, 1, { warehouse: disk });
  await inSpark(
    table.name,
    "CREATE TABLE @ USING iceberg PARTITIONED BY (region) TBLPROPERTIES ('format-version' = '1') AS SELECT 7 id, 'x' region, named_struct('a', 1) s",
  );
  const exporting = ['export', ...db.flags, '--table', table.name, '--export-dir', `${disk}/${table.name}`];
  expect(await refusal(exporting)).toMatch(/"s".*struct/);
  await sluiceReport([...exporting, '--columns', 'id,region']);
  expect(await table.refuse()).toMatch(/format version 1/);
  await inSpark(table.name, "ALTER TABLE @ SET TBLPROPERTIES ('format-version' = '2')");
  await table.load('--merge-key', 'id', '--where', 'id = 1');
  expect(await inSpark(table.name, 'SELECT id, region, s.a FROM @ ORDER BY id')).toEqual([
    ['1', 'r1', null],
    ['7', 'x', '1'],
  ]);
});

test("Iceberg's own REST handlers take every kind of change", async () => {
  const table = await newTable(db, 50, {
    place: ['--catalog', await spark.iceberg('start_rest_catalog', root)],
  });
  const named = ['--hive-database', 'lake'];
  const tend = (action) =>
    sluiceReport(['table', `--${action}`, `lake.${table.name}`, ...table.flags('table').slice(10)]);
  const expectSource = async () =>
    expect(await inSpark(table.name, 'SELECT id, amount FROM @ ORDER BY id')).toEqual(
      await table.sql('SELECT id, amount FROM $ ORDER BY id'),
    );
  await table.sql('ALTER TABLE $ ADD tags text[], ADD last int');
  await table.load(...named, ...MERGE, '--partition-by', 'bucket(2, id)');
  await table.sql('ALTER TABLE $ ALTER id TYPE bigint, ADD note text');
  await table.change('id < 3');
  const merge = () => table.load(...named, ...MERGE, '--partition-by', 'region');
  await merge();
  await expectSource();
  await tend('rollback');
  expect(await merge()).toMatchObject({ rows: 2 });
  await tend('purge');
  await expectSource();
  expect((await tend('history')).snapshots).toHaveLength(1);
});
