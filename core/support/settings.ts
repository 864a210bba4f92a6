// A message names a setting by a marker, since its reader may know it as a flag or as a key of a job.

/** Each setting's key in a job. A bare key lies under `from` or `to`, whichever is the database or the lake. */
// prettier-ignore
export const SETTING_KEYS = {
  connect: 'connect', link: 'link', schema: 'schema', 'password-file': 'passwordFile', 'password-alias': 'passwordSecret',
  table: 'table', columns: 'columns', 'map-column-java': 'mapColumnJava', fs: 'filesystem', 'lake-link': 'link',
  query: 'from.query', where: 'from.where', 'exclude-tables': 'from.excludeTables', unrepresentable: 'from.unrepresentable',
  'new-data': 'from.newData', onto: 'from.onto', 'export-dir': 'from.directory', 'input-side': 'from.side',
  'hcatalog-table': 'from.table', 'hcatalog-database': 'from.table.database',

  'num-mappers': 'driver.mappers', 'split-by': 'driver.splitBy', 'split-limit': 'driver.splitLimit',
  'boundary-query': 'driver.boundaryQuery', consistency: 'driver.consistency', validate: 'driver.validate',
  'relaxed-isolation': 'driver.relaxedIsolation', 'commit-policy': 'driver.commitPolicy', 'commit-per-split': 'driver.commitPerSplit',

  incremental: 'incremental.mode', 'check-column': 'incremental.checkColumn', 'last-value': 'incremental.lastValue',
  'incremental-overlap': 'incremental.overlapSeconds', 'trust-checkpoint': 'incremental.trustCheckpoint', reload: 'reload',
  'min-rows': 'runChecks.minRows', 'max-drop-percent': 'runChecks.maxDropPercent', 'max-rejected': 'maxRejected', stages: 'forks',

  'target-dir': 'to.directory', 'warehouse-dir': 'to.warehouse', 'merge-key': 'to.mergeKey', append: 'to.mode: "append"',
  overwrite: 'to.mode: "overwrite"', 'delete-target-dir': 'to.mode: "overwrite"', 'hive-overwrite': 'to.mode: "overwrite"',
  'delete-missing': 'to.deleteMissing', 'as-iceberg': 'to.format: "iceberg"', catalog: 'catalog.address',
  'catalog-secret': 'catalog.secret', 'catalog-warehouse': 'catalog.warehouse', 'catalog-sigv4': 'catalog.signingName',
  'catalog-principal': 'catalog.principal', 'catalog-tls': 'catalog.tls', 'catalog-framed': 'catalog.framed',
  snapshot: 'snapshot', to: 'snapshot', 'overwrite-partitions': 'to.mode: "overwrite-partitions"',
  'as-parquetfile': 'to.format: "parquet"', 'legacy-parquet': 'to.legacyParquet',
  'partition-by': 'to.partitions', 'hive-partition-value': 'to.partitions[].value', 'empty-partition': 'to.emptyPartition',
  'hive-import': 'to.table', 'hive-table': 'to.table.name', 'hive-database': 'to.table.database',
  'external-table-dir': 'to.table.location',
  'map-column-hive': 'to.table.columnTypes', 'create-hive-table': 'to.table.ifExists: "fail"',
  'create-hcatalog-table': 'to.table.mustExist: false', 'drop-and-create-hcatalog-table': 'to.table.ifExists: "recreate"',

  'fields-terminated-by': 'text.fieldSeparator', 'lines-terminated-by': 'text.lineSeparator', 'escaped-by': 'text.escape',
  'enclosed-by': 'text.quoteAlways', 'optionally-enclosed-by': 'text.quote', 'null-string': 'text.nullString',
  'null-non-string': 'text.nullNonString', 'hive-delims-replacement': 'text.hiveDelimiterReplacement',
  'hive-drop-import-delims': 'text.hiveDelimiterReplacement: ""',
  'input-fields-terminated-by': 'text.fieldSeparator', 'input-lines-terminated-by': 'text.lineSeparator',
  'input-enclosed-by': 'text.quote', 'input-null-string': 'text.nullString', 'input-null-non-string': 'text.nullNonString',
  'input-writer': 'writer', 'input-encoding': 'encoding', 'skip-lines': 'skipLines', 'input-calendar': 'calendar',
  'input-time-zone': 'timeZone',

  call: 'to.call', 'update-key': 'to.updateKey', 'update-mode': 'to.updateMode', 'staging-table': 'to.stagingTable',
  'clear-staging-table': 'to.clearStagingTable', replace: 'to.replace', 'create-table': 'to.createTable',

  'hbase-table': 'to.hbase.table', 'hbase-gateway': 'to.hbase.gateway', 'hbase-row-key': 'to.hbase.rowKey',
  'hbase-create-table': 'to.hbase.createTable', 'trust-row-key': 'hbase.trustRowKey',
  'accumulo-table': 'to.accumulo.table', 'accumulo-proxy': 'to.accumulo.proxy', 'accumulo-row-key': 'to.accumulo.rowKey',
  'accumulo-create-table': 'to.accumulo.createTable', 'accumulo-secret': 'to.accumulo.secret',
  'accumulo-visibility': 'to.accumulo.visibility',

  changes: 'changes', 'unbounded-log': 'unboundedLog', drop: 'drop', 'keep-deleted': 'defaults.keepDeleted', tables: 'from.tables',
  every: 'everySeconds', 'scan-every': 'scanEveryHours',

  topic: 'from.topics', 'value-format': 'kafka.valueFormat', 'schema-registry': 'kafka.schemaRegistry',
  'value-schema': 'from.kafka.valueSchema', 'start-at': 'from.kafka.startAt', 'max-records': 'from.kafka.maxRecords',
  'accept-lost': 'from.kafka.acceptLost', 'max-rows-per-second': 'driver.maxRowsPerSecond',
  'record-key': 'kafka.recordKey',
};

