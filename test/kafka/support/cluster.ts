// A real Apache Kafka in KRaft mode, on loopback. The controller is a process of its own, so that any broker can stop.
// A cluster is plain JSON and keeps its process ids in files, so that any process can stop and start its brokers.
import { execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync } from 'node:fs';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { poll } from '../../../core/support/poll.ts';
import { freePort } from '../../../scripts/servers.ts';
import { installKafka } from './install.ts';

/** Each listener's protocol. `mutual` wants a client certificate. `behind` advertises the port `front`, where a test may put a proxy. */
const LISTENERS = {
  plain: 'PLAINTEXT',
  tls: 'SSL',
  mutual: 'SSL',
  sasl: 'SASL_PLAINTEXT',
  sasltls: 'SASL_SSL',
  behind: 'PLAINTEXT',
};

export type Listener = keyof typeof LISTENERS | 'front';

/** Known to PLAIN and to both kinds of SCRAM. */
export const KAFKA_ACCOUNT = { username: 'sluice', password: 'kafka-pa55word' };

export interface KafkaCluster {
  directory: string;
  classPath: string;
  javaOptions: string[];
  /** The ports of brokers 1 upward. */
  brokers: Record<Listener, number>[];
  /** The brokers without TLS or a login, as `host:port,host:port`. */
  bootstrap: string;
  /** PEM files. The certificate is self-signed, valid for `localhost` only, and also serves as a client's. */
  certificate: string;
  key: string;
}

export interface KafkaOptions {
  /** Default: 2. */
  brokers?: number;
  /** Keeps the data here, and reuses it next time. */
  directory?: string;
  settings?: Record<string, string | number | boolean>;
  /** For the brokers. The default starts quickly, and a benchmark wants the optimising compiler instead. */
  javaOptions?: string[];
}

export const QUICK_JAVA = ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];
const CONTROLLER = 0;
const CLUSTER_ID = 'c2x1aWNlLXRlc3Qta2Fma2';
const THROWAWAY = 'sluice-kafka-';
const START_MS = 300_000;
const LOGGING = `rootLogger.level=WARN
rootLogger.appenderRef.out.ref=out
appender.out.type=Console
appender.out.name=out
appender.out.target=SYSTEM_ERR
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %m%n
logger.server.name=kafka.server.KafkaRaftServer
logger.server.level=INFO
`;

const run = promisify(execFile);
const nodeFile = ({ directory }: KafkaCluster, node: number, suffix: string) =>
  join(directory, `node-${node}.${suffix}`);
const nodesOf = ({ brokers }: KafkaCluster) => brokers.map((_, index) => index + 1);

