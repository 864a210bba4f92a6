import { join } from 'node:path';
import { freePort } from '../../../scripts/servers.ts';
import { command, compileServer } from './cell-server.ts';
import { SMALL_JVM, startDaemon, writeSiteFile } from './daemon.ts';

/** A running HBase, as plain JSON. */
export interface HBase {
  directory: string;
  /** The port at which its own client takes commands. */
  commands: number;
  /** The options of a JVM that has its jars and its site file. */
  options: string[];
}

/** HBase on the local disk, with no gateway yet. */
export async function startHBase(jvm = [...SMALL_JVM, '-Xmx1g']) {
  const { directory, options, remove } = compileServer('hbase', 'HBaseServer');
  const onLoopback = (role) => ({
    [`hbase.${role}.port`]: 0,
    [`hbase.${role}.info.port`]: -1,
    [`hbase.${role}.ipc.address`]: '127.0.0.1',
  });
  writeSiteFile(join(directory, 'hbase-site.xml'), {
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
    'hbase.client.retries.number': 8,
    // A gateway may ask its callers for Kerberos, though the cluster behind it does not.
    'hbase.ipc.client.fallback-to-simple-auth-allowed': true,
  });
  const hbase: HBase = { directory, commands: await freePort(), options };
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
  const all = Object.entries({ 'hbase.regionserver.thrift.port': port, ...settings });
  const main = ['org.apache.hadoop.hbase.thrift.ThriftServer', ...all.map((pair) => `-D${pair.join('=')}`)];
  return startDaemon(['java', ...SMALL_JVM, ...jvm, ...hbase.options, ...main, 'start'], {
    port,
    log: join(hbase.directory, `gateway-${port}.log`),
  });
}