export type SettingName = keyof typeof SETTING_KEYS;

/** How a caller spells a setting, with a value if the message suggests one. */
export type Spelling = (name: SettingName, value?: string) => string;

const MARKER = /⟦([a-z-]+)(?: ([^⟧]*))?⟧/g;

const ESCAPES: Record<string, string> = { t: '\t', n: '\n', r: '\r', '\\': '\\', '"': '"' };

/** `value` is written as on a command line. */
export function setting(name: SettingName, value?: string | number): string {
  return value === undefined ? `⟦${name}⟧` : `⟦${name} ${value}⟧`;
}

export function namesSetting(text: string): boolean {
  return text.search(MARKER) >= 0;
}

export const spellAsKey: Spelling = (name, value) =>
  `\`${SETTING_KEYS[name]}${value === undefined ? '' : `: ${JSON.stringify(toJobValue(name, value))}`}\``;

function toJobValue(name: SettingName, value: string): unknown {
  const text = value
    .replace(/^(['"])(.*)\1$/s, '$2')
    .replace(
      /\\(\d{3}|[tnr\\"])/g,
      (_, code: string) => ESCAPES[code] ?? String.fromCharCode(parseInt(code, 8)),
    );
  const [, column, type] = /^(.*)=(\w+)$/s.exec(text) ?? [];
  if (name === 'map-column-java' || name === 'value-schema') return { [column]: type };
  return /^\d+$/.test(text) && name !== 'last-value' ? Number(text) : text;
}

/** A text, or a copy of a JSON value, with every setting in it spelled out. */
export function spellSettings<T>(value: T, spell: Spelling = spellAsKey): T {
  const spellOne = (marker: string, name: SettingName, given?: string): string =>
    Object.hasOwn(SETTING_KEYS, name) ? spell(name, given) : marker;
  return JSON.parse(JSON.stringify(value), (_, item: unknown) =>
    typeof item === 'string' ? item.replace(MARKER, spellOne) : item,
  );
}
