import type { PostgresAddress } from './address.ts';
import { quoteName, quoteText } from './dialect.ts';

/*
 * A pooler hands each transaction to any of its server processes, and that process to other clients afterwards. So
 * nothing is set for the connection: every transaction starts with all the settings, and they end with it.
 */

export const KEEPALIVE_SECONDS = 30;

/** They fix each value's text form. DateStyle keeps the server's order of day and month, for users' own literals. */
const FORMATS = [
  "TimeZone = 'UTC'",
  "DateStyle = 'ISO'",
  "IntervalStyle = 'postgres'",
  'extra_float_digits = 3',
  "bytea_output = 'hex'",
  'standard_conforming_strings = on',
];

/** Each with the version that brought it. The URL's `options` may set these otherwise. */
const DEFAULTS: [name: string, value: string, since: number][] = [
  ['statement_timeout', '0', 0],
  ['idle_in_transaction_session_timeout', '0', 0],
  ['transaction_timeout', '0', 17],
  // Compiling a wide select list takes longer than it saves.
  ['jit', 'off', 11],
  // Otherwise a scan starts wherever another happens to be, and the order of rows varies.
  ['synchronize_seqscans', 'off', 0],
];

/** These let the server drop the locks and the snapshot of a client that has vanished. */
const LINUX_DEFAULTS: typeof DEFAULTS = [
  ['tcp_keepalives_idle', String(KEEPALIVE_SECONDS), 0],
  ['tcp_keepalives_interval', '5', 0],
  ['client_connection_check_interval', "'2s'", 14],
];

const OPTION = /(?<!\S)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)/gs;

/** The URL's `options`: what it sets, and the rest, such as a host's routing hint. */
export function readOptions({ options }: PostgresAddress) {
  const values = Array.from(options.matchAll(OPTION), ([, name, value]): [string, string] => [
    name.toLowerCase().replaceAll('-', '_'),
    value.replace(/\\(.)/gs, '$1'),
  ]);
  return { values: new Map(values), rest: options.replace(OPTION, '').trim() };
}

/** What the URL asks for, as `name = value`. A pooler would refuse these at the start of a connection, or drop them. */
export function askedSettings(address: PostgresAddress): string[] {
  const { values } = readOptions(address);
  if (address.currentSchema) values.set('search_path', address.currentSchema);
  return [...values]
    .filter(([name]) => !name.startsWith('default_transaction_'))
    .map(([name, value]) => {
      const items = name === 'search_path' || name === 'temp_tablespaces' ? splitNames(value) : [value];
      return `${quoteName(name)} = ${items.map(quoteText).join(', ')}`;
    });
}

/** The defaults that the URL gives for transactions, as the settings of one that has begun. */
export function transactionModes(address: PostgresAddress): string[] {
  const { values } = readOptions(address);
  if (address.readOnly) values.set('default_transaction_read_only', 'on');
  return [...values]
    .filter(([name]) => name.startsWith('default_transaction_'))
    .map(([name, value]) => `${name.replace('default_', '').replace(/\W/g, '')} = ${quoteText(value)}`);
}

export function ownSettings(address: PostgresAddress, version: number, onLinux: boolean): string[] {
  const { values } = readOptions(address);
  const defaults = [...DEFAULTS, ...(onLinux ? LINUX_DEFAULTS : [])]
    .filter(([name, , since]) => version >= since && !values.has(name))
    .map(([name, value]) => `${name} = ${value}`);
  return [...defaults, ...FORMATS];
}

/** Goes before a statement, in the same message. The server runs a message as one transaction, which a BEGIN continues. */
export function setLocal(settings: readonly string[]): string {
  return settings.map((setting) => `SET LOCAL ${setting}; `).join('');
}

/** As the server reads a list of names: in lower case, unless they are in double quotes. */
function splitNames(list: string): string[] {
  const names = Array.from(list.matchAll(/"((?:[^"]|"")*)"|[^,\s][^,]*/g), ([bare, quoted]) =>
    quoted === undefined
      ? bare.trim().replace(/[A-Z]/g, (letter) => letter.toLowerCase())
      : quoted.replaceAll('""', '"'),
  );
  return names.length > 0 ? names : [''];
}
