import { quoted } from '../../core/support/errors.ts';
import type { ImportJob } from '../../core/job/schema.ts';
import type { Verification } from '../../core/tools/verify/index.ts';
import { buildJob } from '../mapping/job.ts';
import type { Options } from '../options.ts';
import { logWarnings, printResult } from '../output.ts';
import { askPassword } from '../password.ts';
import { createClient, refuseStack } from './setup.ts';

export async function verify(options: Options): Promise<void> {
  refuseStack(options);
  const { job, password } = buildJob(options);
  logWarnings(options);
  const result = await createClient(options).verify(job as ImportJob, {
    password: options.has('P') ? await askPassword() : password,
  });
  printResult(options, result, () => [describeVerification(result)]);
  if (!result.agrees) process.exitCode = 1;
}

function describeVerification({
  agrees,
  location,
  key,
  sourceRows,
  datasetRows,
  ranges,
  differingRanges,
  differences,
  absentColumns: absent,
}: Verification): string {
  if (agrees) return `${location} agrees with its source: ${sourceRows} rows.`;
  const end = (bound: string | null, open: string): string => (bound === null ? open : quoted(bound));
  const words = {
    missing: 'is missing from the dataset',
    extra: 'is extra in the dataset',
    changed: 'has other values',
  };
  return [
    `${location} has ${datasetRows} rows and its source ${sourceRows}. They differ in ${differingRanges} of ${ranges} ranges of ${key.join(', ')}.`,
    ...(absent.length > 0
      ? [
          `The dataset lacks ${quoted(absent.join(', '), 400)}. If the import had --columns, give it here too.`,
        ]
      : []),
    ...differences.flatMap((range) => [
      `From ${end(range.from, 'the start')} up to ${end(range.to, 'the end')}: ${range.datasetRows} rows, and ${range.sourceRows} in the source`,
      ...range.keys.map(({ key, problem }) => `  ${quoted(key)} ${words[problem]}`),
    ]),
  ].join('\n');
}
