import { quoted, setting, SluiceError } from '../../support/errors.ts';
import type { Connection } from '../database.ts';
import type { Address, Engine, Host } from '../engine.ts';
import { ENGINES } from '../engines.ts';
import { holdsSecret, Parameters, unsupported } from './url-parameters.ts';
import { decode, decodePair, EXAMPLES, malformed, type UrlParts } from './url-syntax.ts';
import { parseTls } from './url-tls.ts';

const DEFAULT_CONNECT_TIMEOUT_MS = 15_000;

function splitUrl(url: string): UrlParts & { engine: Engine; scheme: string; start: string } {
  const [start, name = ''] = /^(?:jdbc:)?([a-z][a-z0-9+-]*):/i.exec(url.trim()) ?? [''];
  const rest = url.trim().slice(start.length);
  const scheme = name.toLowerCase();
  const engine = ENGINES.find(({ schemes }) => schemes.includes(scheme));
  if (engine) return { engine, scheme, start, ...engine.splitUrl(rest) };
  if (scheme === 'kafka') {
    const wayOut = `Only an import or an export can use it, with ${setting('topic')} in place of a table.`;
    throw new SluiceError('USAGE', 'The connection leads to Kafka, and not to a database.', wayOut);
  }
  if (!/^jdbc:./i.test(start) && !(start && rest.startsWith('//')))
    throw malformed('does not start with a database type');
  const products = ENGINES.flatMap((each) => each.products);
  const problem = `${quoted(name, 30)} databases are not supported: Sluice works with ${products.slice(0, -1).join(', ')} and ${products.at(-1)}.`;
  throw new SluiceError('UNSUPPORTED', problem, EXAMPLES);
}

export function findEngine(url: string): Engine {
  return splitUrl(url).engine;
}

/** The URL without its user and password, fit to be stored and shown. */
export function splitCredentials(url: string): { url: string; username?: string; password?: string } {
  const { start, lead, userInfo, place, pairs } = splitUrl(url);
  const isCredential = (pair: string): boolean => /^(user|username|password)(=|$)/i.test(pair);
  const isPassword = (pair: string): boolean => /^password(=|$)/i.test(pair);
  const passwordAt = pairs.findIndex(isPassword);
  if (passwordAt >= 0) refuseRestOfPassword(url, pairs.slice(passwordAt + 1));
  const besidesPassword = pairs.filter((pair) => !isPassword(pair));
  const secret = besidesPassword.map(decodePair).find(holdsSecret);
  if (secret) {
    throw new SluiceError(
      'UNSUPPORTED',
      `The URL parameter ${quoted(secret[0])} would put a secret into stored jobs.`,
      'Give a password as "password", after an &. Give certificates and keys as unencrypted PEM files, with sslrootcert, sslcert and sslkey.',
    );
  }
  const credentials = new Parameters(pairs.filter(isCredential).map(decodePair));
  const others = pairs.filter((pair) => !isCredential(pair));
  const [user, ...rest] = userInfo?.split(':') ?? [];
  const username = credentials.text('user', 'username') ?? (user ? decode(user) : undefined);
  const password = credentials.text('password') ?? (rest.length > 0 ? decode(rest.join(':')) : undefined);
  return {
    url: `${start}${lead}${place}${others.length > 0 ? `?${others.join('&')}` : ''}`,
    ...(username === undefined ? {} : { username }),
    ...(password === undefined ? {} : { password }),
  };
}

/** What follows a password and is no known parameter may be more of the password, so it is neither kept nor shown. */
function refuseRestOfPassword(url: string, following: string[]): void {
  const parameters = new Parameters(following.map(decodePair));
  readAddress({ url }, parameters);
  if (parameters.unknown() === undefined) return;
  const problem =
    'In the connection URL, something that is not a supported parameter follows the password. In a password, write & as %26.';
  throw new SluiceError('USAGE', problem, 'To have the parameter named, put the password last.');
}

/** Refuses any parameter that it neither applies nor knows to be harmless. */
export function parseUrl(connection: Connection): Address {
  const { url, username, password } = splitCredentials(connection.url);
  const inUrl = splitUrl(url).pairs.map(decodePair);
  const parameters = new Parameters([...Object.entries(connection.parameters ?? {}), ...inUrl]);
  const login = { username: connection.username || username, password: connection.password || password };
  const address = readAddress({ ...connection, url, ...login }, parameters);
  const unknown = parameters.unknown();
  if (unknown !== undefined) throw unsupported(unknown);
  // There is only one primary, so every connection finds the same one.
  if (address.otherHosts.length > 0 && !address.findsPrimary) {
    const { primaryParameter } = findEngine(url);
    const problem =
      'The connection URL lists several hosts, but all splits of a run must reach the same server.';
    const wayOut = `Name one host${primaryParameter ? `, or add ${primaryParameter}` : ''}.`;
    throw new SluiceError('UNSUPPORTED', problem, wayOut);
  }
  return address;
}

function readAddress(connection: Connection, parameters: Parameters): Address {
  const { scheme, engine, place } = splitUrl(connection.url);
  const [authority, ...path] = place.split('/');
  const [first, ...otherHosts] = authority.split(',').map((text) => parseHost(text, engine));
  const host = parameters.text('host') || first.host;
  const port = parameters.number('port') ?? first.port;
  if ([port, ...otherHosts.map((other) => other.port)].some((number) => number < 1 || number > 65535))
    throw malformed('has a port outside 1 to 65535');
  const [user, password] = [parameters.text('user', 'username'), parameters.text('password')];
  const { iam = false } = connection;
  const isLocal = /^(localhost|127(\.\d+){3}|::1|\/.*)$/i.test(host);
  const settings = engine.readParameters(parameters, { scheme, isLocal });
  const unit = engine.timeoutUnitMs;
  const connectTimeout = parameters.number('connectTimeout', 'connect_timeout');
  const names = {
    database: parameters.text('dbname', 'database') || decode(path.join('/').replace(/\/$/, '')) || undefined,
    username: connection.username || user,
  };
  // It would end the name in a login packet, and what follows would pass for another setting.
  if (Object.values(names).some((name) => name?.includes('\0')))
    throw new SluiceError('USAGE', 'The name of an account or a database cannot hold a NUL.');
  return {
    ...settings,
    host,
    port,
    otherHosts,
    iam,
    ...names,
    password: connection.password || password,
    tls: parseTls(parameters, settings, isLocal, iam),
    connectTimeoutMs: connectTimeout === undefined ? DEFAULT_CONNECT_TIMEOUT_MS : connectTimeout * unit,
    socketTimeoutMs: (parameters.number('socketTimeout') ?? 0) * unit,
    readOnly: parameters.flag('readOnly') ?? false,
  };
}

function parseHost(text: string, { defaultPort }: Engine): Host {
  const [, host = '', port] = /^\[?(.*?)\]?(?::(\d*))?$/.exec(text) ?? [];
  return { host: decode(host) || 'localhost', port: port ? Number(port) : defaultPort };
}
