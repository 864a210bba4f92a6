import { CALENDAR_NAMES, WRITER_NAMES } from '../../core/formats/input-options.ts';
import { CELL_FLAGS } from './cells.ts';
import { accepted, type Flag, type FlagGroup, refused, works } from './flag.ts';
import { TOOL_NAMES, type ToolName } from './tools.ts';

const ONE_IMPORT = ['import', 'verify'] as const;
const IMPORTS = [...ONE_IMPORT, 'import-all-tables'] as const;
const TRANSFERS = [...IMPORTS, 'export'] as const;
const DESCRIBERS = ['create-hive-table', 'codegen'] as const;
const CONNECTING = [...TRANSFERS, 'sync', ...DESCRIBERS, 'eval', 'list-databases', 'list-tables'] as const;
const RUNNING = ['sync', 'import', 'import-all-tables', 'export', 'merge', 'table', 'job', 'run'] as const;
const WITH_RECORDS = [...TRANSFERS, ...DESCRIBERS, 'merge'] as const;

const only = (...tools: ToolName[]) => ({ tools });
const PROMPTING = only(...CONNECTING, 'link', 'job', 'run');
const NO_HADOOP = 'No Hadoop job is started.';
const NO_DUMP = 'An option of mysqldump, after a lone --. Rows are streamed from a snapshot.';
const NO_JAVA = 'No Java is compiled or loaded.';
const NO_VALIDATOR = "Only Sqoop's default class is accepted. For other rules, use --min-rows or --stages.";
export const NO_MAINFRAME = 'Mainframe datasets are not a source. Only MySQL, MariaDB and PostgreSQL are.';

