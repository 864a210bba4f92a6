import { Parameters } from '../databases/connection/url-parameters.ts';
import type { TlsSettings } from '../databases/connection/url-tls.ts';
import type { Connection } from '../databases/database.ts';
import type { Host } from '../databases/engine.ts';
import { quoted, setting, SluiceError } from '../support/errors.ts';
import { isKafkaUrl, splitKafkaUrl } from './url.ts';

/** All that a cluster's URL and properties say. It holds the password. */
export interface KafkaAddress {
  brokers: Host[];
  clientId: string;
  tls?: TlsSettings;
  login?: Login;
  connectTimeoutMs: number;
  requestTimeoutMs: number;
  /** How long one call goes on trying, through changes of leader and restarts. */
  retryMs: number;
}

export type Login =
  | { mechanism: 'PLAIN' | 'SCRAM-SHA-256' | 'SCRAM-SHA-512'; username: string; password?: string }
  | { mechanism: 'AWS_MSK_IAM'; region?: string };

const PROTOCOLS = {
  plaintext: { tls: false, sasl: false },
  ssl: { tls: true, sasl: false },
  'sasl-plaintext': { tls: false, sasl: true },
  'sasl-ssl': { tls: true, sasl: true },
};

const MECHANISMS = {
  plain: 'PLAIN',
  'scram-sha-256': 'SCRAM-SHA-256',
  'scram-sha-512': 'SCRAM-SHA-512',
  'aws-msk-iam': 'AWS_MSK_IAM',
} as const;

/** What a file of client properties often holds, and has no bearing on what Sluice reads or writes. */
const HARMLESS = `bootstrap.servers client.dns.lookup client.rack session.timeout.ms heartbeat.interval.ms
  max.poll.interval.ms max.poll.records enable.auto.commit auto.commit.interval.ms linger.ms batch.size buffer.memory
  retries retry.backoff.ms reconnect.backoff.ms reconnect.backoff.max.ms acks enable.idempotence metadata.max.age.ms
  connections.max.idle.ms max.in.flight.requests.per.connection fetch.min.bytes fetch.max.bytes fetch.max.wait.ms
  max.partition.fetch.bytes send.buffer.bytes receive.buffer.bytes sasl.client.callback.handler.class`.split(
  /\s+/,
);

const MSK_HOST = /\.kafka(?:-serverless)?\.([a-z\d-]+)\.amazonaws\.com(?:\.cn)?$/i;

/** Takes the names of Java's client and of librdkafka, and refuses any that it neither applies nor knows to be harmless. */
export function parseKafkaAddress(connection: Connection): KafkaAddress {
  if (!isKafkaUrl(connection.url))
    throw new SluiceError(
      'USAGE',
      'The connection does not lead to Kafka.',
      'Its URL must start with kafka://.',
    );
  const { brokers, topic, pairs } = splitKafkaUrl(connection.url);
  if (topic !== undefined)
    throw new SluiceError(
      'USAGE',
      'The URL of a Kafka connection names only brokers.',
      `Give the topic with ${setting('topic')}.`,
    );
  const parameters = new Parameters([...Object.entries(connection.parameters ?? {}), ...pairs]);
  const login = readLogin(parameters, connection, brokers[0].host);
  const tls = readTls(parameters);
  const implied = { sasl: login !== undefined, tls: Boolean(login || tls.ca || tls.certificate) };
  const protocol = parameters.choice(PROTOCOLS, 'security.protocol') ?? implied;
  if (protocol.sasl && !login) throw usage('security.protocol asks for SASL, but sasl.mechanism is not set');
  if (login && !protocol.sasl)
    throw usage('sasl.mechanism is set, but security.protocol is neither SASL_SSL nor SASL_PLAINTEXT');
  if (!protocol.tls && (tls.ca || tls.certificate || login?.mechanism === 'AWS_MSK_IAM'))
    throw usage('security.protocol turns TLS off, which certificates and IAM need');
  const address = {
    brokers,
    login,
    tls: protocol.tls ? tls : undefined,
    clientId: parameters.text('client.id')?.slice(0, 255) || 'sluice',
    connectTimeoutMs: parameters.number('socket.connection.setup.timeout.ms') || 15_000,
    requestTimeoutMs: parameters.number('request.timeout.ms') || 30_000,
    retryMs: parameters.number('default.api.timeout.ms', 'delivery.timeout.ms') ?? 120_000,
  };
  parameters.text(...HARMLESS);
  const unknown = parameters.unknown();
  if (unknown === undefined) return address;
  const wayOut = 'It might change the result, so it is not ignored. Check its spelling, or remove it.';
  throw new SluiceError('UNSUPPORTED', `The Kafka property ${quoted(unknown, 60)} is not supported.`, wayOut);
}

function readLogin(parameters: Parameters, connection: Connection, host: string): Login | undefined {
  const mechanism = parameters.choice(MECHANISMS, 'sasl.mechanism', 'sasl.mechanisms');
  const named = parameters.text('sasl.username');
  const username = connection.username || named;
  const region = parameters.text('aws.region') ?? MSK_HOST.exec(host)?.[1];
  if (mechanism === 'AWS_MSK_IAM') return { mechanism, region };
  if (!mechanism && !username) return undefined;
  if (!mechanism)
    throw usage(
      'an account is given, but sasl.mechanism is not set to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512',
    );
  if (!username) throw usage(`sasl.mechanism is ${mechanism}, but no account is given`);
  return { mechanism, username, password: connection.password };
}

function readTls(parameters: Parameters): TlsSettings {
  for (const name of ['ssl.truststore.type', 'ssl.keystore.type']) {
    if ((parameters.text(name) ?? 'PEM').trim().toUpperCase() === 'PEM') continue;
    const wayOut = `Export its certificates as PEM (keytool -exportcert -rfc), and set ${name} to PEM.`;
    throw new SluiceError('UNSUPPORTED', 'Java key stores cannot be read.', wayOut);
  }
  const names = { '': false, none: false, https: true };
  const checksName = parameters.choice(names, 'ssl.endpoint.identification.algorithm') ?? true;
  const keystore = parameters.text('ssl.keystore.location');
  return {
    mode: checksName ? 'verify-full' : 'verify-ca',
    ca: parameters.text(
      'ssl.truststore.location',
      'ssl.truststore.certificates',
      'ssl.ca.location',
      'sslrootcert',
    ),
    certificate: parameters.text('ssl.certificate.location') ?? keystore,
    key: parameters.text('ssl.key.location') ?? keystore,
  };
}

function usage(fault: string): SluiceError {
  return new SluiceError('USAGE', `In the Kafka connection, ${fault}.`);
}
