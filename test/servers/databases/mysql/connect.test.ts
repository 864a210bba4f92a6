import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { startMysql } from '../../../../scripts/servers.ts';
import { proxyTo } from '../../../support/proxy.ts';
import { failure, isMariadb, readRows, useMysql } from './support.ts';

const cipherOf = async (session) => (await session.query("SHOW STATUS LIKE 'Ssl_cipher'")).rows[0][1];

describe('connecting', () => {
  const { db, open, table, user } = useMysql();
  const at = (host, query) => ({ url: db.url.replace('127.0.0.1', host) + query });
  const scratchFile = (name, text) => {
    const path = join(process.env.SLUICE_TEST_SCRATCH, name);
    writeFileSync(path, text);
    return path;
  };

  test('too many connections is transient', async () => {
    const login = await user([`SELECT ON ${db.name}.*`], 'WITH MAX_USER_CONNECTIONS 1');
    await open(login);
    await expect(open(login)).rejects.toMatchObject(failure('CONNECTION', 'lower -m', true));
  });

  test('TLS is used when asked for, or when the account needs it', async () => {
    expect(await cipherOf(await open({ query: '?sslMode=DISABLED' }))).toBe('');
    for (const query of ['?sslMode=PREFERRED', '?useSSL=true'])
      expect(await cipherOf(await open({ query }))).not.toBe('');
    const login = await user([`SELECT ON ${db.name}.*`], 'REQUIRE SSL');
    expect(await cipherOf(await open(login))).not.toBe('');
    await expect(open({ ...login, query: '?useSSL=false' })).rejects.toMatchObject(failure('AUTHENTICATION'));
  });

  // MySQL's caching_sha2_password wants the password itself at an account's first login, and MariaDB's method never.
  test('a first login needs TLS or the public key, where the server wants the password itself', async () => {
    const login = async (query) => open({ ...(await user([`SELECT ON ${db.name}.*`])), query });
    const noKey = '?allowPublicKeyRetrieval=false';
    expect(await cipherOf(await login('?useSSL=false'))).toBe('');
    expect(await cipherOf(await login(`${noKey}&useSSL=true`))).not.toBe('');
    expect((await cipherOf(await login(noKey))) !== '').toBe(!isMariadb);
    expect(await login(`${noKey}&useSSL=false`).catch((error) => error)).toMatchObject(
      isMariadb ? { usable: true } : failure('AUTHENTICATION', 'sslMode=REQUIRED.*allowPublicKeyRetrieval'),
    );
    const keyFile = isMariadb
      ? db.server.certificate
      : join(dirname(db.server.certificate), 'data/public_key.pem');
    expect(await cipherOf(await login(`${noKey}&useSSL=false&serverRSAPublicKeyFile=${keyFile}`))).toBe('');
  });

  test.each(['?useSSL=false', '?useSSL=true'])('a password may be empty or long (%s)', async (query) => {
    for (const password of ['', 'long-wörd'.repeat(12)]) {
      const { username } = await user([`SELECT ON ${db.name}.*`]);
      await db.sql(`ALTER USER ${username} IDENTIFIED BY '${password}'`);
      expect((await open({ username, password, query })).usable).toBe(true);
    }
  });

  test.each(['PASSWORD EXPIRE', 'ACCOUNT LOCK'])('an account under %s is told so', async (option) => {
    const login = await user([`SELECT ON ${db.name}.*`], option);
    await expect(open(login).then((session) => session.listDatabases())).rejects.toMatchObject(
      failure('AUTHENTICATION', 'expired|SET PASSWORD|locked'),
    );
  });

  test('the verifying modes check the authority, and the name', async () => {
    const root = `&sslrootcert=${db.server.certificate}`;
    expect(await cipherOf(await open(at('localhost', `?sslMode=VERIFY_IDENTITY${root}`)))).not.toBe('');
    expect(await cipherOf(await open(at('127.0.0.1', `?sslMode=VERIFY_CA${root}`)))).not.toBe('');
    await expect(open(at('127.0.0.1', `?sslMode=VERIFY_IDENTITY${root}`))).rejects.toMatchObject(
      failure('CONNECTION', 'TLS.*127.0.0.1 is not in'),
    );
    await expect(open(at('localhost', '?sslMode=VERIFY_CA'))).rejects.toMatchObject(
      failure('CONNECTION', 'TLS.*self.signed'),
    );
    await expect(open({ ...at('localhost', ''), iam: true })).rejects.toMatchObject(
      failure('CONNECTION', 'TLS.*self.signed'),
    );
  });

  test.each(['\r\n', '\r'])('a certificate may have a BOM, and %j for line ends', async (end) => {
    const text = `\ufeff${readFileSync(db.server.certificate, 'utf8').replaceAll('\n', end)}`;
    expect(await cipherOf(await open({ query: `?sslrootcert=${scratchFile('ca.pem', text)}` }))).not.toBe('');
  });

  test('TLS files that cannot be used are named', async () => {
    await expect(open({ query: '?sslrootcert=/absent.pem' })).rejects.toMatchObject(
      failure('USAGE', 'absent.pem'),
    );
    await expect(open({ query: `?sslrootcert=${scratchFile('a.jks', 'x')}` })).rejects.toMatchObject(
      failure('USAGE', 'PEM'),
    );
    const broken = scratchFile('b.pem', '-----BEGIN CERTIFICATE-----\nx');
    await expect(open({ query: `?useSSL=true&sslcert=${broken}&sslkey=${broken}` })).rejects.toMatchObject(
      failure('USAGE', 'certificate'),
    );
  });

  test('no local file is ever sent', async () => {
    const [session, name] = [await open(), await table('v TEXT')];
    const path = scratchFile('private.txt', 'private');
    await expect(session.query(`LOAD DATA LOCAL INFILE '${path}' INTO TABLE ${name}`)).rejects.toMatchObject(
      failure('UNSUPPORTED', 'local file'),
    );
    expect(await db.sql(`SELECT * FROM ${name}`)).toEqual([]);
  });

  test('closing fails a running statement', async () => {
    const session = await open();
    const running = session.query('SELECT SLEEP(2)');
    await session.close();
    await expect(running).rejects.toMatchObject(failure('CONNECTION', 'closed', true));
  });

  test('a server that says it is TiDB is refused', async () => {
    const { url } = await proxyTo(db, (chunk, link) => {
      if (link.toServer || link.received > chunk.length) return undefined;
      const rest = chunk.subarray(chunk.indexOf(0, 5));
      const greeting = Buffer.concat([chunk.subarray(0, 5), Buffer.from('8.0.11-TiDB-v8.5.3'), rest]);
      greeting.writeUIntLE(greeting.length - 4, 0, 3);
      return greeting;
    });
    await expect(open({ url })).rejects.toMatchObject(failure('UNSUPPORTED', 'The server is TiDB'));
  });

  test("ProxySQL's refusal to change servers is explained", async () => {
    const locked = "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 9006, MESSAGE_TEXT = 'locked to hostgroup 1'";
    await expect((await open()).query(locked)).rejects.toMatchObject(
      failure('UNSUPPORTED', 'ProxySQL.*query rule'),
    );
  });

  test('sessionVariables apply, unless they would change the rows', async () => {
    const session = await open({ query: "?sessionVariables=group_concat_max_len=77;@note='a;b'" });
    expect((await session.query('SELECT @@group_concat_max_len, @note')).rows).toEqual([['77', 'a;b']]);
    await expect(open({ query: "?sessionVariables=time_zone='+08:00'" })).rejects.toMatchObject(
      failure('UNSUPPORTED', 'time_zone'),
    );
  });
});

