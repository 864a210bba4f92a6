import { describe, expect, test } from 'vitest';
import { createTable } from '../../servers/tools/export/support.ts';
import { sluiceReport } from '../../support/command.ts';
import { ENGINES, useDatabase } from '../../support/databases.ts';
import { avroFile, hiveAvro, hiveParquet, sqoopAvro, sqoopSequenceFile } from './old-files.ts';
import { argumentsOf, failure, output, workplace } from './support.ts';

const databases = Object.fromEntries(ENGINES.map((engine) => [engine, useDatabase(engine)]));
const { postgres: pg } = databases;
const READING = '2024-03-09 07:05:00';
const IN_UTC = Date.parse('2024-03-09T07:05:00Z');
const IN_TOKYO = Date.parse('2024-03-09T07:05:00+09:00');
const TOKYO = '--input-time-zone Asia/Tokyo';

/** A table, and ways to export a file into it. */
async function target(db, columns, file) {
  const table = await createTable(db, `id int PRIMARY KEY, ${columns}`);
  const me = workplace({ 'in/part-m-00000': await file });
  const args = (line) => argumentsOf(line, { DB: [...db.flags, '--table', table] });
  const rows = async () => (await db.sql(`SELECT * FROM ${table}`)).map((row) => row.slice(1));
  return {
    me,
    table,
    args,
    async loaded(flags = '', env = {}) {
      await db.sql(`DELETE FROM ${table}`);
      await output(args(`export DB --export-dir in ${flags}`), { ...me, env: { ...me.env, ...env } });
      return rows();
    },
    async expectRefusal(flags = '') {
      expect(await failure(args(`export DB --export-dir in ${flags}`), me)).toContain('--input-time-zone');
      expect(await rows()).toEqual([]);
    },
  };
}

const WRITERS = {
  "Sqoop's Avro": (at) => sqoopAvro({ at }),
  "Sqoop's SequenceFile": (at) => sqoopSequenceFile({ at }),
  "Hive 2's Avro": hiveAvro,
  "Hive 2's Parquet": hiveParquet,
};

describe.each(Object.keys(WRITERS))('a timestamp in %s', (writer) => {
  test.each(ENGINES)('needs its zone for a column with none, on %s', async (engine) => {
    const type = engine === 'postgres' ? 'timestamp' : 'datetime';
    const { loaded, expectRefusal } = await target(
      databases[engine],
      `at ${type}`,
      WRITERS[writer](IN_TOKYO),
    );
    await expectRefusal();
    expect(await loaded(TOKYO)).toEqual([[READING]]);
  });

  test('is the same instant in a column of instants, with a zone or without', async () => {
    const { loaded } = await target(pg, 'at timestamptz', WRITERS[writer](IN_TOKYO));
    expect([await loaded(), await loaded(TOKYO)]).toEqual(Array(2).fill([['2024-03-08 22:05:00+00']]));
  });

  test("is read on Java's calendar and offsets before 1900", async () => {
    // What Java calls the first moment of the year 1 in Tokyo.
    const { loaded } = await target(pg, 'at timestamp', WRITERS[writer](-62_135_802_000_000));
    expect(await loaded(`${TOKYO} --input-calendar julian`)).toEqual([['0001-01-01 00:00:00']]);
  });
});

describe.each([
  ['Avro', sqoopAvro],
  ['SequenceFile', sqoopSequenceFile],
])("Sqoop's %s", (_, write) => {
  const COLUMNS = 'day date, clock time, at timestamp';
  const written = (offset) =>
    write({
      day: Date.parse(`2024-03-09T00:00:00${offset}`),
      clock: Date.parse(`1970-01-01T07:05:00${offset}`),
      at: Date.parse(`2024-03-09T07:05:00${offset}`),
    });
  const ROWS = [['2024-03-09', '07:05:00', READING]];

  test.each([
    ['+09:00', 'Asia/Tokyo'],
    ['-05:00', 'America/New_York'],
    ['+05:30', 'GMT+05:30'],
  ])('from %s gives dates and times back in %s, and in no other zone', async (offset, zone) => {
    const { loaded, expectRefusal } = await target(pg, COLUMNS, written(offset));
    await expectRefusal();
    await expectRefusal('--input-time-zone Europe/Paris');
    expect(await loaded(`--input-time-zone ${zone}`)).toEqual(ROWS);
  });

  test('needs no flag where its dates show UTC', async () => {
    const file = write({
      day: -86_400_000,
      clock: 25_500_000,
      at: Date.parse('2000-02-29T07:05:00Z'),
    });
    const [newer, older] = [
      await target(pg, 'day date, at timestamp', write({ day: Date.UTC(2024, 2, 9), at: IN_UTC })),
      await target(pg, COLUMNS, file),
    ];
    expect(await newer.loaded()).toEqual([['2024-03-09', READING]]);
    expect(await older.loaded()).toEqual([['1969-12-31', '07:05:00', '2000-02-29 07:05:00']]);
  });

  test("is not taken for UTC by London's winter", async () => {
    const file = write({ day: Date.UTC(2024, 0, 9), at: Date.parse('2024-07-09T07:05:00+01:00') });
    const { loaded, expectRefusal } = await target(pg, 'day date, at timestamp', file);
    await expectRefusal();
    expect(await loaded('--input-time-zone Europe/London')).toEqual([['2024-01-09', '2024-07-09 07:05:00']]);
  });
});

