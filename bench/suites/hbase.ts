import { command } from '../../test/hadoop/servers/cell-server.ts';
import { startGateway, startHBase } from '../../test/hadoop/servers/hbase.ts';
import { measure, median, sluice } from '../measure.ts';
import { sluiceImport, type Suite } from '../suite.ts';
import { FACT_SALE_TENTH } from '../tables.ts';

/** HBase shares the machine, and sets the wall time. Sluice's own cost shows in its CPU time and memory. */
export const hbase: Suite = async (bench) => {
  const [table, source] = [FACT_SALE_TENTH, bench.postgres];
  bench.ensure(table);
  const { hbase: server, stop } = await startHBase(['-Xmx4g', '-XX:+UseParallelGC']);
  const importing = (port: number, ...more: string[]) =>
    median(async () => {
      await command(server, 'create', table.name, 'f');
      const from = [...source.flags(), '--table', table.name, '-m', '2'];
      const to = [
        '--hbase-table',
        table.name,
        '--column-family',
        'f',
        '--hbase-gateway',
        `127.0.0.1:${port}`,
      ];
      const took = await measure(sluice('import', ...from, ...to, ...more));
      const rows = Number(await command(server, 'count', table.name));
      if (rows !== table.rows) throw new Error(`HBase has ${rows} rows, and not ${table.rows}`);
      await command(server, 'drop', table.name);
      return took;
    });
  try {
    const [first, second] = [await startGateway(server, 1), await startGateway(server, 2)];
    bench.group(`${table.name} from ${source.label} to HBase`);
    bench.row('Sluice, hbase thrift', await importing(first));
    bench.row('Sluice, hbase thrift2', await importing(second));
    bench.row('Sluice, hbase thrift2, --trust-row-key', await importing(second, '--trust-row-key'));
    bench.row('Sluice, to text files', await sluiceImport(source, table, []));
  } finally {
    await stop();
  }
};