// prettier-ignore
export const FLAG_GROUPS = [
  { title: 'Connection', tools: [...CONNECTING, 'link'], flags: {
    connect: works('URL', 'A jdbc:mysql://, jdbc:mariadb:// or jdbc:postgresql:// URL, where "jdbc:" is optional, or kafka://HOST:PORT.'),
    link: works('NAME', 'A saved or deployed database link, in place of the other connection flags.', only(...CONNECTING)),
    username: works('USER', 'The database account.'),
    password: works('PASSWORD', 'The password, which is never saved. Other users of the machine can see it.', PROMPTING),
    P: works('', 'Ask for the password, or read it from standard input.', PROMPTING),
    'password-file': works('PATH', 'A file that holds the password, with or without a final newline.'),
    'password-alias': works('SECRET', 'The id of a Secrets Manager secret that holds the password.'),
    'connection-param-file': works('FILE', 'A local Java properties file of URL parameters.'),
    schema: works('NAME', "The schema of the tables. It may also follow a lone --, as in Sqoop."),
    driver: accepted('CLASS', 'The URL selects the driver.'),
    'connection-manager': accepted('CLASS', 'The URL selects the dialect.'),
    'default-character-set': accepted('NAME', 'Connections and files are always UTF-8.'),
    'metadata-transaction-isolation-level': accepted('LEVEL', 'Metadata queries need no setting.'),
    'oracle-escaping-disabled': accepted('BOOLEAN', 'It concerns Oracle only.'),
  } },
  { title: 'Sync', tools: ['sync', 'verify'], flags: {
    tables: works('A,B', 'Globs for the tables, as TABLE or SCHEMA.TABLE. A view must be named. Default: every table.'),
    changes: works('scan|log', "How a run finds what has changed: by reading every row, or from the server's log. Default: scan."),
    'keep-deleted': works('', 'Keep a deleted row, with the time in _deleted_at.'),
    every: works('SECONDS', 'Run again and again at this interval, until a signal comes.', only('sync')),
    'scan-every': works('HOURS', 'With --changes log, the longest time between two scans of a table. Default: 168.'),
    'unbounded-log': works('', 'Accept a PostgreSQL server that sets no limit on the log that it holds for us.'),
    drop: works('', 'Only remove the replication slot. The tables stay.', only('sync')),
  } },
  { title: 'Source', tools: ONE_IMPORT, flags: {
    table: works('TABLE', 'The database table.', only(...ONE_IMPORT, ...DESCRIBERS, 'export')),
    query: works('SQL', 'A statement, in place of --table. In an import, $CONDITIONS is optional.', { alias: 'e', ...only(...ONE_IMPORT, 'codegen', 'eval') }),
    columns: works('A,B', 'The columns, in the order of the files.', only(...ONE_IMPORT, ...DESCRIBERS, 'export', 'merge')),
    where: works('CONDITION', 'Only the rows that meet this SQL condition.'),
    'exclude-tables': works('A,B', 'Tables to leave out. A sync takes globs.', only('import-all-tables', 'sync', 'verify')),
    'map-column-java': works('COLUMN=TYPE,...', 'Treat columns as other Java types, such as String.', only(...WITH_RECORDS)),
    unrepresentable: works('error|null', 'What becomes of a value that its type cannot hold. Default: error.', only(...IMPORTS, 'sync')),
    'escape-mapping-column-names': accepted('BOOLEAN', "Mappings use the columns' own names.", only(...WITH_RECORDS)),
    'inline-lob-limit': accepted('BYTES', 'Large values always stay in their rows.', only(...IMPORTS)),
  } },
  { title: 'Splits and consistency', tools: IMPORTS, flags: {
    'num-mappers': works('N', 'The limit on connections and workers. Default: 4.', { alias: 'm', ...only(...TRANSFERS, 'sync', 'merge', 'table') }),
    'split-by': works('COLUMN', 'The column to split on. Default: chosen by the planner.', only(...ONE_IMPORT)),
    'split-limit': works('N', 'The widest split, in values or seconds.', only(...ONE_IMPORT)),
    'boundary-query': works('SQL', 'Gives the low and high cut points. Rows outside them are still imported.', only(...ONE_IMPORT)),
    'autoreset-to-one-mapper': accepted('', 'A table that cannot be split is always read by one worker.'),
    consistency: works('auto|snapshot|per-split', 'With snapshot, read every row from one moment, on one connection if need be. Default: auto.', only(...IMPORTS, 'sync')),
    'relaxed-isolation': works('', 'Read uncommitted rows where the server allows it.', only(...CONNECTING)),
    'fetch-size': works('ROWS', 'The most rows in a batch.', only(...IMPORTS, 'sync')),
    'max-rows-per-second': works('N', 'Slow the read down to spare a busy source.', only(...IMPORTS, 'sync')),
    direct: accepted('', 'The fast path is always on.', only(...TRANSFERS)),
    'single-transaction': accepted('', NO_DUMP),
    quick: accepted('', NO_DUMP),
    'lock-tables': accepted('', NO_DUMP),
    'skip-lock-tables': accepted('', NO_DUMP),
    'direct-split-size': accepted('BYTES', 'The planner sizes the files.'),
  } },
  { title: 'Target', tools: IMPORTS, flags: {
    'target-dir': works('DIRECTORY', "Where the files go. Default: the table's name. Not used with --hive-import.", only(...ONE_IMPORT, 'merge')),
    'warehouse-dir': works('DIRECTORY', 'The parent of the directory, or the warehouse of a catalog table.', only(...TRANSFERS, 'sync', 'create-hive-table', 'table')),
    'lake-link': works('NAME', 'A saved or deployed S3 or local link, under which paths resolve.', only(...TRANSFERS, 'sync', 'merge', 'create-hive-table', 'table')),
    append: works('', 'Add files to an existing directory.'),
    'delete-target-dir': works('', "Replace the directory's files once the new ones are complete."),
    'partition-by': works('COLUMN|NAME=UNIT(COLUMN)', 'Partition by a column, or by its hour, day, month or year. Iceberg also has bucket(N, COLUMN) and truncate(N, COLUMN). Takes a list.', { repeats: true, ...only(...IMPORTS, 'create-hive-table') }),
    'empty-partition': works('error|null', 'What becomes of a partition value that is the empty string. Default: error.'),
    'overwrite-partitions': works('', 'Replace only the partitions that the run writes.'),
  } },
  { title: 'File format', tools: [...IMPORTS, ...DESCRIBERS], flags: {
    'as-textfile': works('', 'Write delimited text, the default for a new dataset.'),
    'as-parquetfile': works('', 'Write Parquet files.'),
    'legacy-parquet': works('', 'Write Parquet decimals with a fixed length and timestamps as INT96, for Hive 2 and 3.'),
    'as-orcfile': works('', 'Write ORC files.'),
    'as-avrodatafile': works('', 'Write Avro container files.'),
    'as-sequencefile': works('', 'Write SequenceFiles.'),
    'as-jsonlines': works('', 'Write JSON lines: one object for each row.'),
    compress: works('', "Compress with the format's usual codec.", { alias: 'z', ...only(...TRANSFERS, 'merge') }),
    'compression-codec': works('CODEC', 'gzip, deflate, snappy, zstd or none, or the Hadoop class of one. Kafka takes lz4 in place of deflate.', only(...TRANSFERS, 'sync', 'merge')),
  } },
  { title: 'Text', tools: WITH_RECORDS, flags: {
    'fields-terminated-by': works('CHAR', 'The field separator. Default: a comma, or \\001 in a catalog table.'),
    'lines-terminated-by': works('CHAR', 'The line separator. Default: \\n.'),
    'enclosed-by': works('CHAR', 'Quote every field.'),
    'optionally-enclosed-by': works('CHAR', 'Quote the fields that need it.'),
    'escaped-by': works('CHAR', 'The escape character.'),
    'mysql-delimiters': works('', "A comma, \\n, the escape \\ and the optional quote '."),
    'null-string': works('TEXT', 'NULL in a string column, with Java escapes. Default: null.'),
    'null-non-string': works('TEXT', 'NULL in any other column. Default: null.'),
    'hive-drop-import-delims': works('', 'Drop \\n, \\r and \\001 from strings.', only(...IMPORTS, ...DESCRIBERS)),
    'hive-delims-replacement': works('TEXT', 'Replace \\n, \\r and \\001 in strings.', only(...IMPORTS, ...DESCRIBERS)),
    'input-fields-terminated-by': works('CHAR', 'For the text that export, merge, verify and codegen read. Each --input flag defaults to the flag without "input".'),
    'input-lines-terminated-by': works('CHAR', 'The line separator of the input.'),
    'input-enclosed-by': works('CHAR', 'The quote around every field of the input.'),
    'input-optionally-enclosed-by': works('CHAR', 'The quote around some fields of the input.'),
    'input-escaped-by': works('CHAR', 'The escape character of the input.'),
    'input-null-string': works('TEXT', 'NULL in a string column of the input.'),
    'input-null-non-string': works('TEXT', 'NULL in any other column of the input.'),
  } },
  { title: 'Files that others wrote', tools: ['export', 'merge', ...ONE_IMPORT], flags: {
    'input-writer': works('NAME', `The program that wrote the text or JSON: ${WRITER_NAMES.join(', ')}. It sets separators, quotes, escapes and NULLs, which the other --input flags override.`),
    'input-encoding': works('NAME', 'The encoding of the text, such as utf-16le or windows-1252. Default: utf-8.'),
    'skip-lines': works('N', 'Skip the first N lines of each text file. With 0, not even a header is skipped.'),
    'input-calendar': works(CALENDAR_NAMES.join('|'), 'How Avro, ORC and SequenceFiles that do not say so count days before 15 October 1582.'),
    'input-time-zone': works('ZONE', "The time zone of the JVM that wrote Sqoop's or Hive's timestamps. Default: SLUICE_INPUT_TIME_ZONE."),
    'input-side': works('new-data|onto|both', 'Whose text the --input flags describe, where others wrote that of both sides.', only('merge')),
  } },
  { title: 'Hive', tools: [...IMPORTS, ...DESCRIBERS], flags: {
    'hive-import': works('', 'Write into a catalog table, creating it if needed. Appends unless --hive-overwrite is given.'),
    'hive-database': works('DATABASE', "The catalog table's database. Default: default.", only(...IMPORTS, ...DESCRIBERS, 'sync')),
    'hive-table': works('[DATABASE.]TABLE', "The catalog table's name. Default: the source table's."),
    'hive-overwrite': works('', "Replace the table's rows, or those of the static partition."),
    'create-hive-table': works('', 'Fail if the table exists.'),
    'external-table-dir': works('DIRECTORY', 'Where a new table lives, in place of the warehouse.', only(...IMPORTS, ...DESCRIBERS, 'table')),
    'hive-partition-key': works('NAME', 'A static partition column.', only(...TRANSFERS, ...DESCRIBERS)),
    'hive-partition-value': works('VALUE', 'The value of that column.', only(...TRANSFERS, ...DESCRIBERS)),
    'map-column-hive': works('COLUMN=TYPE,...', 'Give columns other types in the catalog.', only(...TRANSFERS, ...DESCRIBERS)),
    'hive-home': accepted('DIRECTORY', NO_HADOOP, only(...TRANSFERS, ...DESCRIBERS)),
  } },
  { title: 'HCatalog', tools: [...TRANSFERS, 'codegen'], flags: {
    'hcatalog-table': works('[DATABASE.]TABLE', 'The catalog table to import into or export from.'),
    'hcatalog-database': works('DATABASE', "The catalog table's database. Default: default."),
    'create-hcatalog-table': works('', 'Create the table, and fail if it exists.', only(...IMPORTS)),
    'drop-and-create-hcatalog-table': works('', 'Replace the table and its rows.', only(...IMPORTS)),
    'hcatalog-storage-stanza': works('CLAUSE', 'STORED AS PARQUET (the default), ORC, TEXTFILE, AVRO or SEQUENCEFILE. RCFile is refused.', only(...IMPORTS)),
    'hcatalog-partition-keys': works('A,B', 'Static partition columns.'),
    'hcatalog-partition-values': works('A,B', 'The values of those columns.'),
    'hcatalog-home': accepted('DIRECTORY', NO_HADOOP),
  } },
  { title: 'Iceberg', tools: [...TRANSFERS, 'sync', 'create-hive-table', 'table'], flags: {
    'as-iceberg': works('', 'Write an Iceberg table, named and placed by the --hive flags and --warehouse-dir.', only(...IMPORTS, 'create-hive-table')),
    catalog: works('glue|disk|URL|ARN', "The table's catalog: also a Hive metastore's thrift://HOST:PORT, a REST catalog's URL, or an S3 table bucket. Default: glue on S3, and otherwise disk."),
    'catalog-warehouse': works('NAME', 'The name by which a REST catalog knows its warehouse.'),
    'catalog-secret': works('SECRET|file:PATH', "A Secrets Manager secret, or a file, with a REST catalog's token or OAuth credential."),
    'catalog-sigv4': works('SERVICE', 'Sign calls to a REST catalog for this AWS service, such as glue.'),
    'catalog-principal': works('PRINCIPAL', "A metastore's Kerberos principal, such as hive/_HOST@EXAMPLE.COM."),
    'catalog-tls': works('', 'Reach a metastore over TLS.'),
    'catalog-framed': works('', "Reach a metastore by Thrift's framed transport."),
    snapshot: works('ID|BRANCH|TAG', 'The snapshot to read. Default: the current one.', only('export', 'verify')),
    rollback: works('[DATABASE.]TABLE', 'Undo the last load that changed rows, and take its checkpoint back too.', only('table')),
    to: works('TOPIC|SNAPSHOT', "Where an import's rows go, as kafka://HOST:PORT/TOPIC or LINK/TOPIC. With --rollback, the snapshot, branch or tag to go to.", only('import', 'table')),
    compact: works('[DATABASE.]TABLE', 'Join small files, and rewrite those with deleted rows.', only('table')),
    purge: works('[DATABASE.]TABLE', 'Erase deleted and replaced values from storage, and the history with them.', only('table')),
  } },
  { title: 'Kafka', tools: ['import', 'export'], flags: {
    topic: works('A,B', 'With --connect kafka://HOST:PORT, the topics that an import reads, as names or globs, or the one that an export writes.'),
    'value-format': works('json|avro|text|bytes', "The format of the records' values. Default: json."),
    'schema-registry': works('URL|LINK', "The registry of Avro values' schemas. One that needs an account is named by its link."),
    'value-schema': works('FIELD=TYPE,...', 'The types of some fields, such as price=decimal(9,2). The others are inferred.', only('import')),
    'start-at': works('earliest|latest|TIME', 'Where the first run starts. Default: earliest.', only('import')),
    'max-records': works('N', 'The most records that one run reads into a table, oldest first.', only('import')),
    'consumer-group': works('GROUP', "Set this group's offsets after each commit, for lag monitors.", only('import')),
    'accept-lost': works('', 'Go on although Kafka has removed records that no run has read.', only('import')),
    'record-key': works('A,B', 'The columns of the key of each record that is written. Default: the primary key.'),
    'to-value-format': works('json|avro|text|bytes', 'The format of the values that are written, where an import also reads Kafka.', only('import')),
    'to-schema-registry': works('URL|LINK', 'The registry of the values that are written, where an import also reads Kafka.', only('import')),
  } },
  { title: 'Incremental import and merge', tools: ONE_IMPORT, flags: {
    incremental: works('append|lastmodified', 'Import only new, or new and changed, rows.'),
    'check-column': works('COLUMN', 'The column that shows which rows are new or changed.'),
    'last-value': works('VALUE', "Where to start. Default: the last value in the dataset's commit record."),
    'incremental-overlap': works('SECONDS', 'How far back each run looks for rows that were committed late. Default: 3600.'),
    reload: works('', "Read everything again and replace this job's rows. Rows that the source no longer has will go.", only('import', 'sync')),
    'trust-checkpoint': works('', 'Go on from the checkpoint, after a refusal that names this flag.', only('import')),
    'merge-key': works('A,B', 'A new row replaces the old rows with its key.', only(...ONE_IMPORT, 'merge')),
    'delete-missing': works('', 'With --merge-key, also remove the rows whose key the source no longer has.'),
    'new-data': works('DIRECTORY', 'The newer dataset.', only('merge')),
    onto: works('DIRECTORY', 'The older dataset.', only('merge')),
  } },
  { title: 'Export', tools: ['export'], flags: {
    'export-dir': works('PATH', 'The directory, file or glob to read.'),
    call: works('PROCEDURE', 'Call a stored procedure for each row, in place of --table.'),
    'update-key': works('A,B', 'Update the rows that match on these columns.'),
    'update-mode': works('updateonly|allowinsert', 'With allowinsert, insert the rows that match none. Default: updateonly.'),
    replace: works('', "Replace the table's rows with those of the files, all or nothing."),
    'create-table': works('', 'Create the table if it is missing, with --update-key as its primary key.'),
    'staging-table': works('TABLE', 'Stage the rows in this existing table.'),
    'clear-staging-table': works('', 'Empty the staging table first.'),
    batch: accepted('', 'Rows are always loaded in bulk.'),
    'commit-per-split': works('', 'Commit each split by itself: faster, but not all or nothing.'),
  } },
  { title: 'Transforms and checks', tools: ONE_IMPORT, flags: {
    validate: works('', 'Compare row counts before the commit.', only(...TRANSFERS)),
    stages: works('FILE', 'A local JSON file of transforms: converters, checks, runChecks and forks.'),
    'commit-policy': works('all|successful', 'With successful, publish the splits that succeeded. Default: all.', only(...IMPORTS)),
    'min-rows': works('N', 'Fail before the commit with fewer rows than this.'),
    'max-rejected': works('N', "The most rows that checks may reject, or unreadable lines or Kafka records that may be quarantined.", only(...ONE_IMPORT, 'export')),
    'max-drop-percent': works('PERCENT', 'Fail before the commit if the rows fall by more than this since the previous run.'),
    validator: refused('CLASS', NO_VALIDATOR, { unless: /^org\.apache\.sqoop\.validation\.RowCountValidator$/, ...only(...TRANSFERS) }),
    'validation-threshold': refused('CLASS', NO_VALIDATOR, { unless: /^org\.apache\.sqoop\.validation\.AbsoluteValidationThreshold$/, ...only(...TRANSFERS) }),
    'validation-failurehandler': refused('CLASS', NO_VALIDATOR, { unless: /^org\.apache\.sqoop\.validation\.AbortOnFailureHandler$/, ...only(...TRANSFERS) }),
  } },
  { title: 'Generated code', tools: WITH_RECORDS, flags: {
    'class-name': works('NAME', "The name of codegen's type, the Avro record or the SequenceFile's value class."),
    'package-name': works('NAME', "A prefix for that name, which is then the table's."),
    outdir: works('DIRECTORY', 'Where codegen writes. Default: the current directory. Other tools write no code.'),
    bindir: accepted('DIRECTORY', NO_JAVA),
    'jar-file': works('FILE', "For merge, Sqoop's jar, whose class names the columns and delimiters of its text. Other tools need none."),
  } },
  { title: 'Saved jobs and links', tools: ['job', 'link'], flags: {
    create: works('NAME', 'Save a link, or the job that follows a lone --.'),
    update: works('NAME', 'Replace a saved job, or change a link.'),
    show: works('NAME', 'Show a saved job or link.'),
    delete: works('NAME', 'Delete a saved job or link.'),
    list: works('', 'List the saved jobs or links.'),
    exec: works('NAME', 'Run a job. Flags after a lone -- override it for this run.', only('job')),
    history: works('NAME', "List a job's latest runs, or an Iceberg table's snapshots.", only('job', 'table')),
    jobs: works('', "Show each job's and table's last success, lag, rows and last error.", only('status')),
    'max-connections': works('N', "The most connections that all of a link's jobs hold at once. 0 removes the cap.", only('link')),
    limit: works('N', 'How many runs to list. Default: 50.', only('job', 'status')),
    location: works('URL', 'The bucket and prefix, or the directory, of a link.', only('link')),
    connectors: works('', 'List the kinds of link, with their settings.', only('link')),
    shutdown: accepted('', 'There is no server to stop.', only('metastore')),
  } },
  { title: 'General', tools: TOOL_NAMES, flags: {
    json: works('', 'Print the result as JSON.', only(...RUNNING, 'verify', 'link', 'status', 'stop', 'eval', 'list-databases', 'list-tables')),
    'dry-run': works('', "Print an import's splits, SQL and types, or an export's or merge's files and columns, and write nothing.", only(...RUNNING)),
    verbose: works('', 'Print the SQL that this machine sends, and the time of each phase, to standard error.'),
    stack: works('NAME', 'Run on a deployed stack, in place of this machine.'),
    'no-wait': works('', "With --stack, print the run's id and return.", only(...RUNNING)),
    'mapreduce-job-name': accepted('NAME', 'Runs are known by their id, or by their saved job.', only(...TRANSFERS, 'merge')),
    'meta-connect': works('URL', 'Where jobs, links and runs are kept. Default: SLUICE_HOME, or ~/.sluice.'),
    fs: works('URL', 'The default filesystem, under which paths resolve. Default: SLUICE_FS, or else that of the Hadoop site files.'),
    'options-file': works('FILE', 'Read arguments from a local file, one on each line.', { repeats: true }),
    D: works('KEY=VALUE', 'Set a Hadoop or Sqoop property.', { repeats: true }),
    help: works('', "Show the tool's examples and flags.", { alias: 'h' }),
    'throw-on-error': works('', 'Print the stack trace of a failure.'),
    conf: works('FILE', "Read a Hadoop configuration file, after the cluster's site files.", { repeats: true }),
    'temporary-rootdir': accepted('DIRECTORY', 'Files are staged at their final place.'),
    'hadoop-mapred-home': accepted('DIRECTORY', NO_HADOOP),
    'hadoop-home': accepted('DIRECTORY', NO_HADOOP),
    jt: accepted('ADDRESS', NO_HADOOP),
    tokenCacheFile: works('FILE', 'A file of HDFS delegation tokens. Default: HADOOP_TOKEN_FILE_LOCATION.'),
    files: accepted('A,B', NO_HADOOP),
    archives: accepted('A,B', NO_HADOOP),
    libjars: accepted('A,B', NO_JAVA),
    'skip-dist-cache': accepted('', NO_JAVA),
  } },
  CELL_FLAGS,
  { title: 'Other systems', tools: IMPORTS, flags: {
    dataset: refused('NAME', NO_MAINFRAME),
    datasettype: refused('TYPE', NO_MAINFRAME),
    tape: refused('BOOLEAN', NO_MAINFRAME),
  } },
] as const satisfies readonly FlagGroup[];

type KeysOf<Union> = Union extends unknown ? keyof Union : never;
export type FlagName = KeysOf<(typeof FLAG_GROUPS)[number]['flags']>;

export interface NamedFlag extends Flag {
  name: FlagName;
  group: string;
  tools: readonly ToolName[];
}

export const FLAGS = FLAG_GROUPS.flatMap(({ title, tools, flags }: FlagGroup) =>
  Object.entries(flags).map(([name, flag]) => ({ name, group: title, tools, ...flag }) as NamedFlag),
);

/** Leading dashes are not significant, so a name has none. */
export function findFlag(name: string): NamedFlag | undefined {
  return FLAGS.find((flag) => flag.name === name || flag.alias === name);
}

/** A flag as the help writes it: Hadoop's generic arguments have one dash. */
export function spelling(name: string): string {
  return /^(.|fs|jt|conf|files|archives|libjars|tokenCacheFile)$/.test(name) ? `-${name}` : `--${name}`;
}
