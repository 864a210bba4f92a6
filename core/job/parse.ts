import { isMetastore } from '../catalog/names.ts';
import { setting, quoted, SluiceError } from '../support/errors.ts';
import { createOffsets } from '../formats/time-zone.ts';
import { refuseCredentials } from '../store/location.ts';
import { holdsPassword } from './access.ts';
import { checkCellTarget, toCellSettings } from './cells.ts';
import { forkTarget } from './forks.ts';
import { checkKafkaSource, refuseKafka } from './kafka-source.ts';
import { listLocations } from './locations.ts';
import { expandPlaceholders, hasPlaceholder } from './placeholders.ts';
import { parseWith, refuse } from './problems.ts';
import { listResources } from './resources.ts';
import {
  type CatalogSettings,
  type DatabaseAccess,
  type DriverSettings,
  type ExportJob,
  type ImportAllJob,
  type ImportJob,
  type Job,
  jobSchema,
  type SyncJob,
  type Target,
  type TransferJob,
} from './schema.ts';
import { checkTopicBranches, checkTopicExport, checkTopicTarget } from './topic.ts';

/** Under the 256 KiB that Step Functions takes as input, with room for what the machine adds. */
const MAX_JOB_BYTES = 200_000;

/** Checks a job's shape, and every rule that needs neither the database nor the store. */
export function parseJob(value: unknown): Job {
  const size = Buffer.byteLength(JSON.stringify(value) ?? '');
  if (size > MAX_JOB_BYTES) {
    const problem = `The job is ${size} bytes of JSON, and the limit is ${MAX_JOB_BYTES}.`;
    throw new SluiceError('LIMIT', problem, 'Move a long query or filter into a view.');
  }
  const job = parseWith(jobSchema, value, 'The job');
  if (job.tool === 'sync') job.to.table ??= {};
  const { databases, lakes, catalogs, secrets, modules } = listResources(job);
  for (const { lake } of lakes) placeIcebergTable(lake);
  const names = [
    ...[...secrets, ...catalogs].flatMap(({ secret }) => secret ?? []),
    ...modules.map(({ module }) => module),
  ];
  [...listLocations(job), ...names].forEach(refuseCredentials);
  expandPlaceholders(job, 0);
  for (const { database } of databases) checkAccess(database);
  for (const { lake } of lakes) checkCatalog(lake.catalog);
  if (job.tool === 'table')
    refuse(
      job.snapshot && job.action !== 'rollback',
      `${setting('to')} is for a rollback only.`,
      'Leave it out.',
    );
  if (job.tool === 'import') checkImport(job);
  if (job.tool === 'import-all-tables') checkImportAll(job);
  if (job.tool === 'sync') checkSync(job);
  if (job.tool === 'merge') checkInput(job.from);
  if (job.tool === 'export') checkExport(job);
  if (job.tool === 'transfer') checkTransfer(job);
  return job;
}

/** Checks a job that will run again and again. */
export function parseLastingJob(value: unknown): Job {
  const job = parseJob(value);
  refuse(
    'reload' in job && job.reload,
    `${setting('reload')} is not part of a job, since it drops the rows that only the lake still holds.`,
    'Give it for one run, as in: sluice job --exec NAME -- --reload',
  );
  refuse(
    'drop' in job && job.drop,
    `${setting('drop')} is not part of a job, since it syncs nothing.`,
    'Give it for one run, as in: sluice job --exec NAME -- --drop',
  );
  return job;
}

/** An Iceberg target is always a table. Its directory, if that is all that the job names, is the table's place. */
function placeIcebergTable(to: Target): void {
  if (to.format !== 'iceberg' || to.table) return;
  to.table = to.directory === undefined ? {} : { location: to.directory };
  delete to.directory;
}

function checkCatalog(catalog: CatalogSettings | undefined): void {
  const { address, warehouse, secret, signingName, principal, tls, framed } = catalog ?? {};
  refuse(
    !isMetastore(catalog) && (principal ?? tls ?? framed),
    `${setting('catalog-principal')}, ${setting('catalog-tls')} and ${setting('catalog-framed')} are for a thrift:// address.`,
    'Leave them out.',
  );
  const flags = `${setting('catalog-warehouse')}, ${setting('catalog-secret')} and ${setting('catalog-sigv4')}`;
  refuse(
    !address?.startsWith('http') && (warehouse ?? secret ?? signingName),
    `${flags} are for a REST catalog's URL.`,
    'Leave them out.',
  );
  refuse(
    secret && signingName,
    `Give ${setting('catalog-secret')} or ${setting('catalog-sigv4')}, not both.`,
  );
}

