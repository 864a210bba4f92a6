import * as z from 'zod';
import { CALENDAR_NAMES, WRITER_NAMES } from '../formats/input-options.ts';
import { REGISTRY_ADDRESS, TOPIC_NAME } from '../kafka/url.ts';
import { kafkaSourceKeys } from './kafka-source-keys.ts';
import { cellTargets } from './cells.ts';
import { transforms } from './transforms.ts';

const name = z.string().min(1);
const names = z.array(name).min(1);
const character = z.string().length(1);
const count = z.number().int().positive();
const countOrZero = z.number().int().nonnegative();

const partitionSize = count.max(2 ** 31 - 1);

export const MAX_MAPPERS = 256;

export const databaseAccess = z.strictObject({
  link: name.optional().describe('A saved or deployed link, in place of the other connection settings.'),
  connect: name.optional().describe('A JDBC or Kafka URL, without a password.'),
  username: z.string().optional(),
  passwordFile: name.optional().describe('The location of a file that holds the password.'),
  passwordSecret: name.optional().describe('The id of a Secrets Manager secret that holds the password.'),
  parameters: z.record(name, z.string()).optional().describe('Driver properties, as in the URL.'),
  schema: name.optional(),
});

const text = z.strictObject({
  fieldSeparator: character.optional(),
  lineSeparator: character.optional(),
  quote: character.optional(),
  quoteAlways: z.boolean().optional(),
  escape: character.optional(),
  nullString: z.string().optional(),
  nullNonString: z.string().optional(),
  hiveDelimiterReplacement: z.string().optional(),
});

const input = {
  text: text.optional(),
  writer: z.enum(WRITER_NAMES).optional().describe('The program that wrote the text files.'),
  encoding: name.optional().describe('The encoding of the text files. Default: UTF-8.'),
  skipLines: countOrZero.optional().describe('Lines to skip at the start of each text file.'),
  calendar: z
    .enum(CALENDAR_NAMES)
    .optional()
    .describe('For days before 1582, in files that do not name theirs.'),
  timeZone: name
    .optional()
    .describe("That of the writer's JVM, for timestamps that were stored as instants."),
};

const valueMapping = {
  mapColumnJava: z.record(name, name).optional(),
  unrepresentable: z.enum(['error', 'null']).optional(),
};

const source = databaseAccess.extend({
  table: name.optional(),
  query: name.optional(),
  columns: names.optional(),
  where: name.optional(),
  ...valueMapping,
});

const catalogTable = z.strictObject({
  database: name.optional().describe('Default: `default`.'),
  name: name.optional().describe("Default: the source table's name."),
  location: name.optional().describe('Where a new table lives, in place of its place in the warehouse.'),
  ifExists: z.enum(['use', 'fail', 'recreate']).optional().describe('Default: `use`.'),
  mustExist: z.boolean().optional(),
  columnTypes: z.record(name, name).optional().describe('Column to Hive type.'),
});

const partition = z.strictObject({
  name,
  value: z.string().optional().describe('A fixed value, in place of a column.'),
  column: name.optional().describe('Default: the column called `name`.'),
  unit: z.enum(['hour', 'day', 'month', 'year']).optional(),
  buckets: partitionSize
    .optional()
    .describe("For Iceberg: so many buckets, by a hash of the column's value."),
  truncate: partitionSize
    .optional()
    .describe('For Iceberg: the first so many characters, or a multiple of this number.'),
});

const CATALOG_ADDRESS =
  /^(glue|disk|thrift:\/\/([\w.-]+|\[[\d:a-fA-F]+\])(:\d{1,5})?\/?(,(thrift:\/\/)?([\w.-]+|\[[\d:a-fA-F]+\])(:\d{1,5})?\/?)*|https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?|arn:[\w-]+:s3tables:[a-z\d-]+:\d+:bucket\/[\w.-]+)$/;

export const catalogSettings = z.strictObject({
  address: z
    .string()
    .regex(
      CATALOG_ADDRESS,
      "must be glue, disk, thrift://HOST:PORT, a REST catalog's https:// URL with no account or query, or a table bucket's ARN",
    )
    .describe(
      "`glue`, `disk`, a Hive metastore's `thrift://HOST:PORT[,HOST:PORT]`, a REST catalog's URL, or the ARN of an S3 table bucket.",
    ),
  warehouse: name.optional().describe('The name by which a REST catalog knows its warehouse.'),
  secret: name
    .optional()
    .describe("A secret's id, or `file:PATH`, that holds a REST catalog's token or OAuth credential."),
  signingName: name
    .optional()
    .describe('Signs calls to a REST catalog for this AWS service, such as `glue`.'),
  principal: name.optional().describe("A metastore's Kerberos principal, such as `hive/_HOST@EXAMPLE.COM`."),
  tls: z.boolean().optional().describe('Reaches a metastore over TLS.'),
  framed: z.boolean().optional().describe("Reaches a metastore by Thrift's framed transport."),
});

