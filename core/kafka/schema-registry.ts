// A client for the REST API of Confluent's schema registry, which Karapace, Apicurio and Redpanda also offer.
import pRetry from 'p-retry';
import * as z from 'zod';
import type { Context } from '../runner/context.ts';
import { type ErrorCode, getMessage, isTransient, quoted, setting, SluiceError } from '../support/errors.ts';
import { isEncryptedOrLocal, isPassingStatus } from '../support/http.ts';
import { isRegistryUrl, toRegistryAccess } from './url.ts';

/** A value in the registry's wire format begins with a zero byte and its schema's id, as a big-endian int32. */
export const WIRE_HEADER_BYTES = 5;

export interface RegisteredSchema {
  /** AVRO, PROTOBUF or JSON. */
  type: string;
  schema: string;
  /** The texts of all the schemas that it refers to, once each, and each after those that it refers to in turn. */
  references: string[];
}

const TIMEOUT_MS = 30_000;
const MOST_REFERENCES = 1000;
const CONTENT_TYPE = 'application/vnd.schemaregistry.v1+json';

const schemaReply = z.object({
  schema: z.string(),
  schemaType: z.string().nullish(),
  references: z.array(z.object({ subject: z.string(), version: z.number().int() })).nullish(),
});
const idReply = z.object({ id: z.int32().nonnegative() });

const REFUSALS: Record<number, [ErrorCode, string]> = {
  401: ['AUTHENTICATION', `Keep its account in a link, and name that with ${setting('schema-registry')}.`],
  403: ['DENIED', 'Grant the account that right in the registry.'],
  404: ['NOT_FOUND', `Check that ${setting('schema-registry')} names the topic's own registry.`],
  409: ['SCHEMA_CHANGED', "Change the subject's compatibility level, or use another topic."],
};

/** `name` is a URL or a link. Only a link has an account, and its password goes only to the link's own URL. */
export async function openSchemaRegistry(
  name: string,
  context: Pick<Context, 'connection' | 'signal'>,
): Promise<SchemaRegistry> {
  const access = toRegistryAccess(name);
  const { url, username, password } = await context.connection(access);
  if (!isRegistryUrl(url) || !URL.canParse(url))
    throw new SluiceError(
      'USAGE',
      `${quoted(name)} does not lead to a schema registry.`,
      'Give its URL, or a link to it.',
    );
  if (!('link' in access) || !username) return new SchemaRegistry(url, {}, context.signal);
  if (!isEncryptedOrLocal(new URL(url)))
    throw new SluiceError(
      'USAGE',
      `The schema registry's password would go to ${url} in clear.`,
      'Use an https:// URL.',
    );
  const authorization = `Basic ${Buffer.from(`${username}:${password ?? ''}`).toString('base64')}`;
  return new SchemaRegistry(url, { authorization }, context.signal);
}

export class SchemaRegistry {
  readonly #headers: Record<string, string>;
  readonly #schemas = new Map<number, Promise<RegisteredSchema>>();

  constructor(
    readonly url: string,
    login: { authorization?: string },
    private readonly signal: AbortSignal,
  ) {
    this.#headers = { ...login, accept: `${CONTENT_TYPE}, application/json`, 'content-type': CONTENT_TYPE };
  }

  /** Fails with NOT_FOUND for an id that the registry does not know. Each id is asked for once. */
  getSchema(id: number): Promise<RegisteredSchema> {
    if (!this.#schemas.has(id)) this.#schemas.set(id, this.#fetchSchema(id));
    return this.#schemas.get(id)!;
  }

  /** The id of an Avro schema under a subject. It is looked up first, which needs no right to write. */
  async register(subject: string, schema: string): Promise<number> {
    const path = `subjects/${encodeURIComponent(subject)}`;
    const doing = `register a schema under ${quoted(subject)}`;
    const { id } = await this.#call(idReply, doing, path, { schema }).catch((error: unknown) => {
      if (!(error instanceof SluiceError) || error.code !== 'NOT_FOUND') throw error;
      return this.#call(idReply, doing, `${path}/versions`, { schema });
    });
    return id;
  }

  async #fetchSchema(id: number): Promise<RegisteredSchema> {
    const found = await this.#call(schemaReply, `give the schema ${id}`, `schemas/ids/${id}`);
    const [seen, references] = [new Set<string>(), [] as string[]];
    const follow = async (from: z.infer<typeof schemaReply>): Promise<void> => {
      for (const { subject, version } of from.references ?? []) {
        const path = `subjects/${encodeURIComponent(subject)}/versions/${version}?deleted=true`;
        if (seen.has(path)) continue;
        if (seen.add(path).size > MOST_REFERENCES)
          throw new SluiceError('LIMIT', `The schema ${id} refers to more than ${MOST_REFERENCES} others.`);
        const other = await this.#call(schemaReply, `give version ${version} of ${quoted(subject)}`, path);
        await follow(other);
        references.push(other.schema);
      }
    };
    await follow(found);
    return { type: found.schemaType ?? 'AVRO', schema: found.schema, references };
  }

  async #call<Reply>(shape: z.ZodType<Reply>, doing: string, path: string, body?: object): Promise<Reply> {
    const options = { retries: 3, minTimeout: 200, signal: this.signal };
    const reply = await pRetry(() => this.#send(doing, path, body), {
      ...options,
      shouldRetry: ({ error }) => isTransient(error),
    });
    const { data } = shape.safeParse(reply);
    if (data) return data;
    throw new SluiceError(
      'CATALOG',
      `${this.url} does not answer as a schema registry does.`,
      `Check ${setting('schema-registry')}.`,
    );
  }

  async #send(doing: string, path: string, body?: object): Promise<unknown> {
    const { status, text } = await fetch(`${this.url.replace(/\/+$/, '')}/${path}`, {
      method: body ? 'POST' : 'GET',
      body: body && JSON.stringify(body),
      headers: this.#headers,
      // A redirect could lead the password to another host.
      redirect: 'manual',
      signal: AbortSignal.any([this.signal, AbortSignal.timeout(TIMEOUT_MS)]),
    })
      .then(async (response) => ({ status: response.status, text: await response.text() }))
      .catch((error: Error) => {
        this.signal.throwIfAborted();
        const problem = `No answer came from the schema registry at ${this.url} (${getMessage(error.cause ?? error)}).`;
        throw new SluiceError('CONNECTION', problem, {
          wayOut: 'Check its address and the network.',
          transient: true,
        });
      });
    const reply = parseReply(text);
    if (status < 300) return reply;
    const [code, wayOut] = REFUSALS[status] ?? ['CATALOG'];
    // The refusal of a login may quote it.
    const said =
      status !== 401 && typeof reply?.message === 'string' ? `: ${quoted(reply.message, 300)}` : '';
    const problem = `The schema registry at ${this.url} did not ${doing} (HTTP ${status}${said}).`;
    throw new SluiceError(code, problem, { wayOut, transient: isPassingStatus(status) });
  }
}

function parseReply(text: string): { message?: unknown } | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