function checkIceberg(to: Target): void {
  const isIceberg = to.format === 'iceberg';
  const isHidden = to.partitions?.some(({ buckets, truncate }) => buckets ?? truncate);
  refuse(
    isMetastore(to.catalog) && !isIceberg && !to.table,
    `${setting('catalog')} needs a table to register.`,
    `Add ${setting('hive-import')}, or leave it out.`,
  );
  const asked =
    to.catalog && !isMetastore(to.catalog)
      ? setting('catalog')
      : to.snapshot
        ? setting('snapshot')
        : isHidden && 'A partition by bucket or truncate';
  refuse(
    asked && !isIceberg,
    `${asked} is for Iceberg tables.`,
    `Add ${setting('as-iceberg')}, or leave it out.`,
  );
  refuse(
    isIceberg && to.legacyParquet,
    `Iceberg does not allow the types of ${setting('legacy-parquet')}.`,
    'Leave it out.',
  );
}

function checkAccess(access: DatabaseAccess): void {
  const { link, connect, username, passwordFile, passwordSecret, parameters } = access;
  refuse(!link === !connect, `Name the database with either ${setting('connect')} or a link.`);
  refuse(
    link && (username ?? passwordFile ?? passwordSecret ?? parameters),
    'A link brings its own account and driver settings.',
    'Leave those out of the job, or change the link.',
  );
  refuse(passwordFile && passwordSecret, 'Give a password file or a secret, not both.');
  refuse(
    holdsPassword(access),
    'A job is stored, so it cannot hold a password.',
    `Use ${setting('password-file')}, ${setting('password-alias')} or a link.`,
  );
}

function checkImport(job: ImportJob): void {
  const { from, incremental, driver, forks = [] } = job;
  const targets = [job.to ?? {}, ...forks.map((fork) => forkTarget(job, fork))];
  if (toCellSettings(job)) checkCellTarget(job);
  if (from.topics) checkKafkaSource(job, targets);
  else checkSource(from, driver);
  refuse(
    job.reload && !incremental && !from.topics && !job.to?.mergeKey,
    `${setting('reload')} is for incremental and merging jobs.`,
    `To replace the rows of any other, use ${setting('overwrite')}.`,
  );
  const repeated = firstRepeated(['main', ...forks.map((fork) => fork.name)]);
  refuse(repeated, `Two branches are called ${quoted(repeated ?? '')}. The job's own target is "main".`);
  checkTopicBranches(job);
  for (const to of toCellSettings(job) ? [] : targets) {
    checkTarget(to, driver, from.query);
    refuse(
      incremental && (to.mode?.startsWith('overwrite') || to.table?.ifExists === 'recreate'),
      'An incremental import fetches only new rows, so overwriting would lose the earlier ones.',
      `Use ${setting('append')} or ${setting('merge-key')} in place of the overwrite.`,
    );
  }
}

function checkImportAll({ to, driver }: ImportAllJob): void {
  checkIsolation(driver);
  checkTarget(to, driver);
  const place = to.directory ?? to.table?.name ?? to.table?.location;
  refuse(
    place ?? to.mergeKey ?? driver?.splitBy ?? driver?.boundaryQuery,
    'import-all-tables takes no directory, table name, merge key or split column, since each suits one table only.',
    `Use ${setting('warehouse-dir')}, or import that table alone.`,
  );
}

function checkSync(job: SyncJob): void {
  const { to, reload, drop, everySeconds, defaults = {}, tables = {} } = job;
  for (const { partitions } of [defaults, ...Object.values(tables)])
    checkTarget({ ...to, format: 'iceberg', partitions }, undefined);
  refuse(reload && drop, `Give ${setting('reload')} or ${setting('drop')}, not both.`);
  refuse(
    everySeconds && (reload || drop),
    `${setting(reload ? 'reload' : 'drop')} is for one run.`,
    `Leave ${setting('every')} out.`,
  );
  refuse(
    listLocations(job).some(hasPlaceholder),
    "A sync's tables stay in one place, so that cannot have a date placeholder.",
  );
  const filters = [defaults, ...Object.values(tables)].flatMap(({ where }) => where ?? []);
  refuse(
    filters.some(hasPlaceholder),
    "A sync's filters take no date placeholder.",
    "Use the database's own clock, as in CURRENT_DATE.",
  );
}

function checkTransfer({ from, to, driver }: TransferJob): void {
  const { mappers: _mappers, commitPolicy: _policy, ...forSql } = driver ?? {};
  if (from.kind === 'sql') checkSource(from, driver);
  else
    refuse(
      Object.keys(forSql)[0],
      `\`driver.${Object.keys(forSql)[0]}\` is only for a source of the kind \`sql\`.`,
      'Leave it out.',
    );
  if (to.kind === 'directory') checkTarget(to, driver, from.kind === 'sql' ? from.query : undefined);
}

