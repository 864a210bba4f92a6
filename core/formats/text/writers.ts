// The programs whose text can be read exactly, each with its default settings.
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { TextDialect, TextOptions } from '../format.ts';
import type { InputDialect, InputOptions, TextInputOptions, WriterName } from '../input-options.ts';
import { NONE, omitUndefined, resolveDialect } from './dialect.ts';

interface Writer {
  /** A job's settings override these. */
  settings: TextOptions & Partial<Pick<TextDialect, 'style'>>;
  /** Only the bare token is NULL: in quotes, or with an escape, it is a string. */
  bareNull?: boolean;
  /** The letters and digits that stand for another character after an escape. */
  escapedLetters?: Record<string, string>;
  escapesInQuotesOnly?: boolean;
  /** It writes CR as it is, so only LF ends a line. */
  bareCr?: boolean;
  /** Binaries are their own bytes, and not hex. */
  bareBytes?: boolean;
  alwaysHeader?: boolean;
  /** A line with nothing in it is no row. */
  savesEmptyRows?: boolean;
  /** What it puts beside its data. */
  sideFiles?: RegExp;
}

function settings(fieldSeparator: string, quote: string, escape: string, token: string): Writer['settings'] {
  const nulls = { nullString: token, nullNonString: token };
  return { style: 'sqoop', fieldSeparator, lineSeparator: '\n', quote, quoteAlways: false, escape, ...nulls };
}

const CSV: Writer = { settings: settings(',', '"', NONE, ''), bareNull: true };
const TABS: Writer = { settings: settings('\t', NONE, '\\', '\\N'), bareNull: true };
const CONTROLS = { b: '\b', n: '\n', r: '\r', t: '\t' };

export const WRITERS: Record<WriterName, Writer> = {
  spark: { ...CSV, settings: settings(',', '"', '\\', ''), escapesInQuotesOnly: true },
  athena: { ...CSV, alwaysHeader: true, sideFiles: /\.csv\.metadata$/ },
  'psql-csv': CSV,
  'psql-text': { ...TABS, escapedLetters: { ...CONTROLS, f: '\f', v: '\v' } },
  mysqldump: {
    ...TABS,
    escapedLetters: { ...CONTROLS, 0: '\0', Z: '\x1a' },
    bareCr: true,
    bareBytes: true,
    sideFiles: /\.sql$/,
  },
  hive: { settings: { ...settings('\x01', NONE, NONE, '\\N'), style: 'hive' } },
  excel: { ...CSV, savesEmptyRows: true },
  // Its defaults are those of a job. Naming it only settles what would otherwise be in doubt.
  sqoop: { settings: {} },
};

export function getWriter({ writer }: TextInputOptions): Writer {
  return WRITERS[writer ?? 'sqoop'];
}

/** False for an empty file, and for what the named writer puts beside its data. */
export function mayHoldRows(file: { key: string; size: number }, input: TextInputOptions = {}): boolean {
  return file.size > 0 && !getWriter(input).sideFiles?.test(file.key);
}

/**
 * The dialect of a user's file: by the job, then by its named writer, and then by what is `usual` where it lies.
 * The job may not contradict one that the file's table declares, unless it names a writer.
 */
export function usersDialect(from: InputOptions, usual?: TextDialect, isDeclared = false): InputDialect {
  if (usual && !from.writer && (isDeclared || !from.text))
    return withInputOptions(resolveDialect(from.text, usual.style, usual), from);
  const given = omitUndefined(from.text);
  const { style = 'sqoop', ...options } = { ...usual, ...getWriter(from).settings, ...given };
  return withInputOptions(resolveDialect(options, style), from);
}

/** Planning holds `text` against the separator in a directory's files, which is the one that `input` states. */
export function withInputSeparator(text?: TextOptions, input: InputOptions = {}): TextOptions | undefined {
  const fieldSeparator = input.text?.fieldSeparator ?? getWriter(input).settings.fieldSeparator;
  return fieldSeparator === undefined ? text : { ...text, fieldSeparator };
}

function withInputOptions(dialect: TextDialect, input: TextInputOptions): InputDialect {
  const { writer, encoding, skipLines } = input;
  try {
    return { ...dialect, writer, encoding: encoding && new TextDecoder(encoding).encoding, skipLines };
  } catch {
    const problem = `${setting('input-encoding')} does not know ${quoted(encoding ?? '')}.`;
    throw new SluiceError('USAGE', problem, 'Use a name such as utf-16le, windows-1252 or shift_jis.');
  }
}
