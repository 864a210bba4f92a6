import { quoted, SluiceError } from '../core/support/errors.ts';
import { spellAsKey, type Spelling } from '../core/support/settings.ts';
import { spellAsFlag } from './flags/spelling.ts';
import { findFlag, type FlagName, spelling } from './flags/table.ts';
import type { ToolName } from './flags/tools.ts';

export function usageError(message: string): SluiceError {
  return new SluiceError('USAGE', message);
}

export function refusal(what: string, why: string): SluiceError {
  return new SluiceError('UNSUPPORTED', `${what} is refused. ${why}`);
}

/** A parsed command line, and typed ways to read it. */
export class Options {
  readonly values = new Map<FlagName, string[]>();
  /** The `-D` properties, by their current names. */
  readonly properties = new Map<string, string>();
  readonly #definitions = new Map<string, string>();
  /** The variables that flags and `-D` properties set, such as the AWS SDK's. */
  readonly environment: Record<string, string> = {};
  readonly warnings: string[] = [];
  operand: string | undefined;
  /** What follows `--` in `job` and `run`. */
  rest: string[] = [];
  /** How messages name settings. Whoever runs a JSON job is told of its keys. */
  spelling: Spelling;

  constructor(readonly tool: ToolName) {
    this.spelling = tool === 'run' ? spellAsKey : spellAsFlag;
  }

  has(...names: FlagName[]): boolean {
    return names.some((name) => this.values.has(name));
  }

  /** True or absent, as jobs hold a switch. */
  on(name: FlagName): true | undefined {
    return this.has(name) || undefined;
  }

  text(name: FlagName): string | undefined {
    return this.values.get(name)?.[0];
  }

  /** For a value that cannot be empty, which is what an unset shell variable gives. */
  filled(name: FlagName): string | undefined {
    const text = this.text(name);
    if (text?.trim() === '') throw usageError(`${spelling(name)} has an empty value.`);
    return text;
  }

  required(name: FlagName): string {
    const text = this.filled(name);
    if (text !== undefined) return text;
    throw usageError(`${this.tool} needs ${spelling(name)} ${findFlag(name)?.value}.`);
  }

  list(name: FlagName): string[] | undefined {
    if (this.filled(name) === undefined) return undefined;
    const items = this.values.get(name)?.flatMap((text) => text.split(',').map((item) => item.trim()));
    return items?.filter((item) => item !== '');
  }

  number(name: FlagName, least = 0): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (!/^\s*[+-]?\d+(\.\d+)?\s*$/.test(text)) {
      throw usageError(`${spelling(name)} needs a number, not ${quoted(text)}.`);
    }
    if (Number(text) < least) throw usageError(`${spelling(name)} must be at least ${least}.`);
    return Number(text);
  }

  count(name: FlagName, least = 0): number | undefined {
    const number = this.number(name, least);
    if (number === undefined || Number.isSafeInteger(number)) return number;
    throw usageError(`${spelling(name)} needs a whole number, not ${quoted(this.text(name) ?? '')}.`);
  }

  /** Takes what `outer`, the `job` or `run` around these flags, says and they do not. */
  inherit(outer: Options, names: Iterable<FlagName> = outer.values.keys()): void {
    for (const name of names) {
      const values = outer.values.get(name);
      if (values && !this.has(name)) this.values.set(name, values);
    }
    for (const [key, value] of outer.properties)
      if (!this.properties.has(key)) this.properties.set(key, value);
  }

  /** One of the words that the flag's help lists, in any letter case. */
  choice(
    name: FlagName,
    choices: readonly string[] = findFlag(name)?.value.split('|') ?? [],
  ): string | undefined {
    const text = this.text(name);
    if (text === undefined || choices.includes(text.toLowerCase())) return text?.toLowerCase();
    throw usageError(`${spelling(name)} is ${choices.join(' or ')}, not ${quoted(text)}.`);
  }

  /** The one flag of these that is given, if any. */
  oneOf<Name extends FlagName>(...names: Name[]): Name | undefined {
    const [first, second] = names.filter((name) => this.has(name));
    if (second) throw usageError(`${spelling(first)} and ${spelling(second)} cannot be used together.`);
    return first;
  }

  /** Says that flags have no effect in this combination, as they have none in Sqoop. */
  warnUnused(reason: string, ...names: FlagName[]): void {
    for (const name of names.filter((each) => this.has(each))) {
      this.warnings.push(`${spelling(name)} has no effect ${reason}.`);
    }
  }

  /** Hands `--verbose` to the threads that start later, and the S3 properties to the AWS SDK. */
  setEnvironment(): void {
    if (this.has('verbose')) process.env.SLUICE_VERBOSE = '1';
    if (this.environment.AWS_ACCESS_KEY_ID) {
      // The SDK prefers a profile to keys, and would send the shell's token with them.
      delete process.env.AWS_PROFILE;
      delete process.env.AWS_SESSION_TOKEN;
    }
    Object.assign(process.env, this.environment);
  }

  /** Every `-D` property as it was written, for laying over Hadoop's site files. Some are secrets. */
  get definitions(): Map<string, string> {
    return this.#definitions;
  }

  get filesystem(): string | undefined {
    return this.filled('fs') ?? this.properties.get('fs.defaultFS');
  }

  get metaConnect(): string | undefined {
    return this.filled('meta-connect') ?? this.properties.get('sqoop.metastore.client.autoconnect.url');
  }
}
