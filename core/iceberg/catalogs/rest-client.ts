// Calls to an Iceberg REST catalog, with a token, OAuth's client credentials, or AWS's signature.
import type { CatalogSettings } from '../../job/schema.ts';
import { type ErrorCode, getMessage, quoted, setting, SluiceError } from '../../support/errors.ts';
import { isEncryptedOrLocal, isPassingStatus } from '../../support/http.ts';
import { parseExactly, stringifyExactly } from '../metadata.ts';

const TIMEOUT_MS = 60_000;

/** `secret` is the secret's value here, and not its name. */
export interface RestSettings extends CatalogSettings {
  region?: string;
}

/** What a secret holds, under Iceberg's own names for these. */
interface Credentials {
  token?: string;
  /** The client's id and its secret, with a colon between them. */
  credential?: string;
  scope?: string;
  'oauth2-server-uri'?: string;
}

export interface Reply {
  status: number;
  body: unknown;
}

export class RestClient {
  readonly #credentials: Credentials;
  #token: Promise<string> | undefined;
  #prefix: Promise<string> | undefined;

  constructor(private readonly settings: RestSettings) {
    this.#credentials = parseCredentials(settings.secret);
  }

  /** `path` follows the catalog's prefix. Any status but 200 and those `expected` is thrown. */
  async call(path: string, expected: number[], body?: object): Promise<Reply> {
    const prefix = await (this.#prefix ??= this.#fetchPrefix().catch((error: unknown) => {
      this.#prefix = undefined;
      throw error;
    }));
    return this.#send(prefix + path, expected, body);
  }

  async #fetchPrefix(): Promise<string> {
    const { warehouse } = this.settings;
    const { body } = await this.#send(
      `config${warehouse === undefined ? '' : `?warehouse=${encodeURIComponent(warehouse)}`}`,
      [],
    );
    const { defaults, overrides } = (body ?? {}) as Record<string, { prefix?: string } | undefined>;
    const prefix = overrides?.prefix ?? defaults?.prefix;
    return prefix ? `${prefix}/` : '';
  }

  async #send(path: string, expected: number[], body?: object, isRenewed = false): Promise<Reply> {
    const url = this.#toUrl(path);
    const request = { method: body ? 'POST' : 'GET', body: body && stringifyExactly(body) };
    const reply = await this.#fetch(url, { ...request, headers: await this.#authorize(url, request) });
    if (reply.status < 300 || expected.includes(reply.status)) return reply;
    if (![401, 419].includes(reply.status) || !this.#credentials.credential || isRenewed)
      throw this.#explain(reply);
    this.#token = undefined;
    return this.#send(path, expected, body, true);
  }

  #toUrl(path: string): URL {
    return new URL(`${this.settings.address.replace(/(\/v1)?\/*$/, '')}/v1/${path}`);
  }

  async #authorize(url: URL, request: { method: string; body?: string }): Promise<Record<string, string>> {
    const headers = { 'content-type': 'application/json' };
    const { signingName, region } = this.settings;
    if (signingName)
      return (await import('./signature.ts')).signRequest(url, { ...request, headers }, signingName, region);
    const { token, credential } = this.#credentials;
    if (token === undefined && credential === undefined) return headers;
    requireEncryption(url);
    this.#token ??= token === undefined ? this.#fetchToken(credential!) : Promise.resolve(token);
    return {
      ...headers,
      authorization: `Bearer ${await this.#token.catch((error: unknown) => ((this.#token = undefined), Promise.reject(error)))}`,
    };
  }

  async #fetchToken(credential: string): Promise<string> {
    const { scope = 'catalog', 'oauth2-server-uri': server } = this.#credentials;
    const url = server === undefined ? this.#toUrl('oauth/tokens') : new URL(server);
    requireEncryption(url);
    const [, id, secret] = /^(?:([^:]*):)?(.*)$/s.exec(credential)!;
    const form = {
      grant_type: 'client_credentials',
      ...(id && { client_id: id }),
      client_secret: secret,
      scope,
    };
    const { status, body } = await this.#fetch(url, { method: 'POST', body: new URLSearchParams(form) });
    const token = (body as { access_token?: unknown } | undefined)?.access_token;
    if (isToken(token)) return token;
    // The reply may quote the request, so none of it is shown.
    const wayOut = `Check the credential and the scope in ${setting('catalog-secret')}.`;
    throw new SluiceError('AUTHENTICATION', `${url.origin} gave no token (HTTP ${status}).`, {
      wayOut,
      transient: isPassingStatus(status),
    });
  }

  async #fetch(url: URL, request: RequestInit): Promise<Reply> {
    // A redirect could lead a secret to another host.
    const { status, text } = await fetch(url, {
      ...request,
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    })
      .then(async (response) => ({ status: response.status, text: await response.text() }))
      .catch((error: Error) => {
        const problem = `No answer came from the catalog at ${url.origin} (${getMessage(error.cause ?? error)}).`;
        throw new SluiceError('CONNECTION', problem, {
          wayOut: `Check the network and ${setting('catalog')}.`,
          transient: true,
        });
      });
    try {
      return { status, body: parseExactly(text) };
    } catch {
      return { status, body: undefined };
    }
  }

  #explain({ status, body }: Reply): SluiceError {
    const { error, message } = (body ?? {}) as { error?: { message?: string }; message?: string };
    const secrets = `Give it a token or a credential with ${setting('catalog-secret')}, or have calls signed with ${setting('catalog-sigv4')}.`;
    const known: Record<number, [ErrorCode, string]> = {
      401: ['AUTHENTICATION', secrets],
      403: ['DENIED', 'Let this account load, create and change the table.'],
      404: ['NOT_FOUND', `Check ${setting('catalog')} and ${setting('catalog-warehouse')}.`],
    };
    const [code, wayOut] = known[status] ?? ['CATALOG'];
    // The refusal of a token or a signature may quote it.
    const said = status === 401 ? undefined : (error?.message ?? message)?.split('\n')[0];
    const problem = `The catalog at ${this.settings.address} answered HTTP ${status}${said ? `: ${quoted(said, 300)}` : ''}.`;
    return new SluiceError(code, problem, { wayOut, transient: isPassingStatus(status) });
  }
}

/** Anything else in a header would make `fetch` throw an error that quotes it. */
function isToken(value: unknown): value is string {
  return typeof value === 'string' && /^[!-~]+$/.test(value);
}

function requireEncryption(url: URL): void {
  if (isEncryptedOrLocal(url)) return;
  throw new SluiceError(
    'USAGE',
    `The catalog's secret would go to ${url.origin} in clear.`,
    'Use an https:// URL.',
  );
}

function parseCredentials(secret: string | undefined): Credentials {
  const text = secret?.trim();
  if (text === undefined) return {};
  let found: Credentials = { token: text };
  try {
    if (text.startsWith('{')) found = JSON.parse(text);
  } catch {
    found = {};
  }
  const { token, credential, 'oauth2-server-uri': server = 'https://unused' } = found;
  if (token === undefined ? typeof credential === 'string' && URL.canParse(server) : isToken(token))
    return found;
  const wayOut = 'Put a token in it, or JSON such as {"credential": "CLIENT:SECRET", "scope": "catalog"}.';
  throw new SluiceError(
    'AUTHENTICATION',
    `${setting('catalog-secret')} holds neither a token nor a credential.`,
    wayOut,
  );
}
