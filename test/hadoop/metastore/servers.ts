// Real metastores on loopback, each of another release and set up in another way.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { ADMIN, freePort } from '../../../scripts/servers.ts';
import { installPython, installSystemPackages } from '../../interop/engines/install.ts';
import { mavenJars, needPackage } from '../../support/install.ts';
import { getCluster } from '../servers/cluster.ts';
import { SMALL_JVM, startDaemon, writeSiteFile } from '../servers/daemon.ts';
import { addPrincipals, REALM } from '../servers/kdc.ts';

export const PRINCIPAL = `hive/localhost@${REALM}`;
/** The one bucket that release 4.0 takes for a table's place. */
export const BUCKET = 'metastore-lake';

const here = (name: string) => join(import.meta.dirname, name);
const onDerby = (name: string) => ({
  'javax.jdo.option.ConnectionURL': `jdbc:derby:memory:${name};create=true`,
  'datanucleus.schema.autoCreateAll': true,
  'hive.metastore.schema.verification': false,
});

const RELEASES = {
  /** With Kerberos, and its warehouse on HDFS. */
  async '2.3'({ port }) {
    const { kdc, hdfs } = getCluster();
    const locate = 'import importlib.util as u; print(u.find_spec("pyspark").submodule_search_locations[0])';
    const spark = execFileSync(installPython(), ['-c', locate], { encoding: 'utf8' }).trim();
    return {
      classPath: `${hdfs.conf}:${spark}/jars/*`,
      args: [
        '--add-opens=java.base/java.net=ALL-UNNAMED',
        `-Djava.security.krb5.conf=${kdc.config}`,
        here('Hive2.java'),
        port,
      ],
      site: {
        ...onDerby('hive2'),
        'datanucleus.connectionPoolingType': 'HikariCP',
        'hive.metastore.warehouse.dir': `${hdfs.url}/user/hive/warehouse`,
        'hive.metastore.kerberos.principal': PRINCIPAL,
        'hive.metastore.kerberos.keytab.file': addPrincipals(kdc, 'hive/localhost'),
        'hadoop.rpc.protection': 'privacy,integrity,authentication',
      },
      settings: { principal: `hive/_HOST@${REALM}` },
    };
  },

  /** On the framed transport. It ignores the expected value of a parameter. */
  async '3.1'({ port }) {
    const classPath = `${mavenJars('hive-3', here('hive-3.pom.xml'))}/*`;
    return {
      classPath,
      args: [here('Hive3.java'), port],
      site: onDerby('hive3'),
      settings: { framed: true },
    };
  },

  /** Its own main, on the Latin-1 schema that it ships for MySQL. */
  async '4.0'({ port, directory, onStop }) {
    const jars = mavenJars('hive-4', here('hive-4.pom.xml'));
    const archive = join(jars, 'hive-standalone-metastore-server-4.0.1-bin.tar.gz');
    const script =
      'apache-hive-metastore-4.0.1-bin/scripts/metastore/upgrade/mysql/hive-schema-4.0.0.mysql.sql';
    const server = {
      host: '127.0.0.1',
      port: JSON.parse(process.env.SLUICE_TEST_SERVERS).mysql.port,
      ...ADMIN,
    };
    const client = await mysql.createConnection({ ...server, multipleStatements: true });
    const database = `metastore_${port}`;
    await client.query(`CREATE DATABASE ${database} CHARACTER SET latin1; USE ${database}`);
    onStop(() => client.query(`DROP DATABASE ${database}`).finally(() => client.end()));
    await client.query(execFileSync('tar', ['xzOf', archive, script], { encoding: 'utf8' }));
    return {
      classPath: `${jars}/*`,
      args: ['org.apache.hadoop.hive.metastore.HiveMetaStore', '-p', port],
      site: {
        'hive.metastore.thrift.bind.host': '127.0.0.1',
        'javax.jdo.option.ConnectionURL': `jdbc:mysql://127.0.0.1:${server.port}/${database}`,
        'javax.jdo.option.ConnectionDriverName': 'org.mariadb.jdbc.Driver',
        'javax.jdo.option.ConnectionUserName': ADMIN.user,
        'javax.jdo.option.ConnectionPassword': ADMIN.password,
        // It only makes directories there, which does not need the AWS SDK's 500 MB.
        'fs.s3a.impl': 'org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme',
        [`fs.viewfs.mounttable.${BUCKET}.linkFallback`]: `file://${directory}`,
        'hive.metastore.server.min.threads': 4,
        'datanucleus.connectionPool.maxPoolSize': 4,
      },
    };
  },
};

export const VERSIONS = Object.keys(RELEASES);

/** `settings` are a job's `catalog`, and `flags` the same for the command. */
export async function startMetastore(version: string) {
  const running = JSON.parse(process.env.SLUICE_TEST_METASTORES ?? '{}')[version];
  if (running) return { ...running, stop() {} };
  installSystemPackages();
  needPackage('default-jdk-headless', ['javac', '-version']);
  const [directory, port] = [mkdtempSync(join(tmpdir(), 'sluice-metastore-')), await freePort()];
  const cleanUps = [() => rmSync(directory, { recursive: true, force: true })];
  const onStop = (cleanUp) => cleanUps.unshift(cleanUp);
  const stop = async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  };
  const { classPath, args, site, settings } = await RELEASES[version]({
    port: String(port),
    directory,
    onStop,
  });
  const conf = join(directory, 'conf');
  mkdirSync(conf);
  writeSiteFile(join(conf, 'hive-site.xml'), {
    'hive.metastore.warehouse.dir': `file:${directory}/warehouse`,
    'hive.hmshandler.retry.attempts': 1,
    'hive.hmshandler.retry.interval': '100ms',
    // The usual ones are in Hive's query engine, which is not installed.
    'metastore.expression.proxy': 'org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy',
    'metastore.task.threads.always': 'org.apache.hadoop.hive.metastore.events.EventCleanerTask',
    ...site,
  });
  const java = ['java', ...SMALL_JVM, `-Dderby.system.home=${directory}`, '-cp', `${conf}:${classPath}`];
  const starting = startDaemon([...java, ...args], {
    port,
    log: join(directory, 'metastore.log'),
    env: { LC_ALL: 'C.UTF-8' },
  });
  onStop(await starting.catch((error) => stop().then(() => Promise.reject(error))));
  const address = `thrift://localhost:${port}`;
  const more = Object.entries(settings ?? {}).flatMap(([key, value]) => [
    `--catalog-${key}`,
    ...(value === true ? [] : [value]),
  ]);
  return {
    port,
    settings: { address, ...settings },
    flags: ['--catalog', address, ...more],
    warehouse: site['hive.metastore.warehouse.dir'] ?? `${directory}/warehouse`,
    stop,
  };
}