const lake = {
  link: name.optional().describe('A saved S3 or local link, under which paths resolve.'),
  filesystem: name.optional().describe('The location under which paths resolve.'),
  directory: name.optional(),
  warehouse: name.optional(),
  catalog: catalogSettings
    .optional()
    .describe('A Hive metastore, or that of an Iceberg table. Default: `glue` on S3, and otherwise `disk`.'),
};

const snapshot = name.optional();

const format = z.enum(['parquet', 'orc', 'text', 'avro', 'sequencefile', 'jsonlines']);

const schemaRegistry = z
  .string()
  .regex(REGISTRY_ADDRESS, "must be a link's name, or an http:// or https:// URL with no account or query")
  .describe("The URL of the registry of Avro values' schemas, or a link to it.");

const topic = z.strictObject({
  topic: z.string().regex(TOPIC_NAME, "must be one topic's name: up to 249 letters, digits, dots, - and _"),
  valueFormat: z.enum(['json', 'avro', 'text', 'bytes']).optional().describe('Default: `json`.'),
  schemaRegistry: schemaRegistry.optional(),
  recordKey: names.optional().describe("The columns of each record's key. Default: the primary key."),
  compression: z.enum(['none', 'gzip', 'snappy', 'lz4', 'zstd']).optional().describe('Default: `none`.'),
  text: text.optional(),
});

const target = z.strictObject({
  ...lake,
  table: catalogTable.optional().describe('Registers the data in the catalog.'),
  format: z
    .enum([...format.options, 'iceberg'])
    .optional()
    .describe("Default: the dataset's own, or `defaultFormat` for a new one."),
  snapshot: snapshot.describe(
    'For verify: a snapshot, branch or tag of an Iceberg table. Default: the current one.',
  ),
  defaultFormat: format.optional().describe('Default: `parquet`.'),
  compression: z.enum(['none', 'default', 'gzip', 'deflate', 'snappy', 'zstd']).optional(),
  legacyParquet: z.boolean().optional().describe('Writes decimals and timestamps as Hive 2 and 3 read them.'),
  text: text.optional(),
  recordName: name.optional().describe("The Avro record's name or the SequenceFile's value class."),
  mode: z
    .enum(['create', 'append', 'overwrite', 'overwrite-partitions'])
    .optional()
    .describe('Default: `append` for a catalog table or an incremental append, otherwise `create`.'),
  partitions: z.array(partition).optional(),
  emptyPartition: z
    .enum(['error', 'null'])
    .optional()
    .describe('What becomes of a partition value that is the empty string. Default: `error`.'),
  mergeKey: names.optional(),
  deleteMissing: z
    .boolean()
    .optional()
    .describe('A merge also removes the rows whose key the source no longer has.'),
  input: z
    .strictObject(input)
    .optional()
    .describe('How a merge, or verify, reads the files that others wrote there.'),
  kafka: databaseAccess
    .omit({ schema: true })
    .extend(topic.shape)
    .optional()
    .describe('A topic, in place of the lake.'),
});

const driver = z.strictObject({
  mappers: count.max(MAX_MAPPERS).optional().describe('The limit on connections. Default: 4.'),
  splitBy: name.optional(),
  splitLimit: count.optional(),
  boundaryQuery: name.optional(),
  consistency: z.enum(['auto', 'snapshot', 'per-split']).optional(),
  relaxedIsolation: z.boolean().optional(),
  fetchSize: count.optional(),
  maxRowsPerSecond: z.number().positive().optional(),
  validate: z.boolean().optional(),
  commitPolicy: z.enum(['all', 'successful']).optional(),
});

