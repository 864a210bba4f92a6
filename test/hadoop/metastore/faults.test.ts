// Logins, lost connections and locks.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { execFileSync } from 'node:child_process';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as api from '../../../core/catalog/metastore/api.ts';
import { ThriftClient } from '../../../core/thrift/client.ts';
import { createGssapi } from '../../../core/thrift/gssapi.ts';
import { freePort } from '../../../scripts/servers.ts';
import { sluice, sluiceReport, startSluice } from '../../support/command.ts';
import { uniqueName, useDatabase } from '../../support/databases.ts';
import { proxyTo } from '../../support/proxy.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { USER } from '../servers/cluster.ts';
import { PRINCIPAL } from './servers.ts';
import { importsInto, useMetastores } from './support.ts';

const db = useDatabase('postgres');
const { '2.3': secure, '4.0': metastore } = useMetastores(['2.3', '4.0']);
const { database, run, refusal } = metastore;

async function createSource(shops = "'x'") {
  const name = uniqueName('orders');
  await db.sql(
    `CREATE TABLE ${name} (id serial PRIMARY KEY, shop text); INSERT INTO ${name} (shop) SELECT unnest(ARRAY[${shops}])`,
  );
  return name;
}

const into = importsInto(db, metastore);

/** The address of a proxy in front of a metastore. */
async function proxy({ port }, watch) {
  const { url } = await proxyTo({ server: { port }, url: 'thrift://localhost:0/', flags: ['', ''] }, watch);
  return url.replace(/\/\?.*/, '');
}

describe('Kerberos', () => {
  test.each(['auth', 'auth-int', 'auth-conf'])(
    'carries long messages both ways under %s',
    async (protection) => {
      let seen = '';
      const address = await proxy(secure, (chunk) => void (seen += chunk.toString('latin1')));
      const sasl = await createGssapi({ principal: PRINCIPAL }, [protection]);
      const client = await ThriftClient.connect({
        host: '127.0.0.1',
        port: Number(new URL(address).port),
        timeoutMs: 60_000,
        sasl,
      });
      onTestFinished(() => client.close());
      const name = 'in_the_clear_'.repeat(20_000);
      await expect(client.call(api.GET_DATABASE, { name })).rejects.toThrow(name);
      expect(await client.call(api.GET_DATABASE, { name: 'default' })).toMatchObject({
        location: secure.warehouse,
      });
      expect(seen.includes('in_the_clear')).toBe(protection !== 'auth-conf');
    },
  );

  test('makes the holder of the ticket the owner', async () => {
    const name = await createSource();
    await secure.run(...importsInto(db, secure)(name));
    expect((await secure.table(name)).Owner).toBe(USER);
  });

  test('says what is missing from a login', async () => {
    const args = into(await createSource());
    const env = { KRB5CCNAME: `FILE:${scratchDirectory()}/none` };
    expect((await sluice([...args, ...secure.flags], { env })).stderr).toMatch(
      /Kerberos failed for "hive\/localhost@.*kinit/,
    );
    expect((await sluice([...args, '--catalog', secure.settings.address])).stderr).toContain(
      '--catalog-principal',
    );
  });
});