describe('a server with unusual settings', () => {
  let server;
  beforeAll(async () => {
    const directory = mkdtempSync(join(tmpdir(), 'sluice-server-'));
    server = await startMysql({ directory, settings: { 'ssl-ca': join(directory, 'server.crt') } });
    return () => server.stop().then(() => rmSync(directory, { recursive: true }));
  });
  const { db, open, table, user } = useMysql(() => server);

  test('takes a client certificate', async () => {
    const login = await user([`SELECT ON ${db.name}.*`], 'REQUIRE X509');
    const files = `&sslcert=${server.certificate}&sslkey=${join(dirname(server.certificate), 'server.key')}`;
    expect(await cipherOf(await open({ ...login, query: `?useSSL=true${files}` }))).not.toBe('');
    await expect(open({ ...login, query: '?useSSL=true' })).rejects.toMatchObject(failure('AUTHENTICATION'));
  });

  test('gives the same rows', async () => {
    const name = await table(
      'id INT PRIMARY KEY, c CHAR(9), t TIMESTAMP NULL',
      "1, 'é\\\\', FROM_UNIXTIME(1)",
      "2, '', NULL",
    );
    const login = await user([`SELECT ON ${db.name}.*`]);
    const [timeLimit, emptyIsNull] = isMariadb
      ? ['max_statement_time = 0.1', ',EMPTY_STRING_IS_NULL']
      : ['max_execution_time = 100', ''];
    await db.sql(`SET GLOBAL sql_mode = 'ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH${emptyIsNull}',
      GLOBAL sql_select_limit = 1, GLOBAL max_join_size = 1, GLOBAL ${timeLimit}, GLOBAL autocommit = 0, GLOBAL completion_type = 2,
      GLOBAL init_connect = 'SET NAMES gbk'; SET GLOBAL TRANSACTION ISOLATION LEVEL READ COMMITTED`);
    const session = await open(login);
    const where = `"c" IN (${session.quoteText('é\\')}, ${session.quoteText('')}) AND SLEEP(0.1) = 0`;
    const description = await session.describe({ table: name, where });
    await session.beginRead(description, { kind: 'own' });
    // The snapshot starts with the first read.
    await readRows(session, description);
    await db.sql(`DELETE FROM ${name}`);
    expect((await readRows(session, description)).rows).toEqual([
      [1, 'é\\', 1_000_000n],
      [2, '', null],
    ]);
    await session.endRead();
    expect((await readRows(session, description)).rows).toEqual([]);
  });

  test('is reached through its socket file', async () => {
    const query = `?useSSL=false&localSocket=${join(dirname(server.certificate), 'mysql.sock')}`;
    for (const login of [{ username: 'root', password: undefined }, await user([`SELECT ON ${db.name}.*`])]) {
      const session = await open({ query, ...login });
      expect((await session.query('SELECT USER()')).rows).toEqual([[`${login.username}@localhost`]]);
    }
  });
});
