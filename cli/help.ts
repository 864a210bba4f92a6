import { FLAG_GROUPS, type FlagName, FLAGS, type NamedFlag, spelling } from './flags/table.ts';
import { TOOL_NAMES, type ToolName, TOOLS, WRAPPERS } from './flags/tools.ts';

const WIDTH = 100;
const INDENT = 36;
/** These come first in the help, with the flags of the tool's examples. */
const COMMON: FlagName[] = ['num-mappers', 'where', 'dry-run', 'verbose'];

export function overview(): string {
  const tools = TOOL_NAMES.map((tool) => `  ${tool.padEnd(19)}${TOOLS[tool].summary}`).join('\n');
  return `usage: sluice TOOL [FLAGS]\n\nTools:\n${tools}\n\n"sluice help TOOL" shows its examples and flags.`;
}

export function toolHelp(tool: ToolName): string {
  const { summary, operand, examples = {} } = TOOLS[tool];
  const usage = ['usage: sluice', tool, operand, '[FLAGS]', WRAPPERS.includes(tool) && '[-- MORE]'];
  const used = Object.values(examples).flatMap((words) => words.split(' -- ')[0].split(' '));
  const own = FLAGS.filter((flag) => flag.tools.includes(tool));
  const common = own.filter(({ name }) => COMMON.includes(name) || used.includes(spelling(name)));
  const others = own.filter((flag) => flag.class === 'works' && !common.includes(flag));
  const listNames = (flagClass: NamedFlag['class']): string[] => {
    const names = own.flatMap((flag) => (flag.class === flagClass ? spelling(flag.name) : []));
    return wrap(names.join(' '), WIDTH - 2).map((line) => `  ${line}`);
  };
  const sections: [title: string, lines: string[]][] = [
    ['Examples', Object.entries(examples).map(([aim, words]) => formatExample(aim, `${tool} ${words}`))],
    ['Common flags', common.map(formatFlag)],
    ...FLAG_GROUPS.map(({ title }): [string, string[]] => [
      title,
      others.filter((flag) => flag.group === title).map(formatFlag),
    ]),
    ['Accepted, with no meaning here', listNames('accepted')],
    ['Refused', listNames('refused')],
  ];
  const shown = sections.flatMap(([title, lines]) => (lines.length > 0 ? ['', `${title}:`, ...lines] : []));
  return [usage.filter(Boolean).join(' '), '', `${summary}.`, ...shown].join('\n');
}

export function synopsis({ name, alias, value }: NamedFlag): string {
  return `${alias ? `-${alias}, ` : ''}${spelling(name)} ${value}`.trimEnd();
}

function formatExample(aim: string, words: string): string {
  return `  # ${aim}\n  ${wrap(`sluice ${words}`, WIDTH - 6, ' --').join(' \\\n    ')}`;
}

function formatFlag(flag: NamedFlag): string {
  const margin = `\n${' '.repeat(INDENT)}`;
  const head = `  ${synopsis(flag)}`;
  const help = wrap(flag.help, WIDTH - INDENT).join(margin);
  return (head.length < INDENT - 1 ? head.padEnd(INDENT) : head + margin) + help;
}

function wrap(text: string, width: number, breakBefore = ' '): string[] {
  return text.match(new RegExp(`\\S.{0,${width - 1}}(?=${breakBefore}|$)`, 'g')) ?? [];
}
