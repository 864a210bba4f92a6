import { dirname } from 'node:path';
import { quoted } from '../../core/support/errors.ts';
import { parseJob } from '../../core/job/parse.ts';
import { fixModulePaths } from '../../core/home/saved-jobs.ts';
import type {
  ExportJob,
  ImportAllJob,
  ImportJob,
  Job,
  MergeJob,
  SyncJob,
  TableJob,
} from '../../core/job/schema.ts';
import type { ToolName } from '../flags/tools.ts';
import { readSettingsFile } from '../settings-file.ts';
import { type Options, usageError } from '../options.ts';
import { columnMap, mapConnection } from './connection.ts';
import { refuseConversions, refuseIgnoredFlags } from './ignored.ts';
import { applyTextFlags, markOneOff, mapImportAll, mapImport, readMappers } from './import.ts';
import { mapInput, mapRecordClass } from './input.ts';
import { overlay, type Patch, section, unless } from './overlay.ts';
import { mapSiteCatalog } from './site-catalog.ts';
import { readCompression } from './storage.ts';
import { mapSync } from './sync.ts';
import { mapCatalog, mapLake, staticPartitions, readTableName } from './target.ts';
import { mapExportedTopic } from './topic.ts';

const TRANSFORMS_FILE_KEYS = ['converters', 'checks', 'runChecks', 'forks'];

export const JOB_TOOLS: readonly ToolName[] = [
  'sync',
  'import',
  'import-all-tables',
  'export',
  'merge',
  'table',
];

/** The job that the flags describe, or `saved` with the flags as overrides. A password in clear stays outside it. */
export function buildJob(options: Options, saved?: Job): { job: Job; password?: string } {
  const { access, password } = mapConnection(options);
  if (!saved && !['merge', 'table'].includes(options.tool) && !options.has('link'))
    options.required('connect');
  const patch = mapFlags(options, access, saved);
  const job = mapSiteCatalog(options, parseJob(overlay(overlay(saved, readTransformsFile(options)), patch)));
  if (job.tool === 'import' || job.tool === 'import-all-tables') refuseIgnoredFlags(options, job);
  if (job.tool === 'import') applyTextFlags(options, job);
  if (job.tool === 'import' && saved?.tool === 'import') markOneOff(options, job, saved);
  if (options.has('stages')) fixModulePaths(job, dirname(options.required('stages')));
  return { job, password };
}

function mapFlags(options: Options, access: Patch, saved: Job | undefined): Patch {
  if (options.tool === 'sync') return mapSync(options, access, saved as SyncJob);
  if (options.tool === 'export') return mapExport(options, access, saved as ExportJob);
  if (options.tool === 'table') return mapTableJob(options, saved as TableJob);
  if (options.tool === 'merge') return mapMerge(options, saved as MergeJob);
  if (options.tool === 'import-all-tables') return mapImportAll(options, access, saved as ImportAllJob);
  return mapImport(options, access, saved as ImportJob);
}

function readTransformsFile(options: Options): Patch {
  const path = options.filled('stages');
  const stages = path === undefined ? {} : readSettingsFile('stages file', path);
  const other = Object.keys(stages).find((key) => !TRANSFORMS_FILE_KEYS.includes(key));
  if (other !== undefined)
    throw usageError(`The stages file holds ${TRANSFORMS_FILE_KEYS.join(', ')}, but not ${quoted(other)}.`);
  return stages;
}

function mapExport(options: Options, access: Patch, saved: ExportJob | undefined): Patch {
  const kafka = mapExportedTopic(options, saved);
  if (!options.oneOf('table', 'call') && !saved && !kafka)
    throw usageError('export needs --table TABLE or --call PROCEDURE.');
  if (!options.oneOf('export-dir', 'hcatalog-table') && !saved) {
    throw usageError('export needs --export-dir PATH or --hcatalog-table TABLE.');
  }
  const [table, call] = [options.filled('table'), options.filled('call')];
  const directory = options.filled('export-dir');
  const inCatalog =
    directory === undefined && (options.has('hcatalog-table') || saved?.from.table !== undefined);
  const isChosen = inCatalog || options.has('hive-partition-value', 'hcatalog-partition-values');
  const savedKeys = Object.keys(saved?.from.partition ?? {});
  const partitions = isChosen ? staticPartitions(options, savedKeys) : undefined;
  options.warnUnused('on an export', 'relaxed-isolation', 'map-column-hive', 'class-name', 'package-name');
  return {
    tool: 'export',
    from: {
      ...mapLake(options),
      directory: inCatalog ? null : directory,
      warehouse: inCatalog ? options.filled('warehouse-dir') : null,
      table: inCatalog ? readTableName(options) : null,
      catalog: mapCatalog(options, saved?.from.catalog),
      snapshot: options.filled('snapshot'),
      partition: partitions && Object.fromEntries(partitions.map(({ name, value }) => [name, value])),
      ...mapInput(options, saved?.from),
    },
    to: {
      ...access,
      table: unless(call, table),
      call: unless(table, call),
      columns: options.list('columns'),
      updateKey: options.list('update-key'),
      updateMode: options.choice('update-mode'),
      replace: options.on('replace'),
      createTable: options.on('create-table'),
      stagingTable: options.filled('staging-table'),
      clearStagingTable: options.on('clear-staging-table'),
      mapColumnJava: columnMap(options, 'map-column-java'),
      kafka,
    },
    driver: section({
      mappers: readMappers(options),
      validate: options.on('validate'),
      commitPerSplit: options.on('commit-per-split'),
      maxRejected: options.count('max-rejected'),
    }),
  };
}

function mapMerge(options: Options, saved: MergeJob | undefined): Patch {
  if (!saved)
    for (const flag of ['new-data', 'onto', 'target-dir', 'merge-key'] as const) options.required(flag);
  refuseConversions(options);
  return {
    tool: 'merge',
    from: {
      newData: options.filled('new-data'),
      onto: options.filled('onto'),
      columns: options.list('columns'),
      recordClass: mapRecordClass(options),
      ...mapInput(options, saved?.from),
      side: options.choice('input-side'),
    },
    to: {
      ...mapLake(options),
      directory: options.filled('target-dir'),
      mergeKey: options.list('merge-key'),
      compression: readCompression(options),
    },
    driver: section({ mappers: readMappers(options) }),
  };
}

function mapTableJob(options: Options, saved: TableJob | undefined): Patch {
  const action = options.oneOf('history', 'rollback', 'compact', 'purge');
  if (!action && !saved)
    throw usageError('table needs --history, --rollback, --compact or --purge, with a table after it.');
  return {
    tool: 'table',
    action,
    to: {
      ...mapLake(options),
      warehouse: options.filled('warehouse-dir'),
      catalog: mapCatalog(options, saved?.to.catalog),
      table: { name: action && options.filled(action), location: options.filled('external-table-dir') },
    },
    snapshot: options.filled('to'),
    driver: section({ mappers: readMappers(options) }),
  };
}
