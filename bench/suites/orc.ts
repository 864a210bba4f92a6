import { measure, median, sluice } from '../measure.ts';
import { place, type Source } from '../sources.ts';
import { type Bench, sluiceImport, type Suite } from '../suite.ts';
import { FACT_SALE, LINEITEM, SHAPES, type Table } from '../tables.ts';

const TARGET = 'orc_copy';
const FORMATS = { Parquet: '--as-parquetfile', ORC: '--as-orcfile' };

export const orc: Suite = async (bench) => {
  for (const table of [FACT_SALE, LINEITEM, ...SHAPES]) {
    bench.ensure(table);
    for (const source of bench.both) await imports(bench, source, table);
  }
};

export const orcExports: Suite = async (bench) => {
  bench.ensure(LINEITEM);
  for (const target of bench.both) await exports(bench, target, LINEITEM);
};

async function imports(bench: Bench, source: Source, table: Table): Promise<void> {
  bench.group(`ORC: ${table.name} from ${source.label}`);
  for (const [name, flag] of Object.entries(FORMATS))
    bench.row(name, await sluiceImport(source, table, [flag]));
  // Fails unless the last files have the table's rows.
  const verifying = sluice(
    'verify',
    ...source.flags(),
    '--table',
    table.name,
    '--target-dir',
    place('output', 'sluice'),
  );
  await measure(verifying);
}

async function exports(bench: Bench, target: Source, table: Table): Promise<void> {
  bench.group(`ORC: ${table.name} into ${target.label}`);
  for (const [name, flag] of Object.entries(FORMATS)) {
    await sluiceImport(bench.postgres, table, [flag]);
    const exporting = [
      'export',
      ...target.flags(),
      '--table',
      TARGET,
      '--export-dir',
      place('output', 'sluice'),
      '-m',
      '2',
    ];
    const took = await median(async () => {
      target.sql(`DROP TABLE IF EXISTS ${TARGET}; ${target.createSql(table, TARGET)}`);
      const result = await measure(sluice(...exporting));
      const rows = Number(target.sql(`SELECT count(*) FROM ${TARGET}`));
      if (rows !== table.rows) throw new Error(`${TARGET} has ${rows} rows`);
      return result;
    });
    bench.row(name, took);
  }
  target.sql(`DROP TABLE ${TARGET}`);
}
