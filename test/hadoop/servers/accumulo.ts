import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../../scripts/servers.ts';
import { compileServer } from './cell-server.ts';
import { SMALL_JVM, startDaemon, writeSiteFile } from './daemon.ts';

export const ROOT_PASSWORD = 'root-pa55word';

/** Accumulo on the local disk, and its proxy with the default protocol. */
export async function startAccumulo() {
  const { directory, options, remove } = compileServer('accumulo', 'AccumuloServer');
  const [commands, zooKeeper, proxy, master] = [
    await freePort(),
    await freePort(),
    await freePort(),
    await freePort(),
  ];
  writeSiteFile(join(directory, 'core-site.xml'), {
    // The default file system does not flush a log before it is closed.
    'fs.file.impl': 'org.apache.hadoop.fs.RawLocalFileSystem',
  });
  writeSiteFile(join(directory, 'accumulo-site.xml'), {
    'instance.zookeeper.host': `127.0.0.1:${zooKeeper}`,
    'instance.volumes': `file://${directory}/root`,
    'instance.secret': 'instance-pa55word',
    'general.classpaths': directory,
    'general.dynamic.classpaths': directory,
    'master.port.client': master,
    'master.replication.coordinator.port': 0,
    'tserver.port.client': 0,
    'replication.receipt.service.port': 0,
    'tserver.memory.maps.native.enabled': false,
    'tserver.memory.maps.max': '128M',
    'tserver.cache.data.size': '8M',
    'tserver.cache.index.size': '8M',
    'tserver.sort.buffer.size': '16M',
    'tserver.walog.max.size': '128M',
  });
  writeFileSync(
    join(directory, 'proxy.properties'),
    `instance=sluice
zookeepers=127.0.0.1:${zooKeeper}
thriftServerHostname=127.0.0.1
port=${proxy}
tokenClass=org.apache.accumulo.core.client.security.tokens.PasswordToken
`,
  );
  const start = (name, port, main) =>
    startDaemon(['java', ...SMALL_JVM, '-Xmx768m', ...options, ...main], {
      port,
      log: join(directory, `${name}.log`),
      env: { ACCUMULO_HOME: directory, ACCUMULO_CONF_DIR: directory, HADOOP_CONF_DIR: directory },
    });
  const main = ['AccumuloServer', directory, `${commands}`, `${zooKeeper}`, 'sluice', ROOT_PASSWORD];
  const stopServer = await start('server', proxy, main);
  // A master cannot share a JVM with a tablet server.
  const stopMaster = await start('master', master, [
    'org.apache.accumulo.master.Master',
    '--address',
    '127.0.0.1',
  ]).catch(async (error) => {
    await stopServer();
    throw error;
  });
  return {
    accumulo: { directory, commands, proxy },
    stop: () => Promise.all([stopServer(), stopMaster()]).then(remove),
  };
}
