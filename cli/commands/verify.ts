import { quoted } from '../../core/support/errors.ts';
import type { ImportJob } from '../../core/job/schema.ts';
import type { Verification } from '../../core/tools/verify/index.ts';
import { buildJob } from '../mapping/job.ts';
import type { Options } from '../options.ts';
import { logWarnings, printResult } from '../output.ts';
import { getPassword } from '../password.ts';
import { createClient, refuseStack } from './setup.ts';

const PROBLEMS = {
  missing: 'is missing from the dataset',
  extra: 'is extra in the dataset',
  changed: 'has other values',
};

export async function verify(options: Options): Promise<void> {
  refuseStack(options);
  const { job, password: given } = buildJob(options);
  logWarnings(options);
  const client = createClient(options);
  const result = await client.verify(job as ImportJob, { password: await getPassword(options, given) });
  printResult(options, result, () => describeVerification(result));
  if (!result.agrees) process.exitCode = 1;
}

function describeVerification(result: Verification): string[] {
  const { location, key, sourceRows, datasetRows, ranges, differingRanges, absentColumns } = result;
  if (result.agrees) return [`${location} agrees with its source: ${sourceRows} rows.`];
  const end = (bound: string | null, open: string): string => (bound === null ? open : quoted(bound));
  const lacking = `The dataset lacks ${quoted(absentColumns.join(', '), 400)}. If the import had --columns, give it here too.`;
  return [
    `${location} has ${datasetRows} rows and its source ${sourceRows}. They differ in ${differingRanges} of ${ranges} ranges of ${key.join(', ')}.`,
    ...(absentColumns.length > 0 ? [lacking] : []),
    ...result.differences.flatMap((range) => [
      `From ${end(range.from, 'the start')} up to ${end(range.to, 'the end')}: ${range.datasetRows} rows, and ${range.sourceRows} in the source`,
      ...range.keys.map(({ key, problem }) => `  ${quoted(key)} ${PROBLEMS[problem]}`),
    ]),
  ];
}
