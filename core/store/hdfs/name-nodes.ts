import pRetry from 'p-retry';
import type { Cluster } from '../../hadoop/settings.ts';
import { isTransient, SluiceError } from '../../support/errors.ts';
import { type Cause, findCause, refused, unreachable } from './errors.ts';
import { Exchange, type Reply, type Target } from './http.ts';
import { Login } from './login.ts';

/** Long enough for a failover. The driver then repeats the whole step. */
const FAILOVER_MS = 30_000;
const SILENCE_MS = 40_000;
const ADVICE = 'Check that the NameNode or HttpFS runs, and that this is its web port and not its RPC port.';

/** The failures that mean that no server is active just now. */
const WAITED_FOR = new WeakSet<Error>();

export interface Call {
  method: 'GET' | 'PUT' | 'DELETE';
  /** The path and the query. */
  path: string;
  /** For errors, such as `read hdfs://lake/orders`. */
  action: string;
  /** The refusals that are answers. */
  expected?: Cause[];
  forData?: boolean;
}

/** The servers of one namespace, of which one at a time is active. Every call sent here must be safe to repeat. */
export class NameNodes {
  readonly #logins: Login[];
  #active = 0;
  #hasAnswered = false;

  constructor(cluster: Cluster) {
    this.#logins = cluster.origins.map((origin) => new Login(origin, cluster));
  }

  /** Undefined for an expected refusal. */
  send(call: Call): Promise<{ reply: Reply; login: Login } | undefined> {
    let failures = 0;
    return pRetry(() => this.#tryEach(call), {
      retries: Infinity,
      minTimeout: 50,
      maxTimeout: 2000,
      maxRetryTime: FAILOVER_MS,
      // Only a cluster that is known to be there is waited for, and only while it is out of reach or not ready.
      shouldRetry: ({ error }) =>
        isTransient(error) && ((this.#hasAnswered && WAITED_FOR.has(error)) || ++failures < 3),
    });
  }

  async #tryEach(call: Call): Promise<{ reply: Reply; login: Login } | undefined> {
    const first = this.#active;
    const problems: SluiceError[] = [];
    for (let offset = 0; offset < this.#logins.length; offset++) {
      const index = (first + offset) % this.#logins.length;
      const login = this.#logins[index];
      const reply = await this.#ask(login, call);
      if (reply instanceof SluiceError) {
        problems.push(reply);
        continue;
      }
      this.#hasAnswered = true;
      const cause = findCause(reply);
      if (cause === 'standby' || cause === 'busy' || [502, 503, 504].includes(reply.status)) {
        problems.push(refused(call.action, login.origin, reply));
        continue;
      }
      this.#active = index;
      if (cause && call.expected?.includes(cause)) return undefined;
      if (reply.status !== (call.forData ? 307 : 200) && !(call.method === 'GET' && reply.status === 200))
        throw refused(call.action, login.origin, reply);
      return { reply, login };
    }
    // That a standby is one says least.
    const problem = problems.find(({ code }) => code === 'CONNECTION') ?? problems[0];
    WAITED_FOR.add(problem);
    throw problem;
  }

  async #ask(login: Login, { method, path, action, forData }: Call): Promise<Reply | SluiceError> {
    for (;;) {
      const target: Target = await login.sign(path, forData);
      let reply: Reply;
      try {
        reply = await new Exchange(method, target, SILENCE_MS).end();
      } catch (error) {
        return unreachable(action, login.origin, error, ADVICE);
      }
      if (!login.learn(target, reply)) return reply;
    }
  }
}