export async function startKafka(options: KafkaOptions = {}): Promise<KafkaCluster> {
  const directory = options.directory ?? mkdtempSync(join(tmpdir(), THROWAWAY));
  mkdirSync(directory, { recursive: true });
  const [certificate, key] = ['server.crt', 'server.key'].map((name) => join(directory, name));
  const classPath = installKafka();
  const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost'];
  const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '30', ...subject];
  await run('openssl', [...request, '-keyout', key, '-out', certificate]);
  writeFileSync(join(directory, 'server.pem'), `${readFileSync(key)}${readFileSync(certificate)}`);
  writeFileSync(join(directory, 'log4j2.properties'), LOGGING);

  const taken = new Set<number>();
  const takePort = () =>
    poll(() => freePort().then((port) => taken.size < taken.add(port).size && port), { pauseMs: 0 });
  const brokers: KafkaCluster['brokers'] = [];
  while (brokers.length < (options.brokers ?? 2)) {
    const names = [...Object.keys(LISTENERS), 'front'];
    brokers.push(Object.fromEntries(await Promise.all(names.map(async (name) => [name, await takePort()]))));
  }
  const bootstrap = brokers.map(({ plain }) => `127.0.0.1:${plain}`).join(',');
  const { javaOptions = QUICK_JAVA } = options;
  const cluster = { directory, classPath, javaOptions, brokers, bootstrap, certificate, key };
  const controllerPort = await takePort();
  const nodes = [CONTROLLER, ...nodesOf(cluster)];
  for (const node of nodes) {
    const settings = { ...settingsOf(cluster, node, controllerPort), ...options.settings };
    const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`);
    writeFileSync(nodeFile(cluster, node, 'properties'), lines.join(''));
    if (!existsSync(nodeFile(cluster, node, 'data'))) await format(cluster, node);
  }
  try {
    await Promise.all(nodes.map((node) => startBroker(cluster, node)));
  } catch (error) {
    await stopKafka(cluster);
    throw error;
  }
  return cluster;
}

export async function stopKafka(cluster: KafkaCluster): Promise<void> {
  const isThrowaway = cluster.directory.startsWith(join(tmpdir(), THROWAWAY));
  const signal = isThrowaway ? 'SIGKILL' : 'SIGTERM';
  await Promise.all(nodesOf(cluster).map((node) => stopBroker(cluster, node, signal)));
  await stopBroker(cluster, CONTROLLER, signal);
  if (isThrowaway) rmSync(cluster.directory, { recursive: true, force: true });
}

/** Starts a stopped broker on its old ports, and waits until it serves. */
export async function startBroker(cluster: KafkaCluster, node: number): Promise<void> {
  if (runningId(cluster, node)) return;
  const logPath = nodeFile(cluster, node, 'log');
  const log = openSync(logPath, 'w');
  const options = node === CONTROLLER ? QUICK_JAVA : cluster.javaOptions;
  const main = javaArguments(cluster, 'kafka.Kafka', options);
  const child = spawn('java', [...main, nodeFile(cluster, node, 'properties')], {
    stdio: ['ignore', log, log],
  });
  closeSync(log);
  child.unref();
  writeFileSync(nodeFile(cluster, node, 'pid'), String(child.pid));
  const hasStarted = () => readFileSync(logPath, 'utf8').includes('Kafka Server started');
  await poll(async () => hasStarted() || child.exitCode !== null, { pauseMs: 100, timeoutMs: START_MS });
  if (!hasStarted()) throw new Error(`Kafka's node ${node} did not start:\n${readFileSync(logPath, 'utf8')}`);
}

/** SIGTERM hands its partitions to another broker first, and SIGKILL is a crash. */
export async function stopBroker(cluster: KafkaCluster, node: number, signal: NodeJS.Signals = 'SIGKILL') {
  const id = runningId(cluster, node);
  if (id) process.kill(id, signal);
  await poll(async () => !runningId(cluster, node), { pauseMs: 50 });
}

export async function restartBroker(cluster: KafkaCluster, node: number, signal?: NodeJS.Signals) {
  await stopBroker(cluster, node, signal);
  await startBroker(cluster, node);
}

/** What `java` needs to run one of Kafka's classes. */
export function javaArguments(cluster: KafkaCluster, mainClass: string, options = QUICK_JAVA): string[] {
  const logging = `-Dlog4j2.configurationFile=${join(cluster.directory, 'log4j2.properties')}`;
  return [...options, '-Djava.net.preferIPv4Stack=true', logging, '-cp', cluster.classPath, mainClass];
}

/** By its command line, since the id of a process that has ended may be another's by now. */
function runningId(cluster: KafkaCluster, node: number): number | undefined {
  try {
    const id = Number(readFileSync(nodeFile(cluster, node, 'pid'), 'utf8'));
    const command = readFileSync(`/proc/${id}/cmdline`, 'utf8');
    return command.includes(nodeFile(cluster, node, 'properties')) ? id : undefined;
  } catch {
    return undefined;
  }
}

