import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { parseArguments } from '../../../cli/arguments.ts';
import { FLAGS, spelling } from '../../../cli/flags/table.ts';
import { TOOL_NAMES } from '../../../cli/flags/tools.ts';
import { toolHelp } from '../../../cli/help.ts';
import { progressLine } from '../../../cli/progress.ts';

test('each name has one entry, and so one class', () => {
  const names = FLAGS.flatMap(({ name, alias }) => (alias ? [name, alias] : [name]));
  expect(names).toHaveLength(new Set(names).size);
});

test.each(TOOL_NAMES)('the help of %s names each of its flags, within 100 columns', (tool) => {
  const help = toolHelp(tool);
  const own = FLAGS.filter((flag) => flag.tools.includes(tool)).map(({ name }) => spelling(name));
  expect(help.split(/\s+/)).toEqual(expect.arrayContaining(own));
  expect(help.split('\n').filter((line) => line.length > 100)).toEqual([]);
});

test.each(TOOL_NAMES.filter((tool) => !/^(metastore|help|version)$/.test(tool)))(
  'the help of %s opens with two examples that parse, and then their flags',
  (tool) => {
    const [, , examples, common] = toolHelp(tool).split('\n\n');
    const script = examples.replace(/^Examples:/, String.raw`sluice() { printf '%s\t' "$@"; echo; }`);
    const commands = execFileSync('sh', ['-c', script], { encoding: 'utf8' }).trim().split('\t\n');
    const parsed = commands.map((command) => parseArguments(command.split('\t')));
    expect(parsed).toMatchObject([{ tool }, { tool }]);
    const used = parsed.flatMap(({ values }) => [...values.keys()].map(spelling));
    expect(common.split(/\s+/)).toEqual(expect.arrayContaining(['Common', ...used]));
  },
);

test.each([
  [
    { rows: 2_500_000, estimatedRows: 10_000_000 },
    /^█{6}░{18} 25% 2,500,000 rows, 500,000 rows\/s, 15 s left$/,
  ],
  [{ rows: 1200, estimatedRows: 1000 }, / 99% 1,200 rows, 240 rows\/s$/],
  [{ rows: 10, estimatedRows: 0 }, /^10 rows, 2 rows\/s$/],
])('the progress line for %j', (progress, line) => {
  expect(progressLine(progress, 5)).toMatch(line);
});
