import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { SluiceClient } from '../../../client/index.ts';
import { ADMIN, freePort } from '../../../scripts/servers.ts';
import { sluice, sluiceReport, startSluice } from '../../support/command.ts';
import { uniqueName, useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { command, scanCells, scanRows } from '../servers/cell-server.ts';
import { getCluster } from '../servers/cluster.ts';
import { writeSiteFile } from '../servers/daemon.ts';
import { spawnGateway, startGateway, startHBase } from '../servers/hbase.ts';
import { STORE_PASSWORD } from '../servers/hdfs-settings.ts';
import { addPrincipals, REALM } from '../servers/kdc.ts';
import { describeContract } from './contract.ts';
import { failure, MANY, MANY_SQL, manyRows, proxyGateway, useServer } from './support.ts';

const COMPACT = { 'hbase.regionserver.thrift.compact': true, 'hbase.regionserver.thrift.framed': true };

const hbase = useServer('SLUICE_TEST_HBASE', () =>
  startHBase().then(({ hbase: server, stop }) => ({ server, stop })),
);
const [postgres, mysql] = [useDatabase('postgres'), useDatabase('mysql')];
const ports = { first: 0, second: 0, compact: 0 };
const local = (port, query = '') => `thrift://127.0.0.1:${port}${query}`;

beforeAll(async () => {
  ports.first = await startGateway(hbase(), 1);
  ports.second = await startGateway(hbase(), 2);
  ports.compact = await startGateway(hbase(), 1, COMPACT);
  await postgres.sql(MANY_SQL);
});

/** The flags of an import to the family `f` of a new table. */
function newTable(gateway = local(ports.first), table = uniqueName('t')) {
  const to = ['--hbase-table', table, '--column-family', 'f', '--hbase-create-table'];
  return {
    table,
    importing: (source, ...more) => [
      'import',
      ...postgres.flags,
      '--table',
      source,
      ...to,
      '--hbase-gateway',
      gateway,
      ...more,
    ],
    to,
    rows: () => scanRows(hbase(), table),
  };
}

for (const api of ['first', 'second']) {
  describeContract(`HBase, by its ${api} Thrift API`, {
    server: hbase,
    to: (table) => ({ hbase: { gateway: local(ports[api]), table, columnFamily: 'f', createTable: true } }),
  });
}

describe('the cells', () => {
  test("are Sqoop's text, under Sqoop's names, and a bulk load gives the same", async () => {
    await mysql.sql(`
      CREATE TABLE kinds (id BIGINT PRIMARY KEY, \`first name\` VARCHAR(20), class DECIMAL(10,2), \`2nd-best\` DOUBLE,
        _day DATE, at DATETIME(6), span TIME, raw VARBINARY(4), flag BIT(1), größe TEXT) CHARSET utf8mb4;
      INSERT INTO kinds VALUES
        (-9007199254740993, 'Zoë,\\n😀', 12.50, 1e10, '2024-02-29', '2024-03-09 07:05:00', '23:59:01', 0x00ff10, 1, ''),
        (2, 'null', NULL, 0.5, NULL, '1999-12-31 23:59:59.000120', NULL, NULL, 0, NULL)`);
    for (const more of [[], ['--hbase-bulkload']]) {
      const { table, to, rows } = newTable();
      const env = { SLUICE_HBASE_GATEWAY: `127.0.0.1:${ports.first}` };
      const report = await sluiceReport(['import', ...mysql.flags, '--table', 'kinds', ...to, ...more], {
        env,
      });
      expect(report).toMatchObject({
        rows: 2,
        delivery: 'at-least-once',
        location: `hbase://127.0.0.1:${ports.first}/${table}/f`,
      });
      // prettier-ignore
      expect(await rows()).toEqual({
        '-9007199254740993': {
          'f:firstname': 'Zoë,\n😀', 'f:_class': '12.50', 'f:_2nd_best': '1.0E10', 'f:__day': '2024-02-29',
          'f:at': '2024-03-09 07:05:00.0', 'f:span': '23:59:01', 'f:raw': '00 ff 10', 'f:flag': 'true', 'f:größe': '',
        },
        2: { 'f:firstname': 'null', 'f:_2nd_best': '0.5', 'f:at': '1999-12-31 23:59:59.00012', 'f:flag': 'false' },
      });
      expect(await command(hbase(), 'describe', table)).toMatch(
        /(?=.*\bVERSIONS => '1')(?=.*BLOOMFILTER => 'ROW')(?=.*BLOCKCACHE => 'true')/,
      );
    }
  });

  test('of a composite key go to a namespace, and a second import adds a family with the key in it', async () => {
    await postgres.sql(`CREATE TABLE lines (shop text, n int, note text, PRIMARY KEY (shop, n));
      INSERT INTO lines VALUES ('a_b', 1, 'x'), ('a', 2, NULL)`);
    const namespace = uniqueName('n');
    const { table, importing, rows } = newTable(local(ports.second), `${namespace}:lines`);
    expect(await failure(importing('lines'))).toContain('create_namespace');
    await command(hbase(), 'namespace', namespace);
    await sluiceReport(importing('lines'));
    const other = (port) => [
      'import',
      '-D',
      'sqoop.hbase.add.row.key=true',
      ...postgres.flags,
      '--table',
      'lines',
      '--hbase-table',
      table,
      '--column-family',
      'g',
      '--hbase-create-table',
      '--hbase-row-key',
      'N,shop',
      '--hbase-gateway',
      local(port),
    ];
    expect(await failure(other(ports.first))).toContain(`alter '${table}', "g"`);
    await sluiceReport(other(ports.second));
    expect(await rows()).toEqual({
      a_b_1: { 'f:note': 'x' },
      // Sqoop writes nothing for this row.
      a_2: { 'f:shop': 'a', 'f:n': '2' },
      '1_a_b': { 'g:shop': 'a_b', 'g:n': '1', 'g:note': 'x' },
      '2_a': { 'g:shop': 'a', 'g:n': '2' },
    });
  });

  test('come from the client too, through converters and checks', async () => {
    await postgres.sql(`CREATE TABLE people (id int PRIMARY KEY, name text, card text);
      INSERT INTO people VALUES (1, 'Ann', '4111'), (2, NULL, '4222')`);
    const { table, rows } = newTable();
    const job = {
      tool: 'import',
      from: { connect: postgres.url, username: ADMIN.user, table: 'people' },
      to: { hbase: { gateway: local(ports.first), table, columnFamily: 'f', createTable: true } },
      converters: [{ type: 'redact', columns: ['card'], with: '***' }],
      checks: [{ type: 'not-null', column: 'name', onFail: 'quarantine' }],
    };
    const report = await new SluiceClient({ home: scratchDirectory() }).run(job, {
      password: ADMIN.password,
    });
    expect(report).toMatchObject({ rows: 1, quarantined: 1 });
    expect(await rows()).toEqual({ 1: { 'f:name': 'Ann', 'f:card': '***' } });
  });
});

test('a row key that would lose a row fails the run', async () => {
  await postgres.sql(`CREATE TABLE pairs (a text, b text, c text, d text, e text, PRIMARY KEY (a, b));
    INSERT INTO pairs VALUES ('x_y', 'z', NULL, '', 'same'), ('x', 'y_z', 'c', repeat('d', 40000), 'same')`);
  const { importing } = newTable();
  const [collision, split, missing, empty, long, few, trusted] = await Promise.all([
    failure(importing('pairs')),
    failure(importing('pairs', '--split-by', 'e')),
    failure(importing('pairs', '--hbase-row-key', 'a,c')),
    failure(importing('pairs', '--hbase-row-key', 'd', '--where', "d = ''")),
    failure(importing('pairs', '--hbase-row-key', 'd', '--where', "d > ''")),
    failure(importing('pairs', '--hbase-row-key', 'a', '--min-rows', '3')),
    sluiceReport(importing('pairs', '--trust-row-key')),
  ]);
  expect(collision).toContain('More than one row has the row key "x_y_z"');
  expect(split).toContain('More than one row has the row key "same"');
  expect(missing).toContain('Column "c" is NULL in a row');
  expect(empty).toContain('Column "d" is empty in a row');
  expect(long).toContain('a row key of 40000 bytes');
  expect(few).toContain('Its rows have been sent');
  expect(trusted.rows).toBe(2);
});

test('a saved job brings changes, clears the cell of a NULL, and starts over once the table is dropped', async () => {
  await postgres.sql(`CREATE TABLE orders (id int PRIMARY KEY, note text, at timestamp);
    INSERT INTO orders VALUES (1, 'a', '2020-01-01'), (2, 'b', '2020-01-01'), (3, 'c', '2020-01-01')`);
  const { table, importing, rows } = newTable();
  const incremental = ['--incremental', 'lastmodified', '--check-column', 'at', '--columns', 'id,note'];
  expect(
    (await sluice(['job', '--create', table, '--', ...importing('orders', ...incremental)])).status,
  ).toBe(0);
  const run = async (...more) =>
    (await sluiceReport(['job', '--exec', table, '--', '--password', ADMIN.password, ...more])).rows;
  expect(await run()).toBe(3);
  await postgres.sql(
    "UPDATE orders SET note = NULL, at = now() WHERE id = 1; INSERT INTO orders VALUES (4, 'd', now())",
  );
  expect(await run()).toBe(2);
  const current = { 1: { 'f:id': '1' }, 2: { 'f:note': 'b' }, 3: { 'f:note': 'c' }, 4: { 'f:note': 'd' } };
  expect(await rows()).toEqual(current);

  await postgres.sql('UPDATE orders SET note = NULL, at = now() WHERE id = 2');
  expect(await run('--hbase-null-incremental-mode', 'ignore')).toBe(1);
  expect((await rows())[2]).toEqual({ 'f:note': 'b', 'f:id': '2' });
  expect(await run('--reload')).toBe(4);
  expect(await rows()).toEqual({ ...current, 2: { 'f:id': '2' } });

  await command(hbase(), 'drop', table);
  // This run creates the table again, and fails.
  await failure(['job', '--exec', table, '--', '--password', ADMIN.password, '--hbase-row-key', 'note']);
  expect(await run()).toBe(4);
  expect(await run()).toBe(0);
  expect(await rows()).toMatchObject({ ...current, 2: { 'f:id': '2' } });
});

describe('an incremental import', () => {
  const incremental = ['--incremental', 'append', '--check-column', 'id'];

  test('with another row key or other converters is refused until it reloads', async () => {
    await postgres.sql(`CREATE TABLE cards (id int PRIMARY KEY, owner int, card text);
      INSERT INTO cards VALUES (1, 7, '4111'), (2, 7, '4222')`);
    const { importing, rows } = newTable();
    const run = (...more) => importing('cards', ...incremental, ...more);
    const hashing = (key) => {
      const directory = scratchDirectory();
      const converters = [{ type: 'hash', columns: ['card'], secret: 'file:key' }];
      writeFileSync(join(directory, 'key'), key.repeat(32));
      writeFileSync(join(directory, 'stages.json'), JSON.stringify({ converters }));
      return ['--stages', join(directory, 'stages.json')];
    };
    await sluiceReport(run());
    await postgres.sql("INSERT INTO cards VALUES (3, 8, '4333')");
    expect(await failure(run('--hbase-row-key', 'card'))).toContain('with the row key "id"');
    expect(await failure(run().toSpliced(1, 0, '-Dsqoop.hbase.add.row.key=true'))).toContain('without cells');
    expect(await failure(run(...hashing('a')))).toContain('other converters');
    expect(Object.keys(await rows())).toEqual(['1', '2']);
    expect(await sluiceReport(run(...hashing('a'), '--reload'))).toMatchObject({ rows: 3 });
    expect((await rows())[1]['f:card']).toMatch(/^[\da-f]{64}$/);
    expect(await sluiceReport(run(...hashing('a'), '--hbase-row-key', 'ID'))).toMatchObject({ rows: 0 });
    expect(await failure(run(...hashing('b')))).toContain('another key for a hash');
    expect(await failure(importing('cards', ...hashing('a'), '--split-by', 'owner'))).toContain(
      'More than one row has the row key "7"',
    );
  });

  test('starts over once any run has found its table or family missing, whoever creates it', async () => {
    await postgres.sql("CREATE TABLE few (id int PRIMARY KEY, v text); INSERT INTO few VALUES (1, 'a')");
    const { table, importing, rows } = newTable();
    const run = importing('few', ...incremental).filter((word) => word !== '--hbase-create-table');
    const other = run.map((word) => (word === 'f' ? 'g' : word));
    await command(hbase(), 'create', table, 'f');
    await sluiceReport(run);
    for (const [witness, family] of [[run], [other], [run, 'g']]) {
      await command(hbase(), 'drop', table);
      if (family) await command(hbase(), 'create', table, family);
      expect(await failure(witness)).toContain(family ? 'has no column family' : 'has no table');
      if (family) await command(hbase(), 'drop', table);
      await command(hbase(), 'create', table, 'f');
      await sluiceReport(run);
      expect(await rows()).toEqual({ 1: { 'f:v': 'a' } });
    }
    expect(await failure(other)).toContain('has no column family');
    expect(await sluiceReport(run)).toMatchObject({ rows: 0 });
  });
});

test('a table that cannot take the cells is refused, and a dry run creates nothing', async () => {
  await postgres.sql(`CREATE TABLE one (id int PRIMARY KEY, v text); INSERT INTO one VALUES (1, 'new');
    CREATE TABLE large AS SELECT 1 AS id, repeat('x', 11 << 20) AS v`);
  const { table, importing, rows } = newTable();
  const plain = importing('one').filter((word) => word !== '--hbase-create-table');
  expect(await failure(plain)).toContain(
    `HBase has no table "${table}". Create it, or add --hbase-create-table.`,
  );
  expect((await sluice(importing('one', '--dry-run'))).stdout).toContain('Row key: "id"');
  expect(await command(hbase(), 'describe', table)).toBe('');

  await command(hbase(), 'create', table, 'f');
  const large = (gateway) => newTable(gateway, table).importing('large', '--hbase-row-key', 'id');
  expect(await failure(large(local(ports.first)))).toContain('hbase.client.keyvalue.maxsize');
  expect(await failure(large(local(ports.second)))).toContain('hbase.client.keyvalue.maxsize');
  expect(await failure(large(local(ports.compact, '?protocol=compact&framed=true')))).toContain(
    'max_frame_size_in_mb',
  );
  await command(hbase(), 'put', table, 1, 'f', 'v', 'future', Date.now() + 3_600_000);
  for (const api of ['first', 'second'])
    expect(await failure(newTable(local(ports[api]), table).importing('one'))).toContain(
      "Check this machine's clock",
    );
  expect(await rows()).toEqual({ 1: { 'f:v': 'future' } });
  await command(hbase(), 'disable', table);
  expect(await failure(plain)).toContain('is disabled');
});

describe('the gateway', () => {
  /** Imports through a gateway that only hbase-site.xml names. */
  async function importBySiteFile(settings) {
    const conf = scratchDirectory();
    writeSiteFile(join(conf, 'hbase-site.xml'), { 'hbase.thrift.server.name': 'localhost', ...settings });
    const { to, rows } = newTable();
    await sluiceReport(['import', ...postgres.flags, '--table', 'many', ...to], {
      env: { HBASE_CONF_DIR: conf },
    });
    expect(await rows()).toEqual(manyRows());
  }

  async function startSecure(more) {
    const { kdc } = getCluster();
    const keytab = addPrincipals(kdc, 'hbase/localhost', 'HTTP/localhost');
    const port = await freePort();
    const settings = {
      'hbase.regionserver.thrift.port': port,
      'hadoop.security.authentication': 'kerberos',
      'hbase.security.authentication': 'kerberos',
      'hbase.thrift.kerberos.principal': `hbase/localhost@${REALM}`,
      'hbase.master.kerberos.principal': `hbase/localhost@${REALM}`,
      'hbase.regionserver.kerberos.principal': `hbase/localhost@${REALM}`,
      'hbase.thrift.keytab.file': keytab,
      'hbase.thrift.spnego.principal': `HTTP/localhost@${REALM}`,
      'hbase.thrift.spnego.keytab.file': keytab,
      ...more,
    };
    onTestFinished(await spawnGateway(hbase(), port, settings, [`-Djava.security.krb5.conf=${kdc.config}`]));
    return settings;
  }

  test('may speak the compact protocol in frames', () =>
    importBySiteFile({ ...COMPACT, 'hbase.regionserver.thrift.port': ports.compact }));

  test('may ask for Kerberos, and encrypt', async () => {
    await importBySiteFile(await startSecure({ 'hbase.thrift.security.qop': 'privacy' }));
  });

  test('may speak HTTP, with TLS and SPNEGO', async () => {
    const settings = await startSecure({
      'hbase.regionserver.thrift.http': true,
      'hbase.thrift.ssl.enabled': true,
      'hbase.thrift.ssl.keystore.store': join(getCluster().hdfs.conf, '../server.p12'),
      'hbase.thrift.ssl.keystore.type': 'pkcs12',
      'hbase.thrift.ssl.keystore.password': STORE_PASSWORD,
    });
    await importBySiteFile(settings);
    const args = newTable(`https://localhost:${settings['hbase.regionserver.thrift.port']}`).importing(
      'many',
    );
    expect(await failure(args, { env: { NODE_EXTRA_CA_CERTS: '' } })).toContain('NODE_EXTRA_CA_CERTS');
    expect(await failure(args, { env: { KRB5CCNAME: join(scratchDirectory(), 'none') } })).toContain('kinit');
  });
});

describe('every row arrives', () => {
  const incremental = ['--incremental', 'append', '--check-column', 'id'];

  test('though connections are cut, before and after the gateway has the rows', async () => {
    const cuts = { requests: 0, answers: 0 };
    const port = await proxyGateway(ports.second, (chunk, { toServer }) => {
      if (toServer && chunk.length > 30_000 && cuts.requests < 2) return (cuts.requests++, 'cut');
      if (!toServer && chunk.includes('putMultiple') && cuts.answers < 2) return (cuts.answers++, 'cut');
    });
    const { table, importing, rows } = newTable(local(port));
    expect(await sluiceReport(importing('many', '-m', '2'))).toMatchObject({ rows: MANY });
    expect([cuts, await rows()]).toEqual([{ requests: 2, answers: 2 }, manyRows()]);
    expect(new Set((await scanCells(hbase(), table)).map(({ timestamp }) => timestamp)).size).toBe(1);
  });

  test('though the gateway is killed and started again, and its account may only write', async () => {
    const own = await freePort();
    const start = () => spawnGateway(hbase(), own, {}, ['-DHADOOP_USER_NAME=writer']);
    let [kill, restart] = [await start(), undefined];
    onTestFinished(() => kill());
    const port = await proxyGateway(own, (chunk, { toServer }) => {
      if (!toServer && chunk.includes('mutateRowsTs'))
        restart ??= kill().then(async () => (kill = await start()));
    });
    const { table, importing, rows } = newTable(local(port));
    expect(await failure(importing('many'))).toMatch(/Could not create .*Grant the account/);
    await command(hbase(), 'create', table, 'f');
    await command(hbase(), 'allow-writes', table, 'writer');
    const report = await sluiceReport(importing('many', ...incremental));
    expect(report).toMatchObject({ rows: MANY, lastValue: `${MANY}` });
    expect([await restart, await rows()]).toEqual([kill, manyRows()]);
  });

  test('with the next run, if one is killed', async () => {
    let victim;
    const port = await proxyGateway(ports.first, (chunk, { toServer }) => {
      if (!toServer && chunk.includes('mutateRowsTs') && victim?.child.kill('SIGKILL')) return 'cut';
    });
    const { importing, rows } = newTable(local(port));
    victim = startSluice(importing('many', '-m', '1', ...incremental));
    expect((await victim.done).signal).toBe('SIGKILL');
    victim = undefined;
    const { length } = Object.keys(await rows());
    expect(length > 0 && length < MANY).toBe(true);
    expect(await sluiceReport(importing('many', ...incremental))).toMatchObject({ rows: MANY });
    expect(await rows()).toEqual(manyRows());
    expect(await sluiceReport(importing('many', ...incremental))).toMatchObject({ rows: 0 });
  });
});
