// An Iceberg REST catalog that asks for credentials. `npm run test:interop` meets Iceberg's own handlers, which ask for none.
import { createHash, createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll } from 'vitest';
import { createMetadata } from '../../core/iceberg/metadata.ts';
import { applyUpdates, redefine } from '../../core/iceberg/updates.ts';
import { IcebergReader } from './iceberg.ts';

class RestCatalog {
  tables = new Map();
  namespaces = new Set();
  requests = [];
  /** What a request must carry: a `token`, one that was issued for a `credential`, or a signature for `signingName`. */
  demands = {};
  /** Runs after a commit is made, and may answer with a status or `dropped` in its place. */
  afterCommit;
  /** Gives the place of a new table that asks for none. */
  place;
  server = createServer((request, response) =>
    this.#answer(request).then(
      ([status, body]) =>
        status === 'dropped'
          ? response.destroy()
          : response.writeHead(status).end(JSON.stringify(body ?? {})),
      (error) => response.writeHead(400).end(JSON.stringify({ error: { message: String(error) } })),
    ),
  );

  get url() {
    return `http://127.0.0.1:${this.server.address().port}`;
  }

  reader(label, aws?) {
    const reader = new IcebergReader(this.tables.get(label).location, aws, () => label);
    return Object.assign(reader, { metadata: () => this.tables.get(label) });
  }

  async #answer(request) {
    const body = await text(request);
    const url = new URL(request.url, this.url);
    const path = url.pathname.replace(/^(\/iceberg)?\/v1\//, '');
    this.requests.push(`${request.method} ${path}`);
    if (path === 'oauth/tokens') {
      const form = new URLSearchParams(body);
      if (`${form.get('client_id')}:${form.get('client_secret')}` !== this.demands.credential)
        return [401, { error: body }];
      return [200, { access_token: (this.demands.token = randomUUID()) }];
    }
    if (!this.#isAllowed(request, url, body))
      return [401, { error: { message: `Refused ${request.headers.authorization}` } }];
    if (path === 'config')
      return [
        200,
        { overrides: { prefix: encodeURIComponent(url.searchParams.get('warehouse') ?? 'main') } },
      ];
    const [, , namespace, , name] = path.split('/').map(decodeURIComponent);
    const given = body && JSON.parse(body);
    if (namespace === undefined) return [this.namespaces.add(given.namespace[0]) && 200];
    if (!this.namespaces.has(namespace)) return [404];
    if (name === undefined) return this.#create(`${namespace}.${given.name}`, given);
    const label = `${namespace}.${name}`;
    if (!this.tables.has(label)) return [404];
    return given ? this.#commit(label, given) : [200, { metadata: this.tables.get(label) }];
  }

  #create(label, { location, schema, 'partition-spec': spec, properties }) {
    if (this.tables.has(label)) return [409];
    const empty = createMetadata(location ?? this.place(label));
    const lastColumnId = Math.max(...schema.fields.flatMap(({ id, type }) => [id, type['element-id'] ?? 0]));
    const updates = redefine(empty, { schema, partitions: spec.fields, lastColumnId });
    this.tables.set(label, { ...applyUpdates(empty, updates), properties });
    return [200];
  }

  #commit(label, { requirements, updates }) {
    const metadata = this.tables.get(label);
    const holds = ({ type, ref, 'snapshot-id': id }) =>
      type !== 'assert-ref-snapshot-id' || (metadata.refs[ref]?.['snapshot-id'] ?? null) === id;
    if (!requirements.every(holds)) return [409];
    this.tables.set(label, JSON.parse(JSON.stringify(applyUpdates(metadata, updates))));
    return [this.afterCommit?.() ?? 200];
  }

  /** The signature is worked out here from AWS's description of it, and not by the library that the product uses. */
  #isAllowed({ method, headers }, url, body) {
    const { token, credential, signingName } = this.demands;
    if (!signingName) return !(token || credential) || headers.authorization === `Bearer ${token}`;
    const [, scope, names, signature] =
      /Credential=[^/]+\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(headers.authorization ?? '') ?? [];
    if (!scope?.endsWith(`/${signingName}/aws4_request`)) return false;
    const hash = (value) => createHash('sha256').update(value).digest('hex');
    const query = [...url.searchParams].map((pair) => pair.map(encodeURIComponent).join('=')).join('&');
    const signed = names
      .split(';')
      .map((name) => `${name}:${headers[name]}\n`)
      .join('');
    const path = url.pathname.split('/').map(encodeURIComponent).join('/');
    const canonical = [method, path, query, signed, names, hash(body)].join('\n');
    const parts = [
      ...scope.split('/'),
      ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, hash(canonical)].join('\n'),
    ];
    return (
      parts
        .reduce((key, part) => createHmac('sha256', key).update(part).digest(), 'AWS4test')
        .toString('hex') === signature
    );
  }
}

export function useRestCatalog() {
  const catalog = new RestCatalog();
  beforeAll(() => once(catalog.server.listen(0, '127.0.0.1'), 'listening'));
  afterEach(() => void Object.assign(catalog, { demands: {}, afterCommit: undefined }));
  afterAll(() => catalog.server.close().closeAllConnections());
  return catalog;
}
