import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { parseArguments } from '../../../cli/arguments.ts';
import { jobFromArguments } from '../../../cli/job-from-arguments.ts';
import { prepareHBaseSite } from '../../../cli/mapping/hbase-gateway.ts';
import { buildJob } from '../../../cli/mapping/job.ts';
import { locateHBase } from '../../../core/job/cells.ts';
import { parseJob } from '../../../core/job/parse.ts';
import { checkJob } from '../../../functions/deployment.ts';
import { writeSiteFile } from '../../hadoop/servers/daemon.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { URL, words } from './support.ts';

const TABLE = '--hbase-table n:t --column-family f';
const HBASE = `${TABLE} --hbase-gateway h`;
const ACCUMULO = '--accumulo-table t --accumulo-column-family f --accumulo-user u --accumulo-proxy p';
const toArguments = (line) => words(`import --connect ${URL} --table t ${line}`);
const importing = (line) => buildJob(parseArguments(toArguments(line))).job;

afterEach(() => vi.unstubAllEnvs());

test("HBase's flags make a job, and those for files only earn a warning", () => {
  const more =
    '--hbase-row-key a,b --hbase-create-table --hbase-null-incremental-mode Ignore --trust-row-key';
  const options = parseArguments(
    toArguments(`${HBASE} ${more} -D sqoop.hbase.add.row.key=TRUE --target-dir d --null-string x`),
  );
  expect(buildJob(options).job.to).toStrictEqual({
    hbase: {
      gateway: 'thrift://h',
      table: 'n:t',
      columnFamily: 'f',
      rowKey: ['a', 'b'],
      createTable: true,
      nullMode: 'ignore',
      addRowKey: true,
      trustRowKey: true,
    },
  });
  expect(options.warnings.map((text) => text.split(' ')[0]).sort()).toEqual([
    '--null-string',
    '--target-dir',
  ]);
});

test("Accumulo's flags make a job that holds no password", () => {
  vi.stubEnv('SLUICE_ACCUMULO_PROXY', 'other:1');
  const line = ACCUMULO.replace(
    ' --accumulo-proxy p',
    ' --accumulo-row-key k --accumulo-visibility a&b --accumulo-password hunter2',
  );
  expect(importing(line).to).toStrictEqual({
    accumulo: {
      proxy: 'thrift://other:1',
      user: 'u',
      table: 't',
      columnFamily: 'f',
      rowKey: ['k'],
      visibility: 'a&b',
    },
  });
  expect(() => jobFromArguments(toArguments(line))).toThrow('Set SLUICE_ACCUMULO_PASSWORD');
});

test("overrides keep a saved job's gateway, and its kind of target", () => {
  vi.stubEnv('SLUICE_HBASE_GATEWAY', 'other');
  const override = (line, saved = importing(HBASE)) =>
    buildJob(parseArguments(words(`import ${line}`)), saved).job.to;
  expect(override('--column-family g')).toEqual({
    hbase: { gateway: 'thrift://h', table: 'n:t', columnFamily: 'g' },
  });
  expect(() => override(HBASE, importing('--target-dir d'))).toThrow(
    "cannot change the kind of a job's target",
  );
});