const incremental = z.strictObject({
  mode: z.enum(['append', 'lastmodified']),
  checkColumn: name,
  lastValue: z.string().optional(),
  resume: z
    .boolean()
    .optional()
    .describe(
      "Go on from the dataset's own last value, and use `lastValue` only if it has none. Default: true.",
    ),
  overlapSeconds: z.number().nonnegative().optional().describe('How long a late commit is waited for.'),
  trustCheckpoint: z
    .boolean()
    .optional()
    .describe('Go on from the checkpoint where a run was refused for doubting it.'),
  saved: z
    .strictObject({
      reached: z.string().optional().describe("The last value of the job's latest run."),
      location: z.string().optional().describe('Where that run wrote.'),
      elsewhere: z.boolean().optional().describe('Overrides have changed its target.'),
      oneOff: z.boolean().optional().describe('Overrides have changed which rows or columns it reads.'),
    })
    .optional()
    .describe('Set by the client when it runs a saved job.'),
});

const runChecks = z.strictObject({
  minRows: countOrZero.optional(),
  maxRejected: countOrZero.optional(),
  maxDropPercent: z.number().min(0).max(100).optional(),
});

const branch = z.strictObject({ name, to: target, ...transforms.shape, runChecks: runChecks.optional() });

const common = {
  name: name.optional().describe('A label for status and history.'),
  scheduledTime: z.iso
    .datetime({ offset: true })
    .optional()
    .describe('The time that date placeholders stand for.'),
  timeZone: name.optional().describe('The zone that date placeholders are written in. Default: UTC.'),
};

const importJob = z.strictObject({
  tool: z.literal('import'),
  ...common,
  from: source.extend(kafkaSourceKeys),
  to: target.extend(cellTargets).optional(),
  driver: driver.optional(),
  incremental: incremental.optional(),
  reload: z.boolean().optional().describe("For one run: read everything again, and replace this job's rows."),
  ...transforms.shape,
  runChecks: runChecks.optional(),
  forks: z
    .array(branch)
    .optional()
    .describe('More targets for the same read, each with its own converters and checks.'),
});

const importAllJob = z.strictObject({
  tool: z.literal('import-all-tables'),
  ...common,
  from: databaseAccess.extend({ excludeTables: z.array(name).optional(), ...valueMapping }),
  to: target.omit({ kafka: true }),
  driver: driver.optional(),
});

const mergeJob = z.strictObject({
  tool: z.literal('merge'),
  ...common,
  from: z.strictObject({
    newData: name,
    onto: name,
    columns: names.optional().describe('The fields of text files, in order, where neither side names them.'),
    recordClass: z
      .strictObject({ columns: names, text })
      .optional()
      .describe("What Sqoop's generated class says of the text, for two sides that have no commit record."),
    ...input,
    side: z
      .enum(['new-data', 'onto', 'both'])
      .optional()
      .describe('Whose text the settings describe, where others wrote that of both.'),
  }),
  to: target
    .pick({ link: true, filesystem: true, compression: true })
    .extend({ directory: name, mergeKey: names }),
  driver: driver.pick({ mappers: true }).optional(),
});

const exportJob = z.strictObject({
  tool: z.literal('export'),
  ...common,
  from: z.strictObject({
    ...lake,
    table: z.strictObject({ database: name.optional(), name }).optional(),
    snapshot: snapshot.describe('A snapshot, branch or tag of an Iceberg table. Default: the current one.'),
    partition: z.record(name, z.string()).optional().describe('Only the files with these partition values.'),
    ...input,
  }),
  to: databaseAccess.extend({
    table: name.optional(),
    call: name.optional(),
    columns: names.optional(),
    updateKey: names.optional(),
    updateMode: z.enum(['updateonly', 'allowinsert']).optional(),
    replace: z.boolean().optional().describe("Replaces the table's rows, all or nothing."),
    createTable: z.boolean().optional().describe('Creates the table if it is missing.'),
    stagingTable: name.optional(),
    clearStagingTable: z.boolean().optional(),
    mapColumnJava: valueMapping.mapColumnJava,
    kafka: topic.optional().describe('A topic, in place of a table.'),
  }),
  driver: driver
    .pick({ mappers: true, validate: true })
    .extend({
      commitPerSplit: z.boolean().optional(),
      maxRejected: countOrZero.optional(),
    })
    .optional(),
});

const ownModule = z.strictObject({
  kind: z.literal('module'),
  module: name.describe('A module of your own, which exports `createSource` or `createSink`.'),
  options: z.record(name, z.json()).optional().describe('Handed to the module as they are.'),
});

const transferJob = z.strictObject({
  tool: z.literal('transfer'),
  ...common,
  from: z.discriminatedUnion('kind', [source.extend({ kind: z.literal('sql') }), ownModule]),
  to: z.discriminatedUnion('kind', [
    target.omit({ kafka: true }).extend({ kind: z.literal('directory') }),
    ownModule,
  ]),
  driver: driver.optional(),
  ...transforms.shape,
  runChecks: runChecks.optional(),
});

