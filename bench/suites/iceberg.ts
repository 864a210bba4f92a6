import { mkdirSync } from 'node:fs';
import { startTrino } from '../../test/interop/engines/trino.ts';
import { freshOutput, measure, type Measurement, median, node, sizeMb, sluice, writing } from '../measure.ts';
import { halves, place } from '../sources.ts';
import { type Bench, sluiceImport, type Suite } from '../suite.ts';
import { CHANGING, FACT_SALE, LINEITEM } from '../tables.ts';

const MERGES = 500;
/** Upkeep comes round about once in so many merges, so they are averaged together. */
const CYCLE = 20;
const MERGE = ['--incremental', 'lastmodified', '--check-column', 'changed', '--merge-key', 'id'];
const COLUMNS = CHANGING.columns.map(([name]) => name);

type Trino = Awaited<ReturnType<typeof startTrino>>;

function load({ postgres }: Bench, table: string, ...flags: string[]): Promise<Measurement> {
  const to = ['--as-iceberg', '--warehouse-dir', place('output', 'ice', 'lake'), '--hive-table', table];
  return measure(
    sluice('import', ...postgres.flags(), ...to, ...(flags.includes('-m') ? [] : ['-m', '2']), ...flags),
  );
}

let tables = 0;
const newName = (): string => `t${tables++}`;
const locate = (table: string): string => `${place('output', 'ice', 'lake')}/${table}`;

async function timed(work: () => Promise<unknown>): Promise<Measurement> {
  const started = performance.now();
  await work();
  return { seconds: (performance.now() - started) / 1000 };
}

export const icebergImports: Suite = async (bench) => {
  const { postgres: source, spark } = bench;
  for (const table of [FACT_SALE, LINEITEM]) {
    bench.ensure(table, []);
    bench.group(`${table.name} from PostgreSQL into Iceberg`);
    const loadNew = async (): Promise<Measurement> => {
      freshOutput('ice/lake/imported');
      return {
        ...(await load(bench, 'imported', '--table', table.name)),
        outputMb: sizeMb(locate('imported')),
      };
    };
    bench.row('Sluice', await median(loadNew));
    bench.row('Sluice, plain Parquet', await sluiceImport(source, table));
    const request = () => [
      { source, table: table.name, predicates: halves(table), iceberg: `ice.lake.${newName()}` },
    ];
    bench.row('Spark, warm', typeof spark === 'string' ? spark : await spark.warm(request));
    freshOutput('ice');
  }
};

export const icebergMerges: Suite = async (bench) => {
  bench.ensure(CHANGING, []);
  process.env.SLUICE_TEST_SCRATCH = place('output');
  const catalog = {
    'connector.name': 'iceberg',
    'iceberg.catalog.type': 'TESTING_FILE_METASTORE',
    'hive.metastore.catalog.dir': place('output', 'metastore'),
    'iceberg.register-table-procedure.enabled': true,
  };
  const trino = await startTrino({ ice: catalog }, ['-Xmx6g', '-Duser.timezone=UTC']);
  try {
    await trino.query('CREATE SCHEMA ice.lake');
    await mergeOnce(bench, trino);
    await mergeOften(bench, trino);
    await mergeIntoMore(bench);
  } finally {
    await trino.stop();
  }
};

/** Gives Trino the table as it is now, under a new name. */
async function register(trino: Trino, table: string): Promise<string> {
  const name = newName();
  await trino.query(`CALL ice.system.register_table('lake', '${name}', '${locate(table)}')`);
  return `ice.lake.${name}`;
}

async function requireRows(trino: Trino, table: string, expected: string): Promise<void> {
  const found = (await trino.query(`SELECT count(*), sum(id), sum(sale_nums) FROM ${table}`))[0].join('|');
  if (found !== expected) throw new Error(`${table} has ${found} as its rows and sums, and not ${expected}`);
}

