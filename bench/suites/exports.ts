import { freshOutput, measure, type Measurement, median, shell, sluice } from '../measure.ts';
import { halves, place } from '../sources.ts';
import { sluiceImport, type Suite } from '../suite.ts';
import { LINEITEM } from '../tables.ts';

const TARGET = 'lineitem_copy';

export const exports: Suite = async (bench) => {
  const { postgres, spark } = bench;
  bench.ensure(LINEITEM, []);
  await sluiceImport(postgres, LINEITEM);
  const directory = place('output', 'sluice');
  const files = halves(LINEITEM).map((half, index) => {
    const file = freshOutput(`lineitem-${index}.tsv`);
    postgres.sql(`\\copy (SELECT * FROM lineitem WHERE ${half}) TO '${file}'`);
    return file;
  });

  for (const target of bench.both) {
    const empty = (): void =>
      void target.sql(`DROP TABLE IF EXISTS ${TARGET}; ${target.createSql(LINEITEM, TARGET)}`);
    const checked = (took: Measurement): Measurement => {
      const rows = Number(target.sql(`SELECT count(*) FROM ${TARGET}`));
      if (rows !== LINEITEM.rows) throw new Error(`${TARGET} has ${rows} rows`);
      return took;
    };
    const intoEmpty = (...commands: string[]): Promise<Measurement> =>
      median(async () => {
        empty();
        return checked(await measure(...commands));
      });
    const command = (...flags: string[]): string =>
      sluice('export', ...target.flags(), '--table', TARGET, '--export-dir', directory, '-m', '2', ...flags);
    const sparkRequests = () => {
      empty();
      return [{ source: target, table: TARGET, directory, export: true }];
    };

    bench.group(`lineitem from Parquet into ${target.label}`);
    bench.row('Sluice, all or nothing', await intoEmpty(command()));
    bench.row('Sluice, --commit-per-split', await intoEmpty(command('--commit-per-split')));
    if (target.engine === 'mysql') {
      // With no prepared statement to be had, the loader falls back from bulk execution to LOAD DATA.
      const allowed = target.sql('SELECT @@GLOBAL.max_prepared_stmt_count');
      const allow = (count: string): void => void target.sql(`SET GLOBAL max_prepared_stmt_count = ${count}`);
      allow('0');
      const took = await intoEmpty(command('--commit-per-split')).finally(() => allow(allowed));
      bench.row('Sluice, --commit-per-split, without bulk execution', took);
    }
    bench.row('Spark, warm', typeof spark === 'string' ? spark : checked(await spark.warm(sparkRequests)));
    bench.row(
      "the server's floor",
      await intoEmpty(...files.map((file) => shell(target.client(target.loadSql(TARGET, file))))),
    );
    target.sql(`DELETE FROM ${TARGET} WHERE ${halves(LINEITEM)[1]}`);
    bench.row(
      'Sluice, upsert with half the keys present',
      checked(await measure(command('--update-key', LINEITEM.key.join(), '--update-mode', 'allowinsert'))),
    );
    target.sql(`DROP TABLE ${TARGET}`);
  }
};
