import { getHadoopSettings } from '../../core/hadoop/settings.ts';
import type { Job } from '../../core/job/schema.ts';
import { listClusterTables, withSiteCatalog } from '../../core/job/site-catalog.ts';
import { type Options, usageError } from '../options.ts';

/** Gives a job the metastore of the site files. */
export function mapSiteCatalog(options: Options, job: Job): Job {
  const filesystem = process.env.SLUICE_FS || undefined;
  const hadoop = getHadoopSettings();
  const isForHive = options.has('hive-import', 'hcatalog-table') || options.tool === 'create-hive-table';
  // Sqoop would have found Hive by other ways, and the script's next step would miss the table.
  if (
    isForHive &&
    hadoop?.filesystem?.startsWith('hdfs:') &&
    !hadoop.metastore &&
    listClusterTables(job, filesystem).length > 0
  ) {
    throw usageError(
      'The site files name no metastore, so Hive would not know this table. Set HIVE_CONF_DIR, or give --catalog thrift://HOST:PORT.',
    );
  }
  return withSiteCatalog(job, filesystem);
}