const tableJob = z.strictObject({
  tool: z.literal('table'),
  ...common,
  action: z.enum(['history', 'rollback', 'compact', 'purge']).describe('What to do with the table.'),
  to: target.pick({ link: true, filesystem: true, warehouse: true, catalog: true }).extend({
    table: catalogTable
      .pick({ database: true, location: true })
      .extend({ name: name.describe("The table's name.") }),
  }),
  snapshot: snapshot.describe('Where a rollback goes. Default: to before the last load that changed rows.'),
  driver: driver.pick({ mappers: true }).optional(),
});

const globs = z.array(name);

const syncedTable = z.strictObject({
  name: name.optional().describe('Its name in the lake.'),
  key: z.array(name).optional().describe('The columns that tell its rows apart. Default: its primary key.'),
  where: name.optional(),
  columns: names.optional(),
  partitions: z.array(partition.omit({ value: true })).optional(),
  keepDeleted: z.boolean().optional(),
  ...valueMapping,
});

const maskedColumns = names.describe('Globs, as `TABLE.COLUMN` or `COLUMN`.');

const mask = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('hash'),
    columns: maskedColumns,
    secret: name.describe('The secret that holds the key.'),
  }),
  z.strictObject({
    type: z.literal('redact'),
    columns: maskedColumns,
    with: z.string().optional().describe('Default: NULL.'),
  }),
  z.strictObject({ type: z.literal('drop'), columns: maskedColumns }),
]);

const syncJob = z.strictObject({
  tool: z.literal('sync'),
  ...common,
  from: databaseAccess.extend({
    tables: globs.min(1).optional().describe('Globs, as `TABLE` or `SCHEMA.TABLE`. Default: every table.'),
    excludeTables: globs.optional(),
  }),
  to: target
    .pick({ link: true, filesystem: true, warehouse: true, catalog: true, compression: true })
    .extend({ table: catalogTable.pick({ database: true }).optional() }),
  id: name.optional().describe('Tells it from another sync between the same two databases.'),
  changes: z.enum(['scan', 'log']).optional().describe('How a run finds what has changed. Default: `scan`.'),
  unboundedLog: z
    .boolean()
    .optional()
    .describe('Accept a server that sets no limit on the log that it holds for us.'),
  scanEveryHours: z
    .number()
    .positive()
    .optional()
    .describe('With `log`, the longest time between two scans of a table. Default: 168.'),
  everySeconds: z.number().positive().optional().describe('Run again and again, at this interval.'),
  defaults: syncedTable.omit({ name: true }).optional().describe('For every table.'),
  tables: z
    .record(name, syncedTable)
    .optional()
    .describe('By glob or by name. Later entries win, and names win over globs.'),
  masks: z.array(mask).optional().describe('The first one that matches a column counts.'),
  driver: driver
    .pick({ mappers: true, consistency: true, fetchSize: true, maxRowsPerSecond: true })
    .optional(),
  reload: z
    .boolean()
    .optional()
    .describe('For one run: load the chosen tables again, and leave the others alone.'),
  drop: z.boolean().optional().describe('For one run: only remove the replication slot.'),
});

export const jobSchema = z.discriminatedUnion('tool', [
  importJob,
  importAllJob,
  syncJob,
  mergeJob,
  exportJob,
  transferJob,
  tableJob,
]);

export type Job = z.infer<typeof jobSchema>;
export type ImportJob = z.infer<typeof importJob>;
export type ImportAllJob = z.infer<typeof importAllJob>;
export type SyncJob = z.infer<typeof syncJob>;
export type SyncedTable = z.infer<typeof syncedTable>;
export type MergeJob = z.infer<typeof mergeJob>;
export type ExportJob = z.infer<typeof exportJob>;
export type TransferJob = z.infer<typeof transferJob>;
export type TableJob = z.infer<typeof tableJob>;
export type ModuleSettings = z.infer<typeof ownModule>;
export type CatalogSettings = z.infer<typeof catalogSettings>;
export type DatabaseAccess = z.infer<typeof databaseAccess>;
export type Target = z.infer<typeof target>;
export type Branch = z.infer<typeof branch>;
export type DriverSettings = z.infer<typeof driver>;
export type Incremental = z.infer<typeof incremental>;
export type RunChecks = z.infer<typeof runChecks>;
