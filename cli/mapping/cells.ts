import type { ImportJob } from '../../core/job/schema.ts';
import { quoted } from '../../core/support/errors.ts';
import { CELL_FLAGS } from '../flags/cells.ts';
import { type FlagName, FLAGS, spelling } from '../flags/table.ts';
import { type Options, usageError } from '../options.ts';
import { findHBaseGateway } from './hbase-gateway.ts';
import { type Patch, unless } from './overlay.ts';

type Saved = NonNullable<ImportJob['to']>;

const OWN_FLAGS = Object.keys(CELL_FLAGS.flags) as FlagName[];
/** Sqoop lets these pass, and writes no file. */
const FILE_FLAGS =
  /^(target-dir|warehouse-dir|delete-target-dir|append|merge-key|as-textfile|compress|compression-codec|(input-)?(null-(non-)?string|.*-terminated-by|.*enclosed-by|escaped-by)|mysql-delimiters|hive-(drop-import-delims|delims-replacement))$/;
/** These ask for another kind of target. */
const OTHER_TARGETS =
  /^(to(-.*)?|record-key|value-format|schema-registry|as-(?!textfile).*|hive-(import|table|database|overwrite|partition-.*)|.*hcatalog-(?!home).*|create-hive-table|catalog.*|.*partition.*|delete-missing|external-table-dir|lake-link|legacy-parquet)$/;

/** Where an import writes, if that is HBase or Accumulo. `saved` is the target that the flags override, if there is one. */
export function mapCellTarget(options: Options, saved: Saved | undefined): Patch | undefined {
  const flag = options.oneOf('hbase-table', 'accumulo-table');
  const kind = saved
    ? (['hbase', 'accumulo'] as const).find((each) => saved[each])
    : flag?.replace('-table', '');
  if (saved && flag && flag !== `${kind}-table`)
    throw usageError(`${spelling(flag)} cannot change the kind of a job's target. Use job --update.`);
  const needs = (name: string): string | undefined =>
    name === 'column-family' ? 'hbase' : /^(hbase|accumulo)/.exec(name)?.[0];
  const stray = OWN_FLAGS.find(
    (name) => options.has(name) && (kind === undefined || (needs(name) ?? kind) !== kind),
  );
  if (stray)
    throw usageError(`${spelling(stray)} needs --${needs(stray) ?? 'hbase-table or --accumulo'}-table.`);
  if (kind === undefined) return undefined;

  const findFlags = (pattern: RegExp): FlagName[] =>
    FLAGS.map(({ name }) => name).filter((name) => pattern.test(name) && options.has(name));
  const [other] = findFlags(OTHER_TARGETS);
  if (other) throw usageError(`${spelling(other)} and --${kind}-table cannot be used together.`);
  options.warnUnused(`with --${kind}-table, as in Sqoop`, ...findFlags(FILE_FLAGS));
  const needed = (name: FlagName): string | undefined =>
    saved ? options.filled(name) : options.required(name);
  const common = { trustRowKey: options.on('trust-row-key') };
  if (kind === 'hbase') {
    const hbase = {
      table: needed('hbase-table'),
      columnFamily: needed('column-family'),
      gateway: saved && !options.has('hbase-gateway') ? undefined : findHBaseGateway(options),
      rowKey: options.list('hbase-row-key'),
      createTable: options.on('hbase-create-table'),
      addRowKey: readAddRowKey(options),
      nullMode: options.choice('hbase-null-incremental-mode'),
    };
    return { hbase: { ...hbase, ...common } };
  }
  options.oneOf('accumulo-password', 'accumulo-secret');
  const accumulo = {
    table: needed('accumulo-table'),
    columnFamily: needed('accumulo-column-family'),
    user: needed('accumulo-user'),
    proxy: saved && !options.has('accumulo-proxy') ? undefined : findProxy(options),
    secret: unless(options.text('accumulo-password'), options.filled('accumulo-secret')),
    rowKey: options.list('accumulo-row-key'),
    createTable: options.on('accumulo-create-table'),
    // An empty one is refused, since an unset shell variable would otherwise show the cells to everyone.
    visibility: options.filled('accumulo-visibility'),
  };
  return { accumulo: { ...accumulo, ...common } };
}

function readAddRowKey(options: Options): boolean | undefined {
  const text = options.properties.get('sqoop.hbase.add.row.key')?.trim().toLowerCase();
  if (text === undefined || text === 'true' || text === 'false')
    return text === undefined ? undefined : text === 'true';
  throw usageError(`-D sqoop.hbase.add.row.key is true or false, not ${quoted(text)}.`);
}

function findProxy(options: Options): string {
  const given = (options.filled('accumulo-proxy') ?? process.env.SLUICE_ACCUMULO_PROXY)?.trim();
  if (given) return given.includes('://') ? given : `thrift://${given}`;
  throw usageError(
    'Sluice reaches Accumulo through its proxy. Name that with --accumulo-proxy HOST:PORT, or in SLUICE_ACCUMULO_PROXY.',
  );
}