async function mergeOnce(bench: Bench, trino: Trino): Promise<void> {
  const { postgres: source, spark } = bench;
  const read = ['--table', CHANGING.name];
  source.sql(
    `UPDATE ${CHANGING.name} SET changed = TIMESTAMP '2020-01-01' + make_interval(secs => id) WHERE changed > '2021-01-01'`,
  );
  const lakes = Array.from({ length: 10 }, newName);
  for (const lake of lakes) await load(bench, lake, ...read, ...MERGE);
  source.sql(
    `UPDATE ${CHANGING.name} SET sale_nums = sale_nums + 1, changed = now() AT TIME ZONE 'UTC' WHERE id % 100 = 0`,
  );
  source.sql(`VACUUM ANALYZE ${CHANGING.name}`);
  await load(bench, 'changes', ...read, '--where', "changed > '2021-01-01'");
  const expected = source.sql(`SELECT count(*), sum(id), sum(sale_nums) FROM ${CHANGING.name}`);
  let [next, last] = [0, ''];

  bench.group('Merging 1% scattered changes into an Iceberg table of 10M rows');
  bench.row(
    'Sluice, read from PostgreSQL and merge',
    await median(() => load(bench, lakes[next++], ...read, ...MERGE), 3),
  );
  await requireRows(trino, await register(trino, lakes[0]), expected);

  const [old, fresh] = [lakes[9], 'changes'].map((table) => `'${locate(table)}/data/*.parquet'`);
  const rewrite = (directory: string): Promise<Measurement> => {
    mkdirSync(directory);
    const copy = `COPY (FROM ${old} ANTI JOIN ${fresh} USING (id) UNION ALL FROM ${fresh}) TO '${directory}/part-0.parquet'`;
    return measure(node('bench/peers/duckdb.mjs', '2', `SET preserve_insertion_order = false; ${copy}`));
  };
  bench.row('DuckDB rewrite, changes already on disk', await writing('duckdb', rewrite));

  const merge = (
    table: string,
    changes: string,
  ): string => `MERGE INTO ${table} t USING ${changes} c ON t.id = c.id
    WHEN MATCHED THEN UPDATE SET ${COLUMNS.slice(1).map((name) => `${name} = c.${name}`)}
    WHEN NOT MATCHED THEN INSERT (${COLUMNS}) VALUES (${COLUMNS.map((name) => `c.${name}`)})`;
  const changes = await register(trino, 'changes');
  let took: Measurement | undefined;
  for (let run = 0; run < 3; run++) {
    last = await register(trino, lakes[next++]);
    took = await timed(() => trino.query(merge(last, changes)));
  }
  await requireRows(trino, last, expected);
  bench.row('Trino MERGE, warm, changes already in a table', took!);

  const request = () => {
    const table = `ice.lake.${(last = lakes[next++])}`;
    return [
      { sql: `ALTER TABLE ${table} SET TBLPROPERTIES ('write.merge.mode' = 'merge-on-read')` },
      { sql: merge(table, 'ice.lake.changes') },
    ];
  };
  bench.row(
    'Spark MERGE on read, warm, changes already in a table',
    typeof spark === 'string' ? spark : await spark.warm(request),
  );
  if (typeof spark !== 'string') await requireRows(trino, await register(trino, last), expected);
  for (const lake of lakes) freshOutput(`ice/lake/${lake}`);
}

/** Each merge takes another hundredth of the ids, from a table of 100,000 rows. */
async function mergeOften(bench: Bench, trino: Trino): Promise<void> {
  const source = bench.postgres;
  source.sql(
    `DROP TABLE IF EXISTS hundredth; CREATE TABLE hundredth AS SELECT * FROM ${CHANGING.name} WHERE id % 100 = 0 ORDER BY id; ANALYZE hundredth`,
  );
  await load(bench, 'aging', '--table', CHANGING.name);
  const scan = async (): Promise<Measurement> => {
    const table = await register(trino, 'aging');
    const query = () =>
      timed(() =>
        trino.query(`SELECT prod_name, sum(sale_nums), max(sale_date), max(id) FROM ${table} GROUP BY 1`),
      );
    await median(query, 5);
    return median(query, 5);
  };
  const [merges, scans]: Measurement[][] = [[], []];
  for (let run = 0; run < MERGES + CYCLE; run++) {
    const query = `SELECT id - ${(run * 37) % 100} AS id, ${COLUMNS.slice(1)} FROM hundredth`;
    merges.push(await load(bench, 'aging', '--query', query, '--merge-key', 'id'));
    if (run < CYCLE || run >= MERGES) scans.push(await scan());
  }
  const [[count, distinct]] = await trino.query(
    `SELECT count(*), count(DISTINCT id) FROM ${await register(trino, 'aging')}`,
  );
  if (Number(count) !== CHANGING.rows || count !== distinct)
    throw new Error(`The table has ${count} rows, with ${distinct} ids`);

  for (const [title, all] of [
    ['Merges of 1% scattered rows', merges],
    ['A Trino scan after each of those merges', scans],
  ] as const) {
    bench.group(`${title}, as the table ages`);
    const [first, later] = [all.slice(0, CYCLE), all.slice(-CYCLE)];
    const average = (own: Measurement[]) => ({
      seconds: own.reduce((sum, { seconds }) => sum + seconds, 0) / own.length,
    });
    const sorted = later.toSorted((a, b) => a.seconds - b.seconds);
    bench.row('the first', first[0]);
    bench.row(`mean of the first ${CYCLE}`, average(first));
    bench.row(`number ${MERGES + 1}`, later[0]);
    bench.row(`mean of the ${CYCLE} after ${MERGES}`, average(later));
    bench.row('the slowest of those', sorted.at(-1)!);
  }
  freshOutput('ice/lake/aging');
}

async function mergeIntoMore(bench: Bench): Promise<void> {
  bench.group('One worker merges 1% scattered rows');
  const others = COLUMNS.slice(1);
  for (let copy = 0; copy < 10; copy++) {
    await load(
      bench,
      'large',
      '--query',
      `SELECT id + ${copy * CHANGING.rows} AS id, ${others} FROM ${CHANGING.name}`,
      '-m',
      '1',
    );
    if (copy !== 0 && copy !== 9) continue;
    const query = `SELECT id + n * ${CHANGING.rows} AS id, ${others} FROM generate_series(0, ${copy}) n, hundredth`;
    bench.row(
      `into ${copy + 1}0M rows`,
      await load(bench, 'large', '--query', query, '--merge-key', 'id', '-m', '1'),
    );
  }
}
