import { mkdirSync } from 'node:fs';
import { runHdfs, startHdfs } from '../../test/hadoop/servers/hdfs.ts';
import { requireSameRows } from '../compare.ts';
import { freshOutput, measure, median, sizeMb, sluice } from '../measure.ts';
import { halves, place } from '../sources.ts';
import { sluiceImport, type Suite } from '../suite.ts';
import { FACT_SALE, LINEITEM, SCALE, scaled } from '../tables.ts';

/** A cluster's servers have been running for long, so they get the optimising compiler, and some runs to use it. */
const SERVER_JVM = ['-Xmx512m', '-XX:+UseSerialGC'];
const WARMING_RUNS = 3;

const TABLES = [FACT_SALE, LINEITEM].map((table) =>
  SCALE === 1 ? table : { ...table, name: `${table.name}_scaled`, rows: scaled(table.rows) },
);

/** Spark writes by HDFS's own protocol, and Sluice through WebHDFS, to one DataNode. */
export const hdfs: Suite = async (bench) => {
  const servers = freshOutput('hdfs');
  mkdirSync(servers);
  const { hdfs: cluster, stop } = await startHdfs(servers, undefined, { jvm: SERVER_JVM });
  let paths = 0;
  const newPath = (): string => `/tmp/${++paths}`;
  const download = async (path: string): Promise<string> => {
    const directory = freshOutput(`hdfs-${path.slice('/tmp/'.length)}`);
    await runHdfs(cluster, ['dfs', '-get', path, directory]);
    return directory;
  };
  try {
    for (const table of TABLES) {
      bench.ensure(table);
      for (const source of bench.both) {
        const flags = [...source.flags(), '--table', table.name, '--as-parquetfile', '--delete-target-dir'];
        const ours = newPath();
        const importTo = (root: string, mappers = '2') =>
          measure(sluice('import', ...flags, '-m', mappers, '--target-dir', root + ours));
        for (let run = 0; run < (paths === 1 ? WARMING_RUNS : 1); run++) await importTo(cluster.nameNodes[0]);

        bench.group(`${table.name} from ${source.label} to HDFS, which shares the machine`);
        const took = await median(() => importTo(cluster.nameNodes[0]));
        const copy = await download(ours);
        bench.row('Sluice', { ...took, outputMb: sizeMb(copy) });
        if (typeof bench.spark === 'string') bench.row('Spark, warm', bench.spark);
        else {
          let theirs = '';
          const request = { source, table: table.name, predicates: halves(table) };
          const spark = await bench.spark.warm(() => [
            { ...request, directory: cluster.url + (theirs = newPath()) },
          ]);
          bench.row('Spark, warm', { ...spark, outputMb: sizeMb(await download(theirs)) });
        }
        bench.row('Sluice, through HttpFS', await median(() => importTo(cluster.httpFs)));
        bench.row('Sluice, one worker', await importTo(cluster.nameNodes[0], '1'));
        bench.row('Sluice, to disk', await sluiceImport(source, table));
        await requireSameRows(table, copy, place('output', 'sluice'));
      }
    }
  } finally {
    await stop();
  }
};