async function format(cluster: KafkaCluster, node: number): Promise<void> {
  if (node === CONTROLLER) {
    const { username, password } = KAFKA_ACCOUNT;
    const accounts = [256, 512].map(
      (bits) => `--add-scram=SCRAM-SHA-${bits}=[name=${username},password=${password}]`,
    );
    const place = [`--cluster-id=${CLUSTER_ID}`, `--config=${nodeFile(cluster, node, 'properties')}`];
    await run('java', [
      ...javaArguments(cluster, 'kafka.tools.StorageTool'),
      'format',
      ...place,
      ...accounts,
    ]);
    return;
  }
  // This is all that the tool writes for a broker, and it saves starting a JVM.
  const data = nodeFile(cluster, node, 'data');
  const id = randomBytes(16).toString('base64url');
  mkdirSync(data);
  writeFileSync(
    join(data, 'meta.properties'),
    `version=1\ncluster.id=${CLUSTER_ID}\nnode.id=${node}\ndirectory.id=${id}\n`,
  );
}

function settingsOf(cluster: KafkaCluster, node: number, controllerPort: number) {
  const listeners = Object.entries(LISTENERS) as [Listener, string][];
  const protocols = listeners.map(([name, protocol]) => `${name.toUpperCase()}:${protocol}`);
  const shared = {
    'node.id': node,
    'log.dirs': nodeFile(cluster, node, 'data'),
    'controller.quorum.voters': `${CONTROLLER}@127.0.0.1:${controllerPort}`,
    'controller.listener.names': 'CONTROLLER',
    'listener.security.protocol.map': ['CONTROLLER:PLAINTEXT', ...protocols].join(','),
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'allow.everyone.if.no.acl.found': true,
    'super.users': 'User:ANONYMOUS',
    'broker.heartbeat.interval.ms': 500,
    'broker.session.timeout.ms': 6000,
    'auto.leader.rebalance.enable': false,
    'num.network.threads': 1,
    'num.io.threads': 4,
  };
  if (node === CONTROLLER)
    return {
      ...shared,
      'process.roles': 'controller',
      listeners: `CONTROLLER://127.0.0.1:${controllerPort}`,
    };

  const ports = cluster.brokers[node - 1];
  const advertise = (name: Listener, protocol: string) =>
    `${name === 'behind' || protocol.endsWith('SSL') ? 'localhost' : '127.0.0.1'}:${ports[name === 'behind' ? 'front' : name]}`;
  const security = 'org.apache.kafka.common.security';
  const logins = ['sasl', 'sasltls'].flatMap((name) =>
    Object.entries({
      plain: `plain.PlainLoginModule required user_${KAFKA_ACCOUNT.username}="${KAFKA_ACCOUNT.password}"`,
      'scram-sha-256': 'scram.ScramLoginModule required',
      'scram-sha-512': 'scram.ScramLoginModule required',
    }).map(([mechanism, login]) => [
      `listener.name.${name}.${mechanism}.sasl.jaas.config`,
      `${security}.${login};`,
    ]),
  );
  const replicas = cluster.brokers.length;
  return {
    ...shared,
    ...Object.fromEntries(logins),
    'process.roles': 'broker',
    listeners: listeners.map(([name]) => `${name.toUpperCase()}://127.0.0.1:${ports[name]}`).join(','),
    'advertised.listeners': listeners
      .map(([name, protocol]) => `${name.toUpperCase()}://${advertise(name, protocol)}`)
      .join(','),
    'inter.broker.listener.name': 'PLAIN',
    'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.location': join(cluster.directory, 'server.pem'),
    'ssl.truststore.type': 'PEM',
    'ssl.truststore.location': cluster.certificate,
    'listener.name.mutual.ssl.client.auth': 'required',
    'offsets.topic.num.partitions': 1,
    'offsets.topic.replication.factor': replicas,
    'transaction.state.log.num.partitions': 1,
    'transaction.state.log.replication.factor': replicas,
    'transaction.state.log.min.isr': 1,
    'group.initial.rebalance.delay.ms': 0,
    'replica.fetch.backoff.ms': 100,
    'log.cleaner.backoff.ms': 500,
    'log.cleaner.dedupe.buffer.size': 8 * 2 ** 20,
    'log.initial.task.delay.ms': 1000,
  };
}
