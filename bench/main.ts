import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { cpus } from 'node:os';
import type { Measurement } from './measure.ts';
import { openSpark } from './peers/spark.ts';
import { openSources, place } from './sources.ts';
import type { Suite } from './suite.ts';
import { handlers, s3 } from './suites/aws.ts';
import { exports } from './suites/exports.ts';
import { icebergImports, icebergMerges } from './suites/iceberg.ts';
import { formats, hugeValues, imports, options, shapes, small, verification } from './suites/imports.ts';
import { merges } from './suites/merges.ts';

const SUITES: Record<string, Suite> = {
  imports,
  small,
  formats,
  options,
  merges,
  'iceberg-imports': icebergImports,
  'iceberg-merges': icebergMerges,
  exports,
  shapes,
  'huge-values': hugeValues,
  s3,
  handlers,
  verify: verification,
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SUITES);
const unknown = chosen.find((name) => !(name in SUITES));
if (unknown) {
  console.error(`There is no suite "${unknown}". Choose among ${Object.keys(SUITES).join(', ')}.`);
  process.exit(1);
}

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

execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
console.log(
  `${cpus().length} cores (${process.arch}), Node ${process.version}. Ratios are to a table's first row.`,
);
const [sources, spark] = [await openSources(), openSpark()];
try {
  for (const name of chosen) await SUITES[name]({ ...sources, spark, group, row });
} finally {
  if (typeof spark !== 'string') spark.stop();
  await sources.stop();
  rmSync(place('output'), { recursive: true });
}
