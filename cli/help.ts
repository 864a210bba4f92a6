import type { Flag, FlagClass } from './flags/flag.ts';
import { PROPERTIES } from './flags/properties.ts';
import { FLAG_GROUPS, FLAGS, type NamedFlag, spelling } from './flags/table.ts';
import { OPERANDS, TOOL_NAMES, type ToolName, TOOLS, WRAPPERS } from './flags/tools.ts';

const WIDTH = 100;
const INDENT = 36;

export function overview(): string {
  const tools = TOOL_NAMES.map((tool) => `  ${tool.padEnd(19)}${TOOLS[tool]}`);
  return [
    'usage: sluice TOOL [FLAGS]',
    '',
    'Tools:',
    ...tools,
    '',
    '"sluice help TOOL" lists its flags.',
  ].join('\n');
}

export function toolHelp(tool: ToolName): string {
  const own = FLAGS.filter((flag) => flag.tools.includes(tool));
  const usage = ['usage: sluice', tool, OPERANDS[tool], '[FLAGS]', WRAPPERS.includes(tool) && '[-- MORE]'];
  const groups = FLAG_GROUPS.flatMap(({ title }) => {
    const flags = own.filter((flag) => flag.group === title && flag.class === 'works');
    return flags.length > 0 ? ['', `${title}:`, ...flags.map(entry)] : [];
  });
  const names = (title: string, flagClass: FlagClass): string[] => {
    const flags = own.filter((flag) => flag.class === flagClass).map((flag) => spelling(flag.name));
    return ['', title, ...wrap(flags.join(' '), WIDTH - 2).map((line) => `  ${line}`)];
  };
  return [
    usage.filter(Boolean).join(' '),
    '',
    `${TOOLS[tool]}.`,
    ...groups,
    ...names('Accepted, with no meaning here:', 'accepted'),
    ...names('Refused:', 'refused'),
  ].join('\n');
}

function synopsis({ name, alias, value }: NamedFlag): string {
  return `${alias ? `-${alias}, ` : ''}${spelling(name)} ${value}`.trimEnd();
}

function entry(flag: NamedFlag): string {
  const margin = `\n${' '.repeat(INDENT)}`;
  const head = `  ${synopsis(flag)}`;
  return (
    (head.length < INDENT - 1 ? head.padEnd(INDENT) : head + margin) +
    wrap(flag.help, WIDTH - INDENT).join(margin)
  );
}

function wrap(text: string, width: number): string[] {
  return (text.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)`, 'g')) ?? []).map((line) => line.trimEnd());
}

/** The text of docs/reference/flags.md. */
export function flagsPage(): string {
  const row = (...cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  const meaning = ({ help }: Flag): string => help.replace(/[\\$_]/g, '\\$&');
  const toolsOf = ({ tools }: NamedFlag): string =>
    tools.length === TOOL_NAMES.length ? 'all' : tools.join(', ');
  const groups = FLAG_GROUPS.flatMap(({ title }) => [
    `## ${title}`,
    '',
    row('Flag', 'Class', 'Meaning', 'Tools'),
    row('---', '---', '---', '---'),
    ...FLAGS.filter((flag) => flag.group === title).map((flag) =>
      row(`\`${synopsis(flag)}\``, flag.class, meaning(flag), toolsOf(flag)),
    ),
    '',
  ]);
  return [
    '# Flags',
    '',
    '<!-- Generated from cli/flags/ by: npx vitest run --project unit test/unit/cli/help -u -->',
    '',
    'Every flag is in one class. [The command](command.md) describes the tools and the spellings they take.',
    '',
    '- **works**: it does what the table says.',
    '- **accepted**: it has no meaning here, and scripts can keep it.',
    '- **refused**: the command fails with its name before anything is read.',
    '',
    ...groups,
    '## Properties',
    '',
    'These follow `-D`. The first row that matches decides, and `*` stands for any text.',
    '',
    row('Property', 'Class', 'Meaning'),
    row('---', '---', '---'),
    ...PROPERTIES.map((property) =>
      row(property.keys.map((key) => `\`${key}\``).join(', '), property.class, meaning(property)),
    ),
    '',
  ].join('\n');
}