test('an old script gets its zone from the environment, or from its own -D', async () => {
  const { loaded, args } = await target(pg, 'at timestamp', sqoopAvro({ at: IN_UTC }));
  const env = { SLUICE_INPUT_TIME_ZONE: 'Asia/Tokyo' };
  expect(await loaded('', env)).toEqual([['2024-03-09 16:05:00']]);
  expect(await loaded('--input-time-zone UTC', env)).toEqual([[READING]]);
  expect(await loaded('-D mapreduce.map.java.opts=-Duser.timezone=UTC')).toEqual([[READING]]);
  expect(await failure(args('export DB --export-dir in --input-time-zone Mars'))).toContain(
    'not a time zone',
  );
});

test("later Hive's own zone counts, and other writers' instants are read in UTC or in the flag's", async () => {
  const hive = await target(pg, 'at timestamp', hiveParquet(IN_TOKYO, { 'writer.time.zone': 'Asia/Tokyo' }));
  expect([await hive.loaded(), await hive.loaded('--input-time-zone UTC')]).toEqual([
    [[READING]],
    [[READING]],
  ]);
  const fields = [
    { name: 'id', type: 'int' },
    { name: 'at', type: { type: 'long', logicalType: 'timestamp-millis' } },
  ];
  const other = await target(pg, 'at timestamp', avroFile({ fields }, { at: IN_TOKYO }));
  expect([await other.loaded(), await other.loaded(TOKYO)]).toEqual([[['2024-03-08 22:05:00']], [[READING]]]);
});

test.each(['--as-avrodatafile --hive-import', '--as-parquetfile --legacy-parquet', '--as-sequencefile'])(
  'files that Sluice wrote with %s are not shifted',
  async (flags) => {
    const { me, table, args } = await target(pg, 'at timestamp(3)', '');
    await pg.sql(`INSERT INTO ${table} VALUES (1, '${READING}')`);
    const place = flags.includes('hive') ? '--external-table-dir' : '--target-dir';
    await output(args(`import DB ${flags} ${place} own`), me);
    await pg.sql(`DELETE FROM ${table}`);
    await output(args(`export DB --export-dir own ${TOKYO}`), me);
    expect(await pg.sql(`SELECT at FROM ${table}`)).toEqual([[READING]]);
  },
);

test.each(['Avro', 'SequenceFile'])(
  "verify and both merges read Sqoop's %s in the zone given",
  async (format) => {
    const { me, table, args } = await target(pg, 'at timestamp', WRITERS[`Sqoop's ${format}`](IN_TOKYO));
    await pg.sql(`INSERT INTO ${table} VALUES (1, '${READING}')`);
    const withZone = async (line) => {
      expect(await failure(args(line), me)).toContain('--input-time-zone');
      return sluiceReport(args(`${line} ${TOKYO}`), me);
    };
    expect(await withZone('verify DB --target-dir in')).toMatchObject({ agrees: true });

    await pg.sql(`INSERT INTO ${table} VALUES (2, '2025-01-01')`);
    await output(args('import DB --target-dir new --where id=2 --as-parquetfile'), me);
    await withZone('merge --new-data new --onto in --target-dir merged --merge-key id');
    expect(await sluiceReport(args('verify DB --target-dir merged'), me)).toMatchObject({ datasetRows: 2 });

    expect(await withZone('import DB --target-dir in --merge-key at')).toMatchObject({ replaced: 1 });
    expect(await sluiceReport(args('verify DB --target-dir in'), me)).toMatchObject({ datasetRows: 2 });
  },
);