test('reaches a metastore over TLS, if it trusts the certificate', async () => {
  const [key, cert] = ['key', 'crt'].map((name) => join(scratchDirectory(), name));
  const request =
    'req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'pipe' });
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (socket) => {
    const upstream = connect(metastore.port, '127.0.0.1').on('error', () => {});
    socket
      .on('error', () => {})
      .pipe(upstream)
      .pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const name = await createSource();
  const args = [...into(name), '--catalog', `thrift://localhost:${server.address().port}`, '--catalog-tls'];
  expect((await sluice(args)).stderr).toMatch(/self-signed certificate.*NODE_EXTRA_CA_CERTS/);
  await sluiceReport(args, { env: { NODE_EXTRA_CA_CERTS: cert, HADOOP_USER_NAME: 'ann' } });
  expect((await metastore.table(name)).Owner).toBe('ann');
});

test.each([
  ['create_table', []],
  ['add_partitions_req', ['--partition-by', 'shop']],
  ['create_table', ['--as-iceberg']],
])('goes on to the next server when the answer to %s is lost (%s)', async (call, flags) => {
  let cuts = 0;
  const failing = await proxy(metastore, (chunk, { toServer }) =>
    !toServer && chunk.includes(call) && ++cuts ? 'cut' : undefined,
  );
  const name = await createSource();
  const servers = [`thrift://127.0.0.1:${await freePort()}`, failing, `localhost:${metastore.port}`];
  await sluiceReport([...into(name), ...flags, '--catalog', servers.join()]);
  expect(cuts).toBe(1);
  await run(...into(name, 'verify'), ...flags);
});

test('finishes with the next run a commit that was killed before the metastore had it', async () => {
  const name = await createSource("'x', 'y'");
  const args = [...into(name), '--partition-by', 'shop', '--incremental', 'append', '--check-column', 'id'];
  const address = await proxy(metastore, (chunk) =>
    chunk.includes('add_partitions_req') && first.child.kill('SIGKILL') ? 'cut' : undefined,
  );
  const first = startSluice([...args, '--catalog', address]);
  expect((await first.done).signal).toBe('SIGKILL');
  expect(await metastore.partitions(name)).toEqual([]);
  expect(await sluiceReport([...args, '--catalog', address])).toMatchObject({ rows: 0 });
  expect(await metastore.partitions(name)).toHaveLength(2);
});

describe('an Iceberg commit', () => {
  const listLocks = async (name) =>
    (await metastore.call(api.SHOW_LOCKS, { request: { database, name } })).locks;

  async function createTable() {
    const name = await createSource();
    await run(...into(name), '--as-iceberg', '--where', 'false');
    return [name, [...into(name), '--as-iceberg']];
  }

  test.each(['alter_table', '\x04lock'])('is made once when the answer to %j is lost', async (call) => {
    const [name, args] = await createTable();
    let cuts = 0;
    const address = await proxy(metastore, (chunk, { toServer }) =>
      !toServer && chunk.includes(call) && cuts++ === 0 ? 'cut' : undefined,
    );
    await sluiceReport([...args, '--catalog', address]);
    expect(cuts).toBeGreaterThan(0);
    expect((await metastore.table(name)).Parameters.numRows).toBe('1');
    expect(await listLocks(name)).toEqual([]);
  });

  test("waits for another's lock, and clears that of a run that was killed", async () => {
    const [name, args] = await createTable();
    const components = [{ type: 3, level: 2, database, name, operation: 6 }];
    const { id } = await metastore.call(api.LOCK, {
      request: { components, user: 'spark', host: 'h', agent: 'Iceberg-1' },
    });
    const waitFor = (check) =>
      vi.waitFor(async () => check(await listLocks(name)), { timeout: 120_000, interval: 100 });
    const killed = startSluice([...args, ...metastore.flags]);
    await waitFor((locks) => expect(locks).toHaveLength(2));
    killed.child.kill('SIGKILL');
    await killed.done;
    const next = run(...args);
    await waitFor((locks) => expect(locks.map((lock) => lock.id)).toEqual([id, id + 2n]));
    expect((await metastore.table(name)).Parameters.numRows ?? '0').toBe('0');
    await metastore.call(api.UNLOCK, { request: { id } });
    await next;
    expect((await metastore.table(name)).Parameters.numRows).toBe('1');
  });
});

describe('a metastore on Latin-1', () => {
  test.each([[[]], [['--as-iceberg']]])('takes a table whose comments it cannot hold (%s)', async (flags) => {
    const name = await createSource();
    await db.sql(
      `COMMENT ON TABLE ${name} IS '注文'; COMMENT ON COLUMN ${name}.shop IS '店'; COMMENT ON COLUMN ${name}.id IS 'numéro'`,
    );
    for (const _ of ['create', 'alter']) await run(...into(name), ...flags);
    expect((await metastore.table(name)).StorageDescriptor.Columns.map(({ Comment }) => Comment)).toEqual([
      'numéro',
      '?',
    ]);
  });

  test('fails the run whose partitions it cannot tell apart', async () => {
    const name = await createSource("'a', 'a ', '東'");
    const partitioned = (id) => [...into(name), '--partition-by', 'shop', '--where', `id = ${id}`];
    await run(...partitioned(1));
    expect(await refusal(...partitioned(3))).toMatch(/^(?!.*catalog pending).*Latin-1/s);
    expect(await refusal(...partitioned(2))).toMatch(/catalog pending.*trailing spaces/);
  });

  test('fails the run whose column it renames', async () => {
    const name = await createSource();
    await db.sql(`ALTER TABLE ${name} RENAME shop TO 店`);
    expect(await refusal(...into(name))).toContain('did not keep the name of the column "店"');
  });

  test('refuses a value that is too long for it before anything is committed', async () => {
    const name = await createSource(`'${'/'.repeat(70)}', '${'a'.repeat(200)}'`);
    await db.sql(
      `ALTER TABLE ${name} ADD a text, ADD b text, ADD c text; UPDATE ${name} SET a = shop, b = shop, c = shop`,
    );
    const partitions = ['shop', 'a', 'b', 'c'].flatMap((column) => ['--partition-by', column]);
    expect(await refusal(...into(name), ...partitions)).toContain('767 in all');
    expect(await metastore.table(name)).toBeUndefined();
  });
});
