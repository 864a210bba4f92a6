import { getHadoopSettings } from '../../core/hadoop/settings.ts';
import type { Lake } from '../../core/job/resources.ts';
import type { Job } from '../../core/job/schema.ts';
import { listClusterTables, withSiteCatalog } from '../../core/job/site-catalog.ts';
import { quoted } from '../../core/support/errors.ts';
import { type Options, usageError } from '../options.ts';

/** Gives a job the metastore of the site files. */
export function mapSiteCatalog(options: Options, job: Job): Job {
  const filesystem = process.env.SLUICE_FS || undefined;
  const hadoop = getHadoopSettings();
  const isForHive = options.has('hive-import', 'hcatalog-table') || options.tool === 'create-hive-table';
  const tables = listClusterTables(job, filesystem);
  // Sqoop would have found Hive by other ways, and the script's next step would miss the table.
  if (isForHive && hadoop?.filesystem?.startsWith('hdfs:') && !hadoop.metastore) {
    if (hadoop.usesGlue && !tables.every(isOnS3))
      throw usageError(
        'Hive keeps its tables in Glue, where Sluice puts only those on S3. Give --warehouse-dir s3://BUCKET/PREFIX.',
      );
    if (!hadoop.usesGlue && tables.length > 0)
      throw usageError(
        'The site files name no metastore, so Hive would not know this table. Set HIVE_CONF_DIR, or give --catalog thrift://HOST:PORT.',
      );
  }
  if (!hadoop?.metastore) return job;
  for (const lake of tables) {
    // Sqoop only staged the files there, so scripts clear that directory, and look for the rows in the database's.
    if (options.has('hive-import') && options.has('warehouse-dir') && !options.has('as-iceberg'))
      delete lake.warehouse;
    if ((lake.filesystem ?? options.filesystem ?? filesystem ?? hadoop.filesystem) === undefined)
      refuseBarePaths(lake);
  }
  return withSiteCatalog(job, filesystem);
}

/** They would be on this machine's disk, where the cluster's engines find no rows. */
function refuseBarePaths({ table, warehouse }: Lake): void {
  const bare = [table?.location, warehouse].find((path) => path !== undefined && !path.includes(':/'));
  if (bare === undefined) return;
  throw usageError(
    `The site files name a metastore but no filesystem, so ${quoted(bare, 300)} would be on this machine's disk. Set HADOOP_CONF_DIR, or write it as a file:// URL.`,
  );
}

function isOnS3({ table, warehouse = getHadoopSettings()?.warehouse }: Lake): boolean {
  return /^s3[an]?:/i.test(table?.location ?? warehouse ?? '');
}
