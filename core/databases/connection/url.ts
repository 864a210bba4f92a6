import { quoted, SluiceError } from '../../support/errors.ts';
import type { Connection, EngineName } from '../database.ts';
import { holdsSecret, Parameters, unsupported } from './url-parameters.ts';
import { cutUrl, decode, decodePair, malformed } from './url-syntax.ts';
import { parseTls, type TlsSettings } from './url-tls.ts';

interface Host {
  host: string;
  port: number;
}

/** All that a connection's URL and properties say. It holds the password. */
export interface Address extends Host {
  engine: EngineName;
  database?: string;
  username?: string;
  password?: string;
  tls: TlsSettings;
  /** 0 for no limit, here and below. */
  connectTimeoutMs: number;
  /** How long the server may stay silent while its answer is awaited. */
  socketTimeoutMs: number;
  /** The server is to refuse every write. */
  readOnly: boolean;
  postgres: {
    currentSchema?: string;
    applicationName?: string;
    options?: string;
    /** The kind of server that the URL insists on. */
    target?: 'primary' | 'standby' | 'read-write' | 'read-only';
    /** Further hosts, any of which may be the primary. */
    otherHosts: Host[];
  };
  mysql: {
    socketPath?: string;
    tinyInt1isBit: boolean;
    zeroDates: 'null' | 'error' | 'round';
    sessionVariables?: string;
    allowPublicKeyRetrieval: boolean;
    serverPublicKey?: string;
    allowLocalInfile: boolean;
  };
}

const DEFAULT_PORTS = { mysql: 3306, postgres: 5432 };
const DEFAULT_CONNECT_TIMEOUT_MS = 15_000;

/** pgJDBC's words and libpq's. With one host, a mere preference changes nothing. */
const TARGETS: Record<string, Address['postgres']['target']> = {
  primary: 'primary',
  master: 'primary',
  standby: 'standby',
  secondary: 'standby',
  slave: 'standby',
  'read-write': 'read-write',
  'read-only': 'read-only',
  any: undefined,
  preferprimary: undefined,
  prefersecondary: undefined,
  preferslave: undefined,
  'prefer-standby': undefined,
};

export function engineOf(url: string): EngineName {
  return cutUrl(url).engine;
}

/** The URL without its user and password, fit to be stored and shown. */
export function splitCredentials(url: string): { url: string; username?: string; password?: string } {
  const { prefix, userInfo, place, pairs } = cutUrl(url);
  const isCredential = (pair: string): boolean => /^(user|username|password)(=|$)/i.test(pair);
  const isPassword = (pair: string): boolean => /^password(=|$)/i.test(pair);
  const passwordAt = pairs.findIndex(isPassword);
  if (passwordAt >= 0) refuseRestOfPassword(url, pairs.slice(passwordAt + 1));
  const secret = pairs
    .filter((pair) => !isPassword(pair))
    .map(decodePair)
    .find(holdsSecret);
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
    url: `${prefix}${place}${others.length > 0 ? `?${others.join('&')}` : ''}`,
    ...(username === undefined ? {} : { username }),
    ...(password === undefined ? {} : { password }),
  };
}

/** What follows a password and is no known parameter may be more of the password, so it is neither kept nor shown. */
function refuseRestOfPassword(url: string, following: string[]): void {
  const parameters = new Parameters(following.map(decodePair));
  readAddress({ url }, parameters);
  if (parameters.unknown() === undefined) return;
  throw new SluiceError(
    'USAGE',
    'In the connection URL, something that is not a supported parameter follows the password. In a password, write & as %26.',
    'To have the parameter named, put the password last.',
  );
}

