import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../../scripts/servers.ts';
import { command, compileServer } from './cell-server.ts';
import { SMALL_JVM, startDaemon, writeSiteFile } from './daemon.ts';

const ACCESS_CONTROL = 'org.apache.hadoop.hbase.security.access.AccessController';

/** A running HBase, as plain JSON. */
export interface HBase {
  directory: string;
  site: Record<string, unknown>;
  /** The port at which its own client takes commands. */
  commands: number;
  /** The options of a JVM that has its jars. The class path comes last. */
  options: string[];
}

/** HBase on the local disk, with no gateway yet. */
export async function startHBase(jvm = [...SMALL_JVM, '-Xmx1g']) {
  const { directory, options, remove } = compileServer('hbase', 'HBaseServer');
  const onLoopback = (role: string) => ({
    [`hbase.${role}.port`]: 0,
    [`hbase.${role}.info.port`]: -1,
    [`hbase.${role}.ipc.address`]: '127.0.0.1',
  });
  const site = {
    'hbase.tmp.dir': directory,
    'hbase.rootdir': `file://${directory}/root`,
    'hbase.zookeeper.quorum': '127.0.0.1',
    'hbase.zookeeper.property.clientPort': await freePort(),
    'hbase.unsafe.stream.capability.enforce': false,
    'hbase.wal.provider': 'filesystem',
    'hbase.master.hostname': 'localhost',
    'hbase.unsafe.regionserver.hostname': 'localhost',
    ...onLoopback('master'),
    ...onLoopback('regionserver'),
    'hbase.master.wait.on.regionservers.maxtostart': 1,
    'hbase.regionserver.thrift.ipaddress': '127.0.0.1',
    'hbase.thrift.info.port': -1,
    'hbase.security.authorization': true,
    'hbase.superuser': 'hbase,etl',
    'hadoop.security.group.mapping': 'org.apache.hadoop.security.NullGroupsMapping',
    'hbase.coprocessor.master.classes': ACCESS_CONTROL,
    'hbase.coprocessor.region.classes': ACCESS_CONTROL,
    'hbase.client.retries.number': 8,
    // A gateway may ask its callers for Kerberos, though the cluster behind it does not.
    'hbase.ipc.client.fallback-to-simple-auth-allowed': true,
  };
  writeSiteFile(join(directory, 'hbase-site.xml'), site);
  const hbase: HBase = { directory, site, commands: await freePort(), options };
  const end = await startDaemon(
    ['java', ...jvm, ...options, 'HBaseServer', join(directory, 'zookeeper'), `${hbase.commands}`],
    { port: hbase.commands, log: join(directory, 'hbase.log') },
  );
  return { hbase, stop: () => end().then(remove) };
}

/** Starts `hbase thrift` or `hbase thrift2` inside HBase's JVM, and gives its port. */
export async function startGateway(hbase: HBase, api: 1 | 2, settings = {}) {
  const port = await freePort();
  const all = Object.entries({ 'hbase.regionserver.thrift.port': port, ...settings });
  await command(hbase, 'gateway', api, ...all.map((pair) => pair.join('=')));
  return port;
}

/** Starts `hbase thrift` in a JVM of its own. The result kills it. */
export function spawnGateway(hbase: HBase, port: number, settings = {}, jvm: string[] = []) {
  const conf = mkdtempSync(join(hbase.directory, 'gateway-'));
  for (const name of ['core-site.xml', 'hbase-site.xml'])
    writeSiteFile(join(conf, name), { ...hbase.site, 'hbase.regionserver.thrift.port': port, ...settings });
  const options = hbase.options.with(-1, `${conf}:${hbase.options.at(-1)}`);
  const main = ['org.apache.hadoop.hbase.thrift.ThriftServer', 'start'];
  return startDaemon(['java', ...SMALL_JVM, ...jvm, ...options, ...main], { port, log: join(conf, 'log') });
}
