import { lookup } from 'node:dns/promises';
import { createNegotiateHeader } from '../../hadoop/kerberos.ts';
import { type Cluster, getSimpleUser } from '../../hadoop/settings.ts';
import { readTokens } from '../../hadoop/token-file.ts';
import { memoize } from '../../support/memoize.ts';
import type { Reply, Target } from './http.ts';

/** Far less than a token's usual day, so that an upload that starts with it can end. */
const KEEP_TOKEN_MS = 600_000;

/** How one server is told who we are: by a delegation token if we hold one, by Kerberos if it asks, and else by name. */
export class Login {
  #negotiates = false;
  #cookie: string | undefined;
  #issued: { token: string; untilMs: number } | undefined;

  constructor(
    readonly origin: string,
    private readonly cluster: Cluster,
  ) {}

  /** `forData` is for a call that the NameNode sends on to a DataNode. */
  async sign(path: string, forData = false): Promise<Target> {
    const { origin } = this;
    const isFresh = forData && this.#issued && Date.now() < this.#issued.untilMs;
    const token = (await findToken(this.cluster)) ?? (isFresh ? this.#issued?.token : undefined);
    if (token) return { origin, path: `${path}&delegation=${token}` };
    if (!this.#negotiates)
      return { origin, path: `${path}&user.name=${encodeURIComponent(getSimpleUser())}` };
    return { origin, path, headers: await this.createHeaders() };
  }

  async createHeaders(): Promise<Target['headers']> {
    if (!this.#negotiates) return {};
    if (this.#cookie) return { cookie: this.#cookie };
    return { authorization: await createNegotiateHeader(new URL(this.origin).hostname) };
  }

  /** Learns from a reply. True if the request should be signed and sent again. */
  learn({ path, headers: sent }: Target, { status, headers }: Reply): boolean {
    const usedIssued = this.#issued && path.endsWith(this.#issued.token);
    if (usedIssued && (status === 401 || status === 403)) {
      this.#issued = undefined;
      return true;
    }
    if (status === 401 && /^Negotiate/i.test(headers['www-authenticate'] ?? '')) {
      this.#negotiates = true;
      this.#cookie = undefined;
      return !sent?.authorization && !path.includes('&delegation=');
    }
    const cookie = headers['set-cookie']?.findLast((each) => /^hadoop\.auth=[^;]{3}/.test(each));
    if (cookie && sent?.authorization) this.#cookie = cookie.split(';')[0];
    // A NameNode would otherwise issue, log and keep a new token for every read.
    const token = sent && /[?&]delegation=([\w-]+)/.exec(headers.location ?? '')?.[1];
    if (token) this.#issued = { token, untilMs: Date.now() + KEEP_TOKEN_MS };
    return false;
  }

  /** After a DataNode's refusal, which the NameNode's own token may have caused. */
  forgetToken(): void {
    this.#issued = undefined;
  }
}

/** A token goes only to the cluster that it is for. */
const findToken = memoize(
  async ({ authority, rpcAddresses, origins }: Cluster): Promise<string | undefined> => {
    const tokens = readTokens();
    const byName = tokens.find(({ service }) => service.replace(/^ha-\w+:/, '') === authority);
    if (byName || tokens.length === 0) return byName?.encoded;
    const services = new Set<string>();
    for (const address of [...rpcAddresses, ...origins.map((origin) => origin.replace(/^\w+:\/\//, ''))]) {
      services.add(address);
      // Hadoop names a service by its IP address, unless it is told otherwise.
      const [host, port] = address.split(/:(?=\d+$)/);
      for (const found of await lookup(host, { all: true }).catch(() => []))
        services.add(`${found.address}:${port}`);
    }
    return tokens.find(({ service }) => services.has(service.toLowerCase()))?.encoded;
  },
);
