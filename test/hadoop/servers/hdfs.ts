import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from '../../../scripts/servers.ts';
import { mavenJars, needPackage } from '../../support/install.ts';
import { SMALL_JVM, startDaemon, writeSiteFile } from './daemon.ts';
import { createSiteFiles, NAME_SERVICE, STORE_PASSWORD } from './hdfs-settings.ts';
import { addPrincipals, type Kdc, logIn } from './kdc.ts';

const run = promisify(execFile);
const MAIN_CLASSES: Record<string, string> = {
  namenode: 'org.apache.hadoop.hdfs.server.namenode.NameNode',
  datanode: 'org.apache.hadoop.hdfs.server.datanode.DataNode',
  httpfs: 'org.apache.hadoop.fs.http.server.HttpFSServerWebServer',
  dfs: 'org.apache.hadoop.fs.FsShell',
  dfsadmin: 'org.apache.hadoop.hdfs.tools.DFSAdmin',
  haadmin: 'org.apache.hadoop.hdfs.tools.DFSHAAdmin',
  fetchdt: 'org.apache.hadoop.hdfs.tools.DelegationTokenFetcher',
  dtutil: 'org.apache.hadoop.security.token.DtUtilShell',
};
const LOGGING = `log4j.rootLogger=WARN,console
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
`;

/** A running HDFS, as plain JSON. Anyone may write under `/tmp`, `/user` and `/user/hive/warehouse`. */
export interface Hdfs {
  /** `fs.defaultFS` */
  url: string;
  /** HADOOP_CONF_DIR */
  conf: string;
  /** The `webhdfs://` or `swebhdfs://` URL of each NameNode. The first starts as the active one. */
  nameNodes: string[];
  httpFs: string;
  /** NODE_EXTRA_CA_CERTS, for a secure cluster. */
  certificate: string;
  /** The variables under which a program is the superuser. */
  admin: Record<string, string>;
}

/** With a KDC it has Kerberos and TLS, and by default a pair of NameNodes. `kill` takes a server's name, such as `nn1`. */
export async function startHdfs(
  directory: string,
  kdc?: Kdc,
  { jvm = SMALL_JVM, isPair = Boolean(kdc) } = {},
) {
  needPackage('default-jre-headless', ['java', '-version']);
  const conf = join(directory, 'conf');
  // The jars lack the pages of the web UI, whose directories the servers insist on.
  for (const name of ['hdfs', 'datanode', 'static'])
    mkdirSync(join(conf, 'webapps', name), { recursive: true });
  mkdirSync(join(directory, 'edits'));
  writeFileSync(join(conf, 'log4j.properties'), LOGGING);
  writeFileSync(join(conf, 'signature.secret'), 'cookie-pa55word');
  const nameNodes = [];
  for (const id of isPair ? ['nn1', 'nn2'] : ['nn1'])
    nameNodes.push({ id, rpc: await freePort(), web: await freePort() });
  const ports = { dataNode: await freePort(), httpFs: await freePort() };
  const keytab = kdc && addPrincipals(kdc, 'hdfs/localhost', 'HTTP/localhost');
  const files = createSiteFiles({ directory, nameNodes, ports, keytab });
  for (const [name, settings] of Object.entries(files)) writeSiteFile(join(conf, name), settings);
  const toUrl = (port: number) => `${kdc ? 'swebhdfs' : 'webhdfs'}://localhost:${port}`;
  const hdfs: Hdfs = {
    url: files['core-site.xml']['fs.defaultFS'],
    conf,
    nameNodes: nameNodes.map(({ web }) => toUrl(web)),
    httpFs: toUrl(ports.httpFs),
    certificate: join(directory, 'server.crt'),
    admin: kdc ? logIn(kdc, 'hdfs') : { HADOOP_USER_NAME: 'hdfs' },
  };
  if (kdc) await createKeyStores(directory);

  const stops = new Map<string, () => Promise<void>>();
  const stop = async () => void (await Promise.all([...stops.values()].map((end) => end())));
  const start = async (name: string, port: number, args: string[]) => {
    const options = { port, log: join(directory, `${name}.log`), env: hdfs.admin };
    stops.set(name, await startDaemon(toCommand(hdfs, args, jvm), options));
  };
  const as = (id: string) => [
    `-Ddfs.ha.namenode.id=${id}`,
    `-Ddfs.namenode.name.dir=file://${directory}/${id}`,
  ];
  try {
    await runHdfs(hdfs, ['namenode', ...as('nn1'), '-format', '-force']);
    if (isPair) cpSync(join(directory, 'nn1'), join(directory, 'nn2'), { recursive: true });
    const starts = await Promise.allSettled([
      ...nameNodes.map(({ id, rpc }) => start(id, rpc, ['namenode', ...as(id)])),
      start('datanode', ports.dataNode, ['datanode']),
      start('httpfs', ports.httpFs, ['httpfs']),
    ]);
    for (const outcome of starts) if (outcome.status === 'rejected') throw outcome.reason;
    if (isPair) await runHdfs(hdfs, ['haadmin', '-ns', NAME_SERVICE, '-transitionToActive', 'nn1']);
    await runHdfs(hdfs, ['dfsadmin', '-safemode', 'wait']);
    await runHdfs(hdfs, [
      'dfs',
      '-Dfs.permissions.umask-mode=000',
      '-mkdir',
      '-p',
      '/tmp',
      '/user/hive/warehouse',
    ]);
    await runHdfs(hdfs, ['dfs', '-chmod', '-R', '777', '/tmp', '/user']);
  } catch (error) {
    await stop();
    throw error;
  }
  return { hdfs, stop, kill: (name: string) => stops.get(name)!() };
}

/** Runs Hadoop's own `hdfs` command, by default as the superuser, and gives its output. */
export async function runHdfs(hdfs: Hdfs, args: string[], user = hdfs.admin) {
  const [program, ...rest] = toCommand(hdfs, args, SMALL_JVM);
  return (await run(program, rest, { env: { ...process.env, ...user }, maxBuffer: 1 << 28 })).stdout;
}

function toCommand({ conf, admin }: Hdfs, [tool, ...args]: string[], jvm: string[]) {
  const jars = mavenJars('hadoop', join(import.meta.dirname, 'hadoop.pom.xml'));
  const properties = [
    ...['home', 'config', 'log', 'temp'].map((name) => `-Dhttpfs.${name}.dir=${conf}`),
    ...(admin.KRB5_CONFIG ? [`-Djava.security.krb5.conf=${admin.KRB5_CONFIG}`] : []),
    `-Djava.io.tmpdir=${join(conf, '..')}`,
    '-Djava.net.preferIPv4Stack=true',
    '--add-opens=java.base/java.lang=ALL-UNNAMED',
  ];
  return ['java', ...jvm, ...properties, '-cp', `${conf}:${jars}/*`, MAIN_CLASSES[tool], ...args];
}

async function createKeyStores(directory: string) {
  const inDirectory = (command: string) => run('sh', ['-c', command], { cwd: directory });
  await inDirectory(
    'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 -subj /CN=localhost' +
      ' -addext subjectAltName=DNS:localhost -keyout server.key -out server.crt' +
      ` && openssl pkcs12 -export -in server.crt -inkey server.key -out server.p12 -passout pass:${STORE_PASSWORD}` +
      ` && keytool -importcert -noprompt -file server.crt -keystore trust.jks -storetype jks -storepass ${STORE_PASSWORD}`,
  );
}
