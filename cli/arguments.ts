import { closest, distance } from 'fastest-levenshtein';
import { quoted, type SluiceError } from '../core/support/errors.ts';
import { refuseCredentials } from '../core/store/location.ts';
import { isRefused } from './flags/flag.ts';
import { findProperty } from './flags/properties.ts';
import { findFlag, FLAGS, type NamedFlag, NO_MAINFRAME, spelling } from './flags/table.ts';
import { TOOL_NAMES, type ToolName, TOOLS, WRAPPERS } from './flags/tools.ts';
import { expandOptionsFiles } from './local-files.ts';
import { Options, refusal, usageError } from './options.ts';

// Argument parsers from npm cannot take Sqoop's spellings: `-table`, `--m`, `-Dkey=value`, and first value wins.

const TYPOGRAPHIC_DASH = /[\u2010-\u2015\u2212]/g;
/** `"a","b"` or `"schema"."table"`, whose outer quotes are not a pair. */
const QUOTED_NAMES = /^"[^"]+"(\s*[,.]\s*"[^"]+")+$/;
/** What the help calls the values that are data or SQL, and so may hold any URL. */
const FREE_TEXT = /SQL|CONDITION|PASSWORD|TEXT|VALUE/;

/** Parses a whole command line, from the tool's name on. */
export function parseArguments(args: readonly string[]): Options {
  const [first, ...words] = expandOptionsFiles(args);
  if (first === undefined) throw usageError('Name a tool. "sluice help" lists them.');
  return parseFlags(toolNamed(first), words);
}

export function toolNamed(word: string): ToolName {
  const name = word.replace(/^--?(?=help$|version$)/, '').replace(/^-h$/, 'help');
  const tool = TOOL_NAMES.find((each) => each === name);
  if (tool) return tool;
  refuseCredentials(word);
  if (name === 'import-mainframe') throw refusal(name, NO_MAINFRAME);
  if (name.startsWith('-'))
    throw usageError('The tool comes first, before any flag. "sluice help" lists the tools.');
  const near = nearest(name, TOOL_NAMES);
  const advice = near ? `Did you mean ${near}?` : '"sluice help" lists them.';
  throw usageError(`There is no tool ${quoted(name)}. ${advice}`);
}

export function parseFlags(tool: ToolName, words: readonly string[]): Options {
  const options = new Options(tool);
  let previous: NamedFlag | undefined;
  let forConnector = false;
  for (let index = 0; index < words.length; index++) {
    // A blank after a line's closing backslash ends up in front of the next word.
    const word = words[index].trimStart();
    if (word === '') continue;
    if (word === '--' && WRAPPERS.includes(tool)) {
      options.rest = words.slice(index + 1);
      break;
    }
    if (word === '--') {
      forConnector = true;
      continue;
    }
    const inner = TOOL_NAMES.find((name) => name !== 'help' && name === word.replace(/^--/, ''));
    if (inner && tool === 'job' && options.has('create', 'update'))
      throw usageError(`Put the job after a lone --, with a space before its tool: -- ${inner}.`);
    const verb = index === 0 && (tool === 'job' || tool === 'link') && findFlag(word);
    if (!verb && !word.replace(TYPOGRAPHIC_DASH, '-').startsWith('-')) {
      if (!TOOLS[tool].operand || options.operand !== undefined) throw strayWord(word, previous);
      refuseCredentials(word);
      options.operand = word;
      continue;
    }
    const { name, attached } = splitWord(word);
    const flag = resolveFlag(tool, name, word);
    if (forConnector && flag.name !== 'schema' && flag.name !== 'verbose' && flag.class !== 'accepted') {
      throw usageError(`Only --schema may follow a lone --. Put ${spelling(flag.name)} before it.`);
    }
    if (!flag.value && attached !== undefined) throw usageError(`${spelling(flag.name)} takes no value.`);
    record(options, flag, flag.value ? (attached ?? parseValue(flag, words.at(++index))) : '');
    previous = flag;
  }
  return options;
}

function splitWord(word: string): { name: string; attached?: string } {
  const [, name, attached] =
    /^--?(D)(?!$)\s*([^=]*\..*)$/s.exec(word) ??
    /^-(D)(.+)$/s.exec(word) ??
    /^--?(m)(\d+)$/.exec(word) ??
    /^-{0,2}([^=]*)(?:=(.*))?$/s.exec(word) ??
    [];
  return { name: attached === undefined ? name.trimEnd() : name, attached };
}