function checkSource(from: ImportJob['from'], driver: DriverSettings | undefined): void {
  refuseKafka(from);
  refuse(!from.table === !from.query, `Give either ${setting('table')} or ${setting('query')}.`);
  checkIsolation(driver);
}

function checkIsolation(driver: DriverSettings | undefined): void {
  refuse(
    driver?.relaxedIsolation && driver.consistency === 'snapshot',
    `${setting('relaxed-isolation')} reads uncommitted rows, which no snapshot holds.`,
    `Leave it or ${setting('consistency', 'snapshot')} out.`,
  );
}

function checkInput({ timeZone }: { timeZone?: string } = {}): void {
  if (timeZone) createOffsets(timeZone);
}

function checkTarget(to: Target, driver: DriverSettings | undefined, query?: string): void {
  if (to.kafka) return checkTopicTarget(to);
  checkInput(to.input);
  checkIceberg(to);
  refuse(
    to.directory && to.warehouse && !to.table,
    `Give ${setting('target-dir')} or ${setting('warehouse-dir')}, not both.`,
  );
  refuse(to.link && to.filesystem, 'Give the target a link or a filesystem, not both.');
  refuse(
    to.mergeKey && to.mode?.startsWith('overwrite'),
    `${setting('merge-key')} keeps the old rows that have no new version, and an overwrite does not.`,
    'Choose one.',
  );
  refuse(
    to.mergeKey && driver?.commitPolicy === 'successful',
    `${setting('commit-policy', 'successful')} never replaces old data, and a merge does.`,
    `Use ${setting('commit-policy', 'all')}.`,
  );
  refuse(
    to.deleteMissing && !to.mergeKey,
    `${setting('delete-missing')} needs ${setting('merge-key')}, by which it tells the rows.`,
  );
  const partitions = to.partitions ?? [];
  const repeated = firstRepeated(partitions.map(({ name }) => name.toLowerCase()));
  refuse(repeated, `Partition ${quoted(repeated ?? '')} is given twice.`);
  for (const { name, value, column, unit, buckets, truncate } of partitions) {
    const [first, second] = [unit, buckets && 'bucket', truncate && 'truncation'].filter(Boolean);
    refuse(
      value !== undefined && (column ?? first),
      `Partition ${quoted(name)} takes a value or a column, not both.`,
    );
    refuse(first && !column, `Partition ${quoted(name)} needs the column to take the ${first} of.`);
    refuse(second, `Partition ${quoted(name)} takes one of unit, buckets and truncate.`);
  }
  refuse(
    query && !(to.table ? to.table.name : to.directory),
    'A query has no name to call its output by.',
    to.format === 'iceberg'
      ? `Give ${setting('hive-table')}.`
      : `Give ${setting('target-dir')} or ${setting('hive-table')}.`,
  );
}

function checkExport(job: ExportJob): void {
  const { from, to, driver } = job;
  checkInput(from);
  refuse(
    from.catalog && !from.table,
    `${setting('catalog')} needs ${setting('hcatalog-table')}, which names the table in it.`,
  );
  refuse(
    !from.directory === !from.table,
    `Give either ${setting('export-dir')} or ${setting('hcatalog-table')}.`,
  );
  if (to.kafka) return checkTopicExport(job);
  refuse(!to.table === !to.call, `Give either ${setting('table')} or ${setting('call')}.`);
  const whole = to.replace ? 'replace' : to.createTable ? 'create-table' : undefined;
  if (whole) {
    refuse(to.call, `${setting(whole)} needs a table, and ${setting('call')} names a procedure.`);
    refuse(
      driver?.commitPerSplit,
      `${setting(whole)} is all or nothing, and ${setting('commit-per-split')} is not.`,
      'Leave one of them out.',
    );
    refuse(
      to.updateMode === 'updateonly',
      `${setting(whole)} inserts the rows that the table lacks, and ${setting('update-mode', 'updateonly')} does not.`,
      'Leave one of them out.',
    );
  }
  refuse(
    to.stagingTable && (to.updateKey || to.call || whole || driver?.commitPerSplit),
    `${setting('staging-table')} serves plain all-or-nothing inserts only.`,
    'Leave it out: Sluice stages rows by itself.',
  );
  refuse(
    to.stagingTable && to.stagingTable.toLowerCase() === to.table?.toLowerCase(),
    `${setting('staging-table')} must not be the target table.`,
  );
  refuse(
    to.clearStagingTable && !to.stagingTable,
    `${setting('clear-staging-table')} needs ${setting('staging-table')}.`,
  );
  refuse(
    to.call && (to.updateKey || driver?.validate),
    `${setting('call')} leaves the rows to the procedure, so it takes neither ${setting('update-key')} nor ${setting('validate')}.`,
  );
}

function firstRepeated(names: string[]): string | undefined {
  return names.find((name, index) => names.indexOf(name) !== index);
}
