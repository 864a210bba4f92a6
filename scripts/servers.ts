import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import mysql from 'mysql2/promise';
import pRetry from 'p-retry';
import pg from 'pg';

/** A throwaway database server on loopback, for tests and benchmarks. */
export interface Server {
  port: number;
  /** The server's self-signed certificate, valid for `localhost` only. */
  certificate: string;
  /** Kills the server as a crash would, and starts it again on the same port. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

export interface ServerOptions {
  settings?: Record<string, string>;
  /** Keeps the data here, and reuses it next time. */
  directory?: string;
}

export const ADMIN = { user: 'sluice_admin', password: 'admin-pa55word' };

const run = promisify(execFile);
// PostgreSQL refuses to run as root.
const owner = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

/** With `standbyOf`, a physical replica of that server. */
export async function startPostgres(options: ServerOptions & { standbyOf?: Server } = {}): Promise<Server> {
  const { directory, port, certificate, key, data } = await prepare(options);
  const postgres = process.env.SLUICE_TEST_POSTGRES ?? findProgram('postgres');
  const spawning = { ...owner, cwd: directory };
  if (options.standbyOf) {
    const primary = `postgresql://${ADMIN.user}:${ADMIN.password}@127.0.0.1:${options.standbyOf.port}`;
    const copy = ['-d', primary, '-D', data, '--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
    await run(join(dirname(postgres), 'pg_basebackup'), copy, { ...spawning, env: { HOME: directory } });
  } else if (!existsSync(data)) {
    const init = ['-D', data, '-U', 'postgres', '-E', 'UTF8', '--locale=C', '--no-sync'];
    await run(
      join(dirname(postgres), 'initdb'),
      [...init, '--auth-local=trust', '--auth-host=scram-sha-256'],
      spawning,
    );
  }
  const settings = {
    listen_addresses: '127.0.0.1',
    unix_socket_directories: directory,
    port: String(port),
    max_connections: '300',
    fsync: 'off',
    timezone: 'America/St_Johns', // An odd zone shows up any value that depends on it.
    ssl: 'on',
    ssl_cert_file: certificate,
    ssl_key_file: key,
    ...options.settings,
  };
  const flags = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  return supervise(
    [postgres, '-D', data, ...flags],
    { ...options, directory, port, certificate },
    async () => {
      const client = new pg.Client({ host: directory, port, user: 'postgres' });
      await client.connect();
      const { rowCount } = await client.query('SELECT FROM pg_roles WHERE rolname = $1', [ADMIN.user]);
      if (!rowCount)
        await client.query(`CREATE ROLE ${ADMIN.user} SUPERUSER LOGIN PASSWORD '${ADMIN.password}'`);
      await client.end();
    },
    !options.directory,
    { crash: 'SIGQUIT', stop: 'SIGINT' },
  );
}

/** PgBouncer in transaction mode, in front of every database of `server`. */
export async function startPgBouncer(server: Server, options: ServerOptions = {}): Promise<Server> {
  const { directory, port, certificate, key } = await prepare(options);
  const [configuration, users] = ['pgbouncer.ini', 'users.txt'].map((name) => join(directory, name));
  const settings = {
    listen_addr: '127.0.0.1',
    listen_port: String(port),
    unix_socket_dir: directory,
    pool_mode: 'transaction',
    // Each transaction gets the server process that has rested longest, as on a busy pool.
    server_round_robin: '1',
    auth_type: 'scram-sha-256',
    auth_file: users,
    auth_user: ADMIN.user,
    admin_users: ADMIN.user,
    client_tls_sslmode: 'allow',
    client_tls_cert_file: certificate,
    client_tls_key_file: key,
    ...options.settings,
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name} = ${value}\n`);
  writeFileSync(users, `"${ADMIN.user}" "${ADMIN.password}"\n`);
  writeFileSync(
    configuration,
    `[databases]\n* = host=127.0.0.1 port=${server.port}\n[pgbouncer]\n${lines.join('')}`,
  );
  return supervise(
    [findProgram('pgbouncer'), configuration],
    { directory, port, certificate },
    async () => {
      const client = new pg.Client({ host: directory, port, database: 'pgbouncer', ...ADMIN });
      await client.connect();
      await client.end();
    },
    true,
    { crash: 'SIGKILL', stop: 'SIGKILL' },
  );
}

/** MariaDB, or the MySQL server whose `mysqld` the variable SLUICE_TEST_MYSQLD names. */
export async function startMysql(options: ServerOptions = {}): Promise<Server> {
  const { directory, port, certificate, key, data } = await prepare(options);
  const realMysql = process.env.SLUICE_TEST_MYSQLD;
  const server = realMysql ?? findProgram('mariadbd');
  // A starting server deletes every temporary table in its tmpdir, those of other servers too.
  const base = ['--no-defaults', `--datadir=${data}`, `--tmpdir=${directory}`];
  if (!existsSync(data)) {
    const mariadbInit = ['--auth-root-authentication-method=normal', '--skip-test-db', '--skip-name-resolve'];
    // MySQL fixes this setting when it creates its catalog.
    const nameCase = options.settings?.['lower-case-table-names'];
    const mysqlInit = nameCase ? [`--lower-case-table-names=${nameCase}`] : [];
    const [program, ...flags] = realMysql
      ? [realMysql, '--initialize-insecure', ...mysqlInit]
      : [findProgram('mariadb-install-db'), ...mariadbInit];
    await run(program, [...base, ...flags], { ...owner, cwd: directory });
  }
  const socketPath = join(directory, 'mysql.sock');
  const settings = {
    'bind-address': '127.0.0.1',
    port: String(port),
    socket: socketPath,
    'pid-file': join(directory, 'mysql.pid'),
    'max-connections': '300',
    'max-allowed-packet': '64M',
    'character-set-server': 'utf8mb4',
    'default-time-zone': '-03:30', // An odd zone shows up any value that depends on it.
    'innodb-flush-log-at-trx-commit': '2',
    'local-infile': '1',
    'loose-mysqlx': 'OFF',
    'ssl-cert': certificate,
    'ssl-key': key,
    ...options.settings,
  };
  const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
  return supervise(
    [server, ...base, ...flags],
    { directory, port, certificate },
    async () => {
      const client = await mysql.createConnection({ socketPath, user: 'root' });
      await client.query(`CREATE USER IF NOT EXISTS ${ADMIN.user} IDENTIFIED BY '${ADMIN.password}'`);
      await client.query(`GRANT ALL ON *.* TO ${ADMIN.user} WITH GRANT OPTION`);
      await client.end();
    },
    !options.directory,
    { crash: 'SIGKILL', stop: options.directory ? 'SIGTERM' : 'SIGKILL' },
  );
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  server.close();
  return port;
}

/** Finds a server or client program, and installs the system's packages first if it is missing. */
export function findProgram(name: string): string {
  const found = searchFor(name);
  if (found) return found;
  console.error(`${name} is not installed. Installing the PostgreSQL, PgBouncer and MariaDB packages.`);
  const sudo = owner ? '' : 'sudo ';
  const install =
    process.platform === 'darwin'
      ? 'brew install postgresql@17 pgbouncer mariadb'
      : `${sudo}apt-get update -q && ${sudo}env DEBIAN_FRONTEND=noninteractive apt-get install -y -q postgresql pgbouncer mariadb-server openssl`;
  execFileSync('sh', ['-c', install], { stdio: ['inherit', 2, 2] });
  const installed = searchFor(name);
  if (!installed) throw new Error(`${name} is still missing after "${install}". Put it on the PATH.`);
  return installed;
}

function searchFor(name: string): string | undefined {
  const versioned = ['/usr/lib/postgresql', '/opt/homebrew/opt', '/usr/local/opt']
    .filter(existsSync)
    .flatMap((parent) => readdirSync(parent).map((version) => join(parent, version, 'bin')))
    .reverse();
  const directories = [...versioned, ...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];
  return directories.map((directory) => join(directory, name)).find(existsSync);
}

async function prepare(options: ServerOptions) {
  const directory = options.directory ?? mkdtempSync(join(tmpdir(), 'sluice-server-'));
  const [certificate, key, data] = ['server.crt', 'server.key', 'data'].map((name) => join(directory, name));
  const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost'];
  const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '30', ...subject];
  await run(findProgram('openssl'), [...request, '-keyout', key, '-out', certificate]);
  chmodSync(key, 0o600);
  if (owner) for (const path of [directory, key]) chownSync(path, owner.uid, owner.gid);
  return { directory, port: await freePort(), certificate, key, data };
}

async function supervise(
  [program, ...flags]: string[],
  { directory, port, certificate }: { directory: string; port: number; certificate: string },
  setUp: () => Promise<void>,
  throwaway: boolean,
  signals: Record<'crash' | 'stop', NodeJS.Signals>,
): Promise<Server> {
  const logPath = join(directory, 'server.log');
  const log = openSync(logPath, 'a');
  let child: ChildProcess;
  const running = (): boolean => child.exitCode === null && child.signalCode === null;
  const start = async (): Promise<void> => {
    child = spawn(program, flags, { ...owner, cwd: directory, stdio: ['ignore', log, log] });
    await pRetry(setUp, { retries: 1200, factor: 1, minTimeout: 100, shouldRetry: running }).catch(
      (cause: unknown) => {
        throw new Error(`${program} did not start:\n${readFileSync(logPath, 'utf8')}`, { cause });
      },
    );
  };
  const end = async (signal: NodeJS.Signals): Promise<void> => {
    if (running() && child.kill(signal)) await once(child, 'exit');
  };
  await start();
  return {
    port,
    certificate,
    restart: () => end(signals.crash).then(start),
    async stop() {
      await end(signals.stop);
      if (throwaway) rmSync(directory, { recursive: true, force: true });
    },
  };
}
