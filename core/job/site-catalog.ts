import { getHadoopSettings } from '../hadoop/settings.ts';
import { hasMoved, resolveLocation } from '../store/location.ts';
import { type Lake, listResources } from './resources.ts';
import type { Job } from './schema.ts';

/** The sections with a table for the cluster's catalog. A job that names a catalog, or a lake elsewhere, has its own. */
export function listClusterTables(job: Job, usualFilesystem: string | undefined): Lake[] {
  if (!getHadoopSettings()) return [];
  return listResources(job).lakes.flatMap(({ lake, parent }) => {
    const { link, catalog, warehouse, filesystem = usualFilesystem } = { ...parent, ...lake };
    // A sync names a table after each of its source's.
    const hasTable = lake.table !== undefined || job.tool === 'sync';
    if (!hasTable || catalog || link !== undefined || (filesystem && hasMoved(filesystem))) return [];
    const isElsewhere =
      warehouse?.includes(':/') && !resolveLocation(warehouse, filesystem).startsWith('hdfs:');
    return isElsewhere ? [] : lake;
  });
}

/** The job with the metastore of the site files as the catalog of its tables. */
export function withSiteCatalog<J extends Job>(original: J, filesystem: string | undefined): J {
  const { metastore } = getHadoopSettings() ?? {};
  if (!metastore) return original;
  const job = structuredClone(original);
  for (const lake of listClusterTables(job, filesystem)) lake.catalog = { ...metastore };
  return job;
}
