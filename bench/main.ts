import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { cpus } from 'node:os';
import type { Measurement } from './measure.ts';
import { openSpark } from './peers/spark.ts';
import { openSources, place } from './sources.ts';
import type { Results, Suite } from './suite.ts';
import { handlers, s3 } from './suites/aws.ts';
import { exports } from './suites/exports.ts';
import { hdfs } from './suites/hdfs.ts';
import { hbase } from './suites/hbase.ts';
import { icebergImports, icebergMerges } from './suites/iceberg.ts';
import { formats, hugeValues, imports, options, shapes, small, verification } from './suites/imports.ts';
import { jsonLines } from './suites/json-lines.ts';
import { kafka } from './suites/kafka.ts';
import { merges } from './suites/merges.ts';
import { orc, orcExports } from './suites/orc.ts';
import { othersFiles } from './suites/others-files.ts';
import { sync, SYNC_FILTERS } from './suites/sync.ts';

const SUITES: Record<string, Suite> = {
  imports,
  small,
  formats,
  'json-lines': jsonLines,
  orc,
  'orc-exports': orcExports,
  options,
  merges,
  'iceberg-imports': icebergImports,
  'iceberg-merges': icebergMerges,
  exports,
  'others-files': othersFiles,
  shapes,
  'huge-values': hugeValues,
  s3,
  hdfs,
  hbase,
  handlers,
  verify: verification,
};

/** These start servers of their own, and need no database. */
const STANDALONE: Record<string, (results: Results) => Promise<void>> = { kafka };

const NAMES = [...Object.keys(SUITES), ...Object.keys(STANDALONE), 'sync'];

function requireAmong(names: readonly string[], name: string, what: string): void {
  if (names.includes(name)) return;
  console.error(`There is no ${what} "${name}". Choose among ${names.join(', ')}.`);
  process.exit(1);
}

const chosen = process.argv.length > 2 ? process.argv.slice(2) : NAMES;
// The sync suite has servers of its own, and can be narrowed: `sync:idle:postgres`.
const isSync = (name: string): boolean => name.split(':')[0] === 'sync';
const syncs = chosen.filter(isSync).map((name) => name.split(':').slice(1));
const shared = chosen.filter((name) => !isSync(name) && !Object.hasOwn(STANDALONE, name));
for (const name of shared) requireAmong(NAMES, name, 'suite');
for (const filter of syncs.flat()) requireAmong(SYNC_FILTERS, filter, 'part or engine');

let first: Measurement | undefined;

function group(title: string): void {
  first = undefined;
  console.log(
    `\n### ${title}\n\n| | Wall s | Ratio | Client CPU s | Ratio | Peak MB | Output MB |\n|---|--:|--:|--:|--:|--:|--:|`,
  );
}

function row(name: string, result: Measurement | string): void {
  if (typeof result === 'string') return console.log(`| ${name} | ${result} | | | | | |`);
  const base = (first ??= result);
  const { seconds, cpuSeconds, peakMb, outputMb } = result;
  const cpuRatio = cpuSeconds && base.cpuSeconds ? cpuSeconds / base.cpuSeconds : undefined;
  const cells = [seconds, seconds / base.seconds, cpuSeconds, cpuRatio].map((value) => value?.toFixed(2));
  console.log(`| ${[name, ...cells, peakMb?.toFixed(0), outputMb?.toFixed(1)].join(' | ')} |`);
}

async function runShared(): Promise<void> {
  const [sources, spark] = [await openSources(), openSpark()];
  try {
    for (const name of shared) await SUITES[name]({ ...sources, spark, group, row });
  } finally {
    if (typeof spark !== 'string') spark.stop();
    await sources.stop();
  }
}

execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
console.log(
  `${cpus().length} cores (${process.arch}), Node ${process.version}. Ratios are to a table's first row.`,
);
try {
  if (shared.length > 0) await runShared();
  for (const name of chosen.filter((each) => Object.hasOwn(STANDALONE, each)))
    await STANDALONE[name]({ group, row });
  for (const filters of syncs) await sync({ group, row }, filters);
} finally {
  rmSync(place('output'), { recursive: true });
}
