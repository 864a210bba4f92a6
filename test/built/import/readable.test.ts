// What tables look like to query engines. `npm run test:interop` has the engines themselves read them.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { sluiceReport } from '../../support/command.ts';
import { ENGINES, uniqueName, useDatabase } from '../../support/databases.ts';
import { duck } from '../../support/duckdb.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { importArguments, lakeRows, newTarget, refusal, runImport } from './support.ts';

const aws = useAws();

/** A Glue table that does not exist yet. */
function newTable(db, source) {
  const [warehouse, name] = [aws.s3.createBucket(), uniqueName('t')];
  const place = ['--hive-import', '--warehouse-dir', warehouse, '--hive-table', name];
  const args = (tool, flags) => [tool, ...db.flags, '--table', source, ...place, ...flags];
  const glue = () => aws.glue.table('default', name);
  return {
    location: `${warehouse}/${name}`,
    glue,
    columns: () => [...glue().StorageDescriptor.Columns, ...glue().PartitionKeys],
    load: (...flags) => sluiceReport(args('import', flags)),
    verify: (...flags) => sluiceReport(args('verify', flags)),
    /** The message of an import that must leave the table's files as they were. */
    async refusal(...flags) {
      const files = () => [...aws.s3.objects(`${warehouse}/${name}`).keys()];
      const before = [files(), structuredClone(glue())];
      const message = await refusal(args('import', flags));
      expect([files(), glue(), aws.s3.openUploads(warehouse)]).toEqual([...before, []]);
      return message;
    },
  };
}

describe.each(ENGINES)('%s', (engine) => {
  const db = useDatabase(engine);
  const postgres = engine === 'postgres';

  it("gives a table the source's comments, and keeps those written in the catalog", async () => {
    await db.sql(
      'CREATE TABLE noted (id int, note text, shop text); INSERT INTO noted VALUES (1, NULL, NULL)',
    );
    const comment = (column, text) =>
      db.sql(
        postgres
          ? `COMMENT ON ${column ? `COLUMN noted.${column}` : 'TABLE noted'} IS '${text}'`
          : `ALTER TABLE noted ${column ? `MODIFY ${column} ${column === 'id' ? 'int' : 'text'}` : ''} COMMENT '${text}'`,
      );
    await comment(null, "Zoë''s notes");
    await comment('id', 'Two\nlines');
    await comment('note', 'é'.repeat(200));
    await comment('shop', 'Where');
    const table = newTable(db, 'noted');
    const comments = () => [table.glue().Description, ...table.columns().map(({ Comment }) => Comment)];
    await table.load('--partition-by', 'shop');
    expect(comments()).toEqual(["Zoë's notes", 'Two lines', 'é'.repeat(127), 'Where']);
    expect(table.glue().Parameters.comment).toBe("Zoë's notes");

    table.columns()[1].Comment = 'By hand';
    await comment(null, 'Newer');
    await comment('id', '');
    for (let run = 0; run < 2; run++) await table.load();
    expect(comments()).toEqual(['Newer', undefined, 'By hand', 'Where']);
  });

  it('declares in an Avro table what its files hold, and reads them back exactly', async () => {
    const [coarse, fine] = postgres ? ['timestamptz(3)', 'timestamp'] : ['datetime', 'timestamp(6) NULL'];
    const columns = `id smallint PRIMARY KEY, coarse ${coarse}, fine ${fine}`;
    await db.sql(`CREATE TABLE times (${columns}); CREATE TABLE back (${columns});
      INSERT INTO times VALUES (1, '1969-12-31 23:59:59', '2024-03-09 07:05:00.000001'), (2, NULL, NULL)`);
    const table = newTable(db, 'times');
    await table.load('--as-avrodatafile');
    await db.sql("UPDATE times SET fine = '2024-10-27 00:30:00.5' WHERE id = 2");
    await table.load('--merge-key', 'id', '--where', 'id = 2');
    expect(table.columns().map(({ Type }) => Type)).toEqual(['int', 'timestamp', 'string']);
    const { fields } = JSON.parse(table.glue().Parameters['avro.schema.literal']);
    expect(fields.map(({ type }) => type[1])).toEqual([
      'int',
      { type: 'long', logicalType: 'timestamp-millis' },
      'string',
    ]);
    await table.verify();
    await sluiceReport(['export', ...db.flags, '--table', 'back', '--export-dir', table.location]);
    expect(await db.sql('SELECT * FROM back ORDER BY id')).toEqual(
      await db.sql('SELECT * FROM times ORDER BY id'),
    );
  });
});

