import type { Options } from './options.ts';

/** A result, for standard output. */
export function print(text: string): void {
  writeLine(process.stdout, text);
}

/** Progress, warnings and errors, for standard error. */
export function log(text: string): void {
  writeLine(process.stderr, text);
}

/** Names and values come from databases and files, and must not drive a terminal. A pipe gets them as they are. */
function writeLine(stream: NodeJS.WriteStream, text: string): void {
  const escape = (control: string): string => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`;
  stream.write(`${stream.isTTY ? text.replace(/[^\P{Cc}\n\t]/gu, escape) : text}\n`);
}

export function printResult(options: Options, value: unknown, lines: () => string[]): void {
  const text = options.has('json') ? [JSON.stringify(value)] : lines();
  if (text.length > 0) print(text.join('\n'));
}

export function logWarnings(options: Options): void {
  for (const warning of new Set(options.warnings.splice(0))) log(`Warning: ${warning}`);
}

/** Users' text on one line of output: as it is, unless it could break the line or drive the terminal. */
export function oneLine(text: string): string {
  return /\p{Cc}/u.test(text) ? JSON.stringify(text) : text;
}

/** `toLocaleString` would load the locale data, which takes longer than a small import does. */
export function grouped(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function counted(value: number, noun: string): string {
  return `${grouped(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export function aligned(rows: string[][]): string[] {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const pad = (cell: string, column: number): string => cell.padEnd(widths[column]);
  return rows.map((row) => row.map(pad).join('  ').trimEnd());
}

/** Sqoop's `key = value` lines, for every setting of a nested object. */
export function settingLines(value: unknown, key = ''): string[] {
  if (value === undefined) return [];
  const isList = Array.isArray(value) && value.every((item) => typeof item === 'string');
  if (typeof value !== 'object' || value === null || isList) return [`${key} = ${oneLine(String(value))}`];
  return Object.entries(value).flatMap(([name, item]) => settingLines(item, key ? `${key}.${name}` : name));
}