test.each([
  ['--hbase-table t --hbase-gateway h', '--column-family'],
  ['--column-family f', '--column-family needs --hbase-table'],
  ['--hbase-bulkload', '--hbase-bulkload needs --hbase-table'],
  ['--trust-row-key', 'needs --hbase-table or --accumulo-table'],
  [TABLE, '--hbase-gateway HOST:PORT'],
  [`${HBASE} --accumulo-table t`, 'cannot be used together'],
  [`${HBASE} --accumulo-visibility a`, 'needs --accumulo-table'],
  [`${HBASE} --as-parquetfile`, 'cannot be used together'],
  [`${HBASE} --to kafka://k/t`, 'cannot be used together'],
  [`${HBASE} --hive-import`, 'cannot be used together'],
  [`${HBASE} --delete-missing`, 'cannot be used together'],
  [`${HBASE} --commit-policy successful`, 'takes no --commit-policy'],
  [`${HBASE} -D sqoop.hbase.add.row.key=yes`, 'true or false'],
  [`${HBASE} -D sqoop.hbase.insert.put.transformer.class=Own`, 'is refused'],
  ['--hbase-table a:b:c --column-family f --hbase-gateway h', 'NAMESPACE:TABLE'],
  ['--hbase-table t --column-family f:q --hbase-gateway h', 'colon'],
  [`${TABLE} --hbase-gateway ftp://h`, "not a gateway's URL"],
  [`${TABLE} --hbase-gateway thrift://h?protocol=json`, 'bad value for protocol'],
  [`${TABLE} --hbase-gateway https://h?framed=true`, 'takes no parameter "framed"'],
  [`${ACCUMULO} --accumulo-password x --accumulo-secret y`, 'cannot be used together'],
  [ACCUMULO.replace('proxy p', 'proxy http://p'), 'takes thrift://'],
])('%s is refused', (line, message) => {
  expect(() => importing(line)).toThrow(message);
});

test('a job cannot mix cells with files, hold an account in its gateway, or run on a stack', () => {
  const job = importing(HBASE);
  expect(() => parseJob({ ...job, to: { ...job.to, directory: 'd' } })).toThrow('takes no `to.directory`');
  expect(() => parseJob({ ...job, forks: [{ name: 'f', to: {} }] })).toThrow('takes no forks');
  expect(() => parseJob({ ...job, from: { connect: 'kafka://k', topics: ['t'] } })).toThrow(
    'takes no --topic',
  );
  const hbase = { ...job.to.hbase, gateway: 'https://u:hunter2@h' };
  expect(() => parseJob({ ...job, to: { hbase } })).toThrow(/^(?!.*hunter2).*cannot hold an account/);
  expect(() => checkJob({ links: [] }, job)).toThrow('A stack cannot write to hbase://h:9090/n:t/f');
});

test.each([
  ['thrift://Host', 'host:9090'],
  ['https://h:443/gateway', 'h:443'],
  ['http://[::1]?protocol=compact', '[::1]:9090'],
])('the gateway %s is at %s', (gateway, authority) => {
  expect(locateHBase({ gateway, table: 'default:t', columnFamily: 'f' })).toBe(`hbase://${authority}/t/f`);
});

describe('hbase-site.xml', () => {
  const own = (settings) =>
    Object.fromEntries(
      Object.entries(settings).map(([key, value]) => [`hbase.regionserver.thrift.${key}`, value]),
    );

  test.each([
    ['h', own({ port: 1, compact: true, framed: true }), 'thrift://h:1?protocol=compact&framed=true'],
    ['h:2', own({ port: 1, 'server.type': 'hsha' }), 'thrift://h:2?framed=true'],
    ['thrift://h', own({ compact: true }), 'thrift://h'],
    [
      '',
      { ...own({ ipaddress: '127.0.0.2', http: true }), 'hbase.thrift.ssl.enabled': true },
      'https://127.0.0.2:9090',
    ],
    [
      '',
      { 'hbase.thrift.server.name': 'h', 'hbase.thrift.security.qop': 'auth' },
      'thrift://h:9090?principal=hbase/_HOST',
    ],
    ['', own({ ipaddress: '0.0.0.0' }), undefined],
  ])('completes the gateway "%s" with %j', async (given, settings, url) => {
    const directory = scratchDirectory();
    writeSiteFile(join(directory, 'hbase-site.xml'), settings);
    await prepareHBaseSite(directory);
    vi.stubEnv('SLUICE_HBASE_GATEWAY', given);
    if (url) expect(importing(TABLE).to.hbase.gateway).toBe(url);
    else expect(() => importing(TABLE)).toThrow('whose host is not in hbase-site.xml');
  });
});