function resolveFlag(tool: ToolName, name: string, word: string): NamedFlag {
  const flag = findFlag(name);
  if (flag?.name === 'options-file') throw usageError('An options file cannot name another one.');
  if (flag && (flag.tools.includes(tool) || flag.class === 'refused')) return flag;
  if (flag)
    throw usageError(`${tool} has no flag ${spelling(name)}. It belongs to ${flag.tools.join(', ')}.`);

  refuseCredentials(word);
  // Only the name is ever repeated: what follows it may be a password.
  const [written, ...after] = word.split('=')[0].split(/\s+/);
  const plain = written.replace(TYPOGRAPHIC_DASH, '-');
  const bare = plain.replace(/^-+/, '');
  if (after.length > 0 && findFlag(bare) && plain === written) {
    throw usageError(
      `${spelling(bare)} and its value must be two arguments, or two lines of an options file.`,
    );
  }
  const own = FLAGS.filter((each) => each.tools.includes(tool)).map((each) => each.name);
  const near = findFlag(bare) ? bare : nearest(bare, own);
  const label = !near && /^-(p|-?password)./.test(plain) ? 'that starts with -p' : quoted(written);
  const dash = plain === written ? '' : ' It has a typographic dash in place of "-".';
  const advice = near ? `Did you mean ${spelling(near)}?` : `"sluice help ${tool}" lists the flags.`;
  throw usageError(`There is no flag ${label}.${dash} ${advice}`);
}

function nearest(word: string, names: readonly string[]): string | undefined {
  const folded = word.toLowerCase();
  const best = closest(folded, names);
  if (distance(folded, best) <= Math.min(3, folded.length / 2.5)) return best;
  return folded.length >= 4 ? names.find((name) => name.startsWith(folded)) : undefined;
}

function parseValue(flag: NamedFlag, word: string | undefined): string {
  if (word === undefined || word === '--' || (/^--?\w/.test(word) && findFlag(word.replace(/^--?/, '')))) {
    throw usageError(`${spelling(flag.name)} needs a value: ${flag.value}.`);
  }
  return /^".*"$/s.test(word) && !QUOTED_NAMES.test(word) ? word.slice(1, -1) : word;
}

function record(options: Options, flag: NamedFlag, value: string): void {
  if (isRefused(flag, value)) throw refusal(spelling(flag.name), flag.help);
  if (flag.name === 'D') return recordProperty(options, value);
  // Errors quote paths and names, and jobs store them. A connection's URL gives up its password later.
  if (flag.class === 'works' && flag.name !== 'connect' && !FREE_TEXT.test(flag.value))
    refuseCredentials(value);
  const earlier = options.values.get(flag.name);
  if (!earlier && flag.variable) options.environment[flag.variable] = value;
  if (!earlier) options.values.set(flag.name, [value]);
  else if (flag.repeats) earlier.push(value);
  else if (earlier[0] !== value) {
    refuseLostPart(flag);
    options.warnings.push(`${spelling(flag.name)} is repeated; its first value counts.`);
  }
}

/** A second list or condition is meant to add to the first, and dropping it would change rows or columns. */
function refuseLostPart({ name, value, class: flagClass }: NamedFlag): void {
  const joint = name === 'where' ? 'AND' : value.includes(',') ? 'commas' : undefined;
  if (!joint || flagClass !== 'works') return;
  throw usageError(
    `${spelling(name)} is repeated, and only its first value would count. Join the values with ${joint}, or remove one.`,
  );
}

export function recordProperty(options: Options, text: string): void {
  const [, key, value] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(text) ?? [];
  if (key === undefined) throw usageError('-D needs a value of the form KEY=VALUE.');
  const property = findProperty(key);
  if (isRefused(property, value)) throw refusal(`-D ${quoted(key)}`, property.help);
  options.definitions.set(key, value);
  // Any other zone has been refused.
  if (text.includes('user.timezone') && property.class === 'refused')
    options.properties.set('user.timezone', 'UTC');
  if (property.variable) {
    const isHost = property.value === 'HOST';
    const setting = isHost && !value.includes('://') ? `https://${value}` : value;
    if (isHost) refuseCredentials(setting);
    options.environment[property.variable] = setting;
  } else if (property.class === 'works') options.properties.set(property.keys[0], value);
}

function strayWord(word: string, previous: NamedFlag | undefined): SluiceError {
  const mayBeSecret = /^(P|D|(accumulo-)?password|connect)$/.test(previous?.name ?? '') || /[:=@]/.test(word);
  const place = previous ? ` after ${spelling(previous.name)}` : '';
  return usageError(
    `Unrecognized argument${mayBeSecret ? '' : ` ${quoted(word)}`}${place}. A value with spaces needs quotes, and a flag needs dashes.`,
  );
}
