import { once } from 'node:events';
import { isIP } from 'node:net';
import { apiVersionsV3, Connection, ResponseError, type SASLOptions } from '@platformatic/kafka';
import { tlsOptions } from '../databases/connection/network.ts';
import type { Host } from '../databases/engine.ts';
import { quoted, setting, SluiceError } from '../support/errors.ts';
import type { KafkaAddress, Login } from './address.ts';
import { connectionFailure } from './errors.ts';

/** The version of each request that is sent. Kafka has had them all since 3.1, which brought topic ids to a fetch. */
const VERSIONS = { Produce: 9, Fetch: 13, ListOffsets: 7, Metadata: 12 };
/** The broker's own time limit for a request should end first. */
const GRACE_MS = 5000;

export type Request<Answer> = (connection: Connection) => Promise<Answer>;

/** One connection to each broker, made when it is first needed and again after it fails. */
export class Brokers {
  readonly #ready = new Map<string, Promise<Connection>>();
  readonly #open = new Set<Connection>();

  constructor(
    private readonly address: KafkaAddress,
    private readonly signal: AbortSignal,
  ) {
    void once(signal, 'abort').then(() => this.#open.forEach((connection) => this.#close(connection)));
  }

  /** Gives the answer even where it holds error codes, since those belong to single topics or partitions. */
  async send<Answer>(broker: Host, request: Request<Answer>): Promise<Answer> {
    const key = `${broker.host}:${broker.port}`;
    const ready = this.#ready.get(key) ?? this.#connect(broker);
    this.#ready.set(key, ready);
    let connection: Connection | undefined;
    try {
      connection = await ready;
      return await request(connection);
    } catch (error) {
      if (connection && error instanceof ResponseError) return error.response as Answer;
      if (this.#ready.get(key) === ready) this.#ready.delete(key);
      if (connection) this.#close(connection);
      this.signal.throwIfAborted();
      throw connectionFailure(error, broker, this.address);
    }
  }

  async #connect({ host, port }: Host): Promise<Connection> {
    const { clientId, tls, login, connectTimeoutMs, requestTimeoutMs } = this.address;
    const options = {
      connectTimeout: connectTimeoutMs,
      requestTimeout: requestTimeoutMs + GRACE_MS,
      tls: tls && (await tlsOptions({ host, tls })),
      tlsServerName: !isIP(host),
      sasl: login && saslOptions(login),
    };
    this.signal.throwIfAborted();
    // Each failure also reaches the requests that it ends.
    const connection = new Connection(clientId, options).on('error', () => {});
    this.#open.add(connection);
    try {
      await connection.connect(host, port);
      await checkVersions(connection);
      return connection;
    } catch (error) {
      this.#close(connection);
      throw error;
    }
  }

  #close(connection: Connection): void {
    this.#open.delete(connection);
    connection.close(() => {});
    connection.socket?.destroy();
  }
}

function saslOptions(login: Login): SASLOptions {
  if (login.mechanism === 'AWS_MSK_IAM')
    return {
      mechanism: 'OAUTHBEARER',
      token: async () => (await import('./msk-iam.ts')).signToken(login.region),
    };
  if (login.password) return login;
  const wayOut = `Give it with ${setting('password-file')}, or in a link.`;
  throw new SluiceError('USAGE', `The Kafka account ${quoted(login.username)} has no password.`, wayOut);
}

async function checkVersions(connection: Connection): Promise<void> {
  const { apiKeys } = await apiVersionsV3.api.async(connection, 'sluice', '1');
  for (const [name, version] of Object.entries(VERSIONS)) {
    const offered = apiKeys.find((api) => api.name === name);
    if (offered && offered.minVersion <= version && version <= offered.maxVersion) continue;
    const problem = `The broker does not take version ${version} of Kafka's ${name} request.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Sluice needs the protocol of Kafka 3.1 or later.');
  }
}
