import { isDeepStrictEqual } from 'node:util';
import { FORMATS, getFileFormat } from '../../core/formats/registry.ts';
import { type ImportAllJob, type ImportJob, MAX_MAPPERS } from '../../core/job/schema.ts';
import { isKafkaUrl } from '../../core/kafka/url.ts';
import { type Options, usageError } from '../options.ts';
import { mapCellTarget } from './cells.ts';
import { columnMap } from './connection.ts';
import { mapKafkaSource } from './kafka-source.ts';
import { type Patch, section, unless } from './overlay.ts';
import { mapTarget } from './target.ts';
import { mapTopicTarget } from './topic.ts';

const NO_CONDITION =
  /(?<![\w.$]|\bas\s+)(?:where|and)\s*(?:;?\s*$|\)|\s(?:and|group\s+by|order\s+by|limit\s+\d+)\b)/i;

export function mapImport(options: Options, access: Patch, saved: ImportJob | undefined): Patch {
  const [table, query] = [options.filled('table'), options.filled('query')];
  if (!options.oneOf('table', 'query', 'topic') && !saved) {
    const needed = isKafkaUrl(options.text('connect')) ? '--topic TOPIC' : '--table TABLE or --query SQL';
    throw usageError(`${options.tool} needs ${needed}.`);
  }
  if (query !== undefined) refuseLostConditions(query);
  return {
    tool: 'import',
    from: {
      ...access,
      table: unless(query, table),
      query: unless(table, query),
      columns: options.list('columns'),
      where: options.text('where')?.trim() === '' ? null : options.text('where'),
      ...mapValueSettings(options),
      ...mapKafkaSource(options, options.has('topic') || saved?.from.topics !== undefined),
    },
    to:
      mapCellTarget(options, saved && (saved.to ?? {})) ??
      mapTopicTarget(options, saved) ??
      mapTarget(options, saved && (saved.to ?? {})),
    driver: mapReadDriver(options),
    incremental: mapIncremental(options, saved),
    reload: options.on('reload'),
    runChecks: section({
      minRows: options.count('min-rows'),
      maxRejected: options.count('max-rejected'),
      maxDropPercent: options.number('max-drop-percent'),
    }),
  };
}

/** In double quotes, the shell replaces `$CONDITIONS` with nothing, and the server would only report bad syntax. */
function refuseLostConditions(query: string): void {
  const bare = query.replace(/'(?:[^'\\]|\\.)*'|"[^"]*"|`[^`]*`|(?:--|#).*|\/\*[^]*?\*\//g, '?');
  if (query.includes('$CONDITIONS') || !NO_CONDITION.test(bare)) return;
  throw usageError(
    '--query has a WHERE or AND with no condition after it. In double quotes, the shell removes $CONDITIONS: write \\$CONDITIONS, or use single quotes.',
  );
}

export function mapImportAll(options: Options, access: Patch, saved: ImportAllJob | undefined): Patch {
  return {
    tool: 'import-all-tables',
    from: { ...access, excludeTables: readExcluded(options), ...mapValueSettings(options) },
    to: mapTarget(options, saved?.to),
    driver: mapReadDriver(options),
  };
}

export function readExcluded(options: Options): string[] | undefined {
  return options.text('exclude-tables')?.trim() === '' ? [] : options.list('exclude-tables');
}

function mapValueSettings(options: Options): Patch {
  return {
    mapColumnJava: columnMap(options, 'map-column-java'),
    unrepresentable: options.choice('unrepresentable'),
  };
}

export function mapReadDriver(options: Options): Patch | undefined {
  // Scripts turn these two off with 0 or a negative number.
  const positive = (flag: 'split-limit' | 'fetch-size') => {
    const value = options.count(flag, -Infinity);
    return value !== undefined && value <= 0 ? null : value;
  };
  return section({
    mappers: readMappers(options),
    splitBy: options.filled('split-by'),
    splitLimit: positive('split-limit'),
    boundaryQuery: options.filled('boundary-query'),
    consistency: options.choice('consistency'),
    relaxedIsolation: options.on('relaxed-isolation'),
    fetchSize: positive('fetch-size'),
    maxRowsPerSecond: options.number('max-rows-per-second'),
    validate: options.on('validate'),
    commitPolicy: options.choice('commit-policy'),
  });
}

/** The number is only a limit, so a cluster-sized one is lowered and not refused. */
export function readMappers(options: Options): number | undefined {
  const mappers = options.count('num-mappers', 1);
  if (mappers === undefined || mappers <= MAX_MAPPERS) return mappers;
  options.warnings.push(`--num-mappers is lowered to its limit of ${MAX_MAPPERS}.`);
  return MAX_MAPPERS;
}

function mapIncremental(options: Options, saved: ImportJob | undefined): Patch | undefined {
  const lastValue = options.filled('last-value');
  const incremental = section({
    mode: options.choice('incremental'),
    checkColumn: options.filled('check-column'),
    // Sqoop takes a date with or without its SQL quotes.
    lastValue: lastValue?.trim().replace(/^'(.*)'$/s, '$1'),
    resume: lastValue === undefined ? undefined : false,
    overlapSeconds: options.number('incremental-overlap'),
    trustCheckpoint: options.on('trust-checkpoint'),
  });
  if (incremental && !saved?.incremental && !(incremental.mode && incremental.checkColumn)) {
    throw usageError(
      'An incremental import needs both --incremental append|lastmodified and --check-column COLUMN.',
    );
  }
  return incremental;
}

/** Overrides that read other rows or columns make a run of their own, to which the job's last value says nothing. */
export function markOneOff(options: Options, job: ImportJob, saved: ImportJob): void {
  const { incremental } = job;
  const reads = ({ from, incremental: own }: ImportJob): unknown[] => [
    ...(['link', 'connect', 'schema', 'table', 'query', 'where', 'columns'] as const).map((key) => from[key]),
    own?.checkColumn.toLowerCase(),
  ];
  const place = ({ to }: ImportJob): unknown[] => [to?.directory, to?.warehouse];
  if (incremental?.saved && !isDeepStrictEqual(place(job), place(saved))) incremental.saved.elsewhere = true;
  if (!incremental || !saved.incremental || isDeepStrictEqual(reads(job), reads(saved))) return;
  incremental.saved = { oneOff: true, elsewhere: incremental.saved?.elsewhere };
  if (!options.has('last-value')) delete incremental.lastValue;
}

/** What the text flags mean where there is no delimited text, or Hive reads it. */
export function applyTextFlags(options: Options, job: ImportJob): void {
  const { text, table } = job.to ?? {};
  const format = getFileFormat(job.to?.format);
  const dropping = options.oneOf('hive-drop-import-delims', 'hive-delims-replacement');
  // Sqoop's HCatalog import changes the values in every format, and its other imports in text only.
  if (dropping && options.has('hcatalog-table')) {
    job.converters = [...(job.converters ?? []), { type: 'one-line', with: text?.hiveDelimiterReplacement }];
    delete text?.hiveDelimiterReplacement;
  } else if (dropping && format && !FORMATS[format].delimited) {
    options.warnUnused(
      `on ${format} files, as in Sqoop. The converter one-line does the same in any format`,
      dropping,
    );
  }
  const isTextTable = table && FORMATS[format ?? 'text'].delimited === 'always';
  const quotes = text?.quote !== undefined && text.quote !== '\0';
  if (isTextTable && quotes && options.has('enclosed-by', 'optionally-enclosed-by', 'mysql-delimiters')) {
    options.warnings.push(
      "Hive's text SerDe would read quotes as data, so a table that uses it gets escapes in their place.",
    );
  }
}