describe('on postgres', () => {
  const db = useDatabase('postgres');
  const tableOf = async (type, ...values) => {
    const source = uniqueName('source');
    await db.sql(`CREATE TABLE ${source} (v ${type}, id serial PRIMARY KEY);
      INSERT INTO ${source} VALUES ${values.map((value) => `($v$${value}$v$)`)}`);
    return { source, ...newTable(db, source) };
  };
  beforeAll(() =>
    db.sql(`CREATE TABLE sales (id int PRIMARY KEY, price numeric(9,2), sold timestamp);
      INSERT INTO sales SELECT n, n / 4.0, TIMESTAMP '2024-01-01' + n * INTERVAL '1.000001 s' FROM ${db.series(20_000)}`),
  );

  it("names a table's format, and its last load", async () => {
    const table = newTable(db, 'sales');
    const formats = {
      parquetfile: 'parquet',
      textfile: 'csv',
      avrodatafile: 'avro',
      sequencefile: undefined,
    };
    for (const [flag, classification] of Object.entries(formats)) {
      await table.load(`--as-${flag}`, '--hive-overwrite', '--where', 'id < 9');
      expect(table.glue().Parameters.classification).toBe(classification);
    }
    const before = Date.now();
    await table.load('--where', 'id BETWEEN 9 AND 11');
    const { Parameters } = table.glue();
    const loadedMs = Date.parse(Parameters['sluice.load.time']);
    expect(loadedMs).toSatisfy((time) => time >= before && time <= Date.now());
    expect(Parameters).toMatchObject({
      'sluice.load.rows': '3',
      transient_lastDdlTime: String(Math.floor(loadedMs / 1000)),
    });
    expect(Parameters).not.toHaveProperty('numRows');
  });

  const PARQUET = ['--as-parquetfile'];
  const AS_TEXT = ['--map-column-java', 'v=String'];
  it.each([
    [
      'text',
      ['a', 'a\nb'],
      [],
      /"a\\nb".*--as-parquetfile.*--hive-drop-import-delims or --hive-delims-replacement/,
      ['--hive-drop-import-delims'],
    ],
    ['text', ['a\r'], [], /line break/, ['--as-sequencefile']],
    ['text[]', ['{a,"b\nc"}'], [], /"b\\nc".*line break/, ['--hive-delims-replacement', ' ']],
    ['text[]', ['{a\x02b}'], ['--as-sequencefile'], /cut this element/, PARQUET],
    ['date', ['1582-10-04', '1582-10-15', '1582-10-05'], [], /"1582-10-05".*Spark moves/, AS_TEXT],
    [
      'timestamp',
      ['1582-10-04 23:59:59.999999', '1582-10-15', '1582-10-14 23:59:59.999999'],
      [],
      /"1582-10-14 23/,
      PARQUET,
    ],
    [
      'date[]',
      ['{1582-10-15,0001-01-01}'],
      ['--as-avrodatafile'],
      /"0001-01-01".*Spark moves/,
      ['--as-avrodatafile', ...AS_TEXT],
    ],
    [
      'timestamp',
      ['2024-01-01 00:00:00.0001'],
      ['--as-avrodatafile', '--map-column-hive', 'v=timestamp'],
      /is finer/,
      ['--as-avrodatafile'],
    ],
    ['text', ['_a', '\\N'], ['--partition-by', 'v'], /"\\\\N".*from NULL/, []],
    ['text', ['__HIVE_DEFAULT_PARTITION__'], ['--partition-by', 'v'], /from NULL/, []],
    ['text', ['a'], ['--hive-partition-key', 'p', '--hive-partition-value', '\\N'], /"p".*from NULL/, []],
  ])(
    'refuses %s %j under %j, which an engine would misread',
    async (type, values, flags, message, wayOut) => {
      const table = await tableOf(type, ...values);
      expect(await table.refusal(...flags)).toMatch(message);
      expect(await table.load(...wayOut)).toMatchObject({ rows: values.length });
    },
  );

  it.each([
    ['numeric(9,2)', 'numeric(12,2)'],
    ['numeric(18,2)', 'numeric(19,2)'],
    ['real', 'float8'],
  ])(
    'replaces a Parquet table whose %s became %s, since filters would go wrong on a mix',
    async (from, to) => {
      const table = await tableOf(from, '1.5');
      await table.load(...PARQUET);
      await db.sql(`ALTER TABLE ${table.source} ALTER v TYPE ${to}`);
      expect(await table.refusal()).toMatch(/"v".*would be misread.*--hive-overwrite/);
      expect(await table.load('--hive-overwrite')).toMatchObject({ rows: 1 });
    },
  );

  it("keeps an Avro table's timestamps as they are after it was copied", async () => {
    const [warehouse, copy] = [scratchDirectory(), scratchDirectory()];
    const flags = (place) => [...db.flags, '--table', 'sales', '--hive-import', '--warehouse-dir', place];
    await sluiceReport(['import', ...flags(warehouse), '--as-avrodatafile', '--where', 'id < 5']);
    cpSync(warehouse, copy, { recursive: true });
    await sluiceReport(['import', ...flags(copy), '--where', 'id >= 5']);
    await sluiceReport(['verify', ...flags(copy)]);
  });

  it("makes no table of a plain directory's Avro timestamps", async () => {
    const table = newTable(db, 'sales');
    await sluiceReport([
      'import',
      ...db.flags,
      '--table',
      'sales',
      '--target-dir',
      table.location,
      '--as-avrodatafile',
    ]);
    expect(await table.refusal()).toMatch(/plain directory.*"sold".*--hive-overwrite/);
    await table.load('--as-avrodatafile', '--hive-overwrite');
    await table.verify();
  });

  it('keeps a dataset in the legacy form of Parquet through appends and merges', async () => {
    const target = newTarget();
    await runImport(db, 'sales', target, '--legacy-parquet', '--where', 'id <= 15000');
    await runImport(db, 'sales', target, '--append', '--where', 'id > 15000');
    await runImport(db, 'sales', target, '--merge-key', 'id', '--where', 'id % 1000 = 0');
    const stored = `SELECT DISTINCT name, type FROM parquet_schema('${join(target, '*.parquet')}')`;
    expect(await duck(`${stored} WHERE name IN ('price', 'sold') ORDER BY 1`)).toEqual([
      ['price', 'FIXED_LEN_BYTE_ARRAY'],
      ['sold', 'INT96'],
    ]);
    expect(await lakeRows(target, '*')).toEqual(await db.sql('SELECT * FROM sales ORDER BY id'));
  });

  it('refuses --legacy-parquet where Hive would not get it', async () => {
    const target = newTarget();
    const text = ['import', ...db.flags, '--table', 'sales', '--target-dir', target, '--legacy-parquet'];
    expect(await refusal(text)).toMatch(/the format is text. Add --as-parquetfile/);
    await runImport(db, 'sales', target);
    const append = importArguments(db, 'sales', target, '--append', '--legacy-parquet');
    expect(await refusal(append)).toMatch(/written without --legacy-parquet.*--delete-target-dir/);
    await runImport(db, 'sales', target, '--delete-target-dir', '--legacy-parquet');
  });
});