/** Refuses any parameter that it neither applies nor knows to be harmless. */
export function parseUrl(connection: Connection): Address {
  const { url, username, password } = splitCredentials(connection.url);
  const parameters = new Parameters([
    ...Object.entries(connection.parameters ?? {}),
    ...cutUrl(url).pairs.map(decodePair),
  ]);
  const address = readAddress(
    {
      ...connection,
      url,
      username: connection.username || username,
      password: connection.password || password,
    },
    parameters,
  );
  const unknown = parameters.unknown();
  if (unknown !== undefined) throw unsupported(unknown);
  const { otherHosts, target } = address.postgres;
  // There is only one primary, so every connection finds the same one.
  if (otherHosts.length > 0 && target !== 'primary' && target !== 'read-write') {
    throw new SluiceError(
      'UNSUPPORTED',
      'The connection URL lists several hosts, but all splits of a run must reach the same server.',
      `Name one host${address.engine === 'postgres' ? ', or add targetServerType=primary' : ''}.`,
    );
  }
  return address;
}

function readAddress(connection: Connection, parameters: Parameters): Address {
  const { scheme, engine, place } = cutUrl(connection.url);
  const [authority, ...path] = place.split('/');
  const [first, ...otherHosts] = authority.split(',').map((text) => parseHost(text, engine));
  const host = parameters.text('host') || first.host;
  const port = parameters.number('port') ?? first.port;
  if ([port, ...otherHosts.map((other) => other.port)].some((number) => number < 1 || number > 65535))
    throw malformed('has a port outside 1 to 65535');
  const [user, password] = [parameters.text('user', 'username'), parameters.text('password')];
  // pgJDBC and libpq count seconds where MySQL's drivers count milliseconds.
  const unit = engine === 'postgres' ? 1000 : 1;
  const connectTimeout = parameters.number('connectTimeout', 'connect_timeout');
  return {
    engine,
    host,
    port,
    database: parameters.text('dbname', 'database') || decode(path.join('/').replace(/\/$/, '')) || undefined,
    username: connection.username || user,
    password: connection.password || password,
    tls: parseTls(parameters, scheme, isLocal(host), connection.iam ?? false),
    connectTimeoutMs: connectTimeout === undefined ? DEFAULT_CONNECT_TIMEOUT_MS : connectTimeout * unit,
    socketTimeoutMs: (parameters.number('socketTimeout') ?? 0) * unit,
    readOnly: parameters.flag('readOnly') ?? false,
    postgres: { ...postgresSettings(engine === 'postgres' ? parameters : new Parameters([])), otherHosts },
    mysql: mysqlSettings(engine === 'mysql' ? parameters : new Parameters([]), isLocal(host)),
  };
}

function parseHost(text: string, engine: EngineName): Host {
  const [, host = '', port] = /^\[?(.*?)\]?(?::(\d*))?$/.exec(text) ?? [];
  return { host: decode(host) || 'localhost', port: port ? Number(port) : DEFAULT_PORTS[engine] };
}

function postgresSettings(parameters: Parameters): Omit<Address['postgres'], 'otherHosts'> {
  return {
    currentSchema: parameters.text('currentSchema', 'searchpath'),
    applicationName: parameters.text('ApplicationName', 'application_name'),
    options: parameters
      .text('options')
      ?.replace(/(^|\+)-c\+/g, ' -c ')
      .trim(),
    target: parameters.choice(TARGETS, 'targetServerType', 'target_session_attrs'),
  };
}

function mysqlSettings(parameters: Parameters, local: boolean): Address['mysql'] {
  const zeroDates = {
    converttonull: 'null',
    'convert-to-null': 'null',
    exception: 'error',
    round: 'round',
  } as const;
  return {
    socketPath: parameters.text('localSocket', 'socket', 'socketPath'),
    tinyInt1isBit: parameters.flag('tinyInt1isBit') ?? false,
    zeroDates: parameters.choice(zeroDates, 'zeroDateTimeBehavior') ?? 'null',
    sessionVariables: parameters.text('sessionVariables'),
    allowPublicKeyRetrieval: parameters.flag('allowPublicKeyRetrieval') ?? local,
    serverPublicKey: parameters.text('serverRSAPublicKeyFile'),
    allowLocalInfile: parameters.flag('allowLoadLocalInfile', 'allowLocalInfile') ?? true,
  };
}

function isLocal(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|::1|\/.*)$/i.test(host);
}
