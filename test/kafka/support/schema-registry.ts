// A strict double of Confluent's schema registry, on loopback. It takes only Avro, and keeps each subject BACKWARD compatible.
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import avro from 'avsc';

interface Schema {
  schema: string;
  references?: { name: string; subject: string; version: number }[];
}

class Refusal extends Error {
  constructor(
    readonly errorCode: number,
    message: string,
  ) {
    super(message);
  }
}

export async function startSchemaRegistry(account?: { username: string; password: string }) {
  const schemas: Schema[] = [];
  const subjects = new Map<string, number[]>();
  const requests: { method?: string; url?: string; authorization?: string }[] = [];
  const refuse = (code: number, message: string): never => {
    throw new Refusal(code, message);
  };
  const versionsOf = (subject: string) =>
    subjects.get(subject) ?? refuse(40401, `Subject '${subject}' not found.`);
  const idOf = (subject: string, version: number) =>
    versionsOf(subject)[version - 1] ?? refuse(40402, `Version ${version} not found.`);
  const normalize = ({ schema, references }: Schema): Schema => ({
    schema: JSON.stringify(JSON.parse(schema)),
    ...(references?.length && { references }),
  });
  const find = (wanted: Schema) =>
    schemas.findIndex((each) => JSON.stringify(each) === JSON.stringify(normalize(wanted))) + 1;

  function parse({ schema, references = [] }: Schema, registry = {}, seen = new Set<number>()): avro.Type {
    for (const id of references.map(({ subject, version }) => idOf(subject, version)))
      if (seen.size < seen.add(id).size) parse(schemas[id - 1], registry, seen);
    return avro.Type.forSchema(JSON.parse(schema), { registry });
  }

  function add(subject: string, wanted: Schema, isChecked: boolean): number {
    const versions = subjects.get(subject) ?? [];
    const attempt = <Result>(work: () => Result, code: number, what: string) => {
      try {
        return work();
      } catch (error) {
        return refuse(code, `${what}: ${(error as Error).message}`);
      }
    };
    const type = attempt(() => parse(wanted), 42201, 'Invalid schema');
    if (versions.includes(find(wanted))) return find(wanted);
    if (isChecked && versions.length > 0)
      attempt(
        () => type.createResolver(parse(schemas[versions.at(-1)! - 1])),
        409,
        'Schema being registered is incompatible with an earlier schema',
      );
    const id = find(wanted) || schemas.push(normalize(wanted));
    subjects.set(subject, [...versions, id]);
    return id;
  }

  async function answer(request: IncomingMessage): Promise<object> {
    const { method, url = '', headers } = request;
    requests.push({ method, url, authorization: headers.authorization });
    const login =
      account && `Basic ${Buffer.from(`${account.username}:${account.password}`).toString('base64')}`;
    if (login && headers.authorization !== login) refuse(401, 'Unauthorized');
    if (
      method === 'POST' &&
      !/^application\/(vnd\.schemaregistry(\.v1)?\+)?json$/.test(headers['content-type'] ?? '')
    )
      refuse(415, 'HTTP 415 Unsupported Media Type');
    const [root, name, ...rest] = url.split('?')[0].split('/').slice(1).map(decodeURIComponent);
    const route = `${method} ${root} ${rest.length}`;
    if (route === 'GET schemas 1' && name === 'ids')
      return schemas[Number(rest[0]) - 1] ?? refuse(40403, `Schema ${rest[0]} not found`);
    if (route === 'GET subjects 2' && rest[0] === 'versions') {
      const version = rest[1] === 'latest' ? versionsOf(name).length : Number(rest[1]);
      return { subject: name, version, id: idOf(name, version), ...schemas[idOf(name, version) - 1] };
    }
    if (route === 'POST subjects 1' && rest[0] === 'versions')
      return { id: add(name, (await json(request)) as Schema, true) };
    if (route !== 'POST subjects 0') refuse(404, 'HTTP 404 Not Found');
    const id = find((await json(request)) as Schema);
    const version = versionsOf(name).indexOf(id) + 1 || refuse(40403, 'Schema not found');
    return { subject: name, version, id, ...schemas[id - 1] };
  }

  const server = createServer((request, response) => {
    const send = (status: number, body: object) =>
      response
        .writeHead(status, { 'content-type': 'application/vnd.schemaregistry.v1+json' })
        .end(JSON.stringify(body));
    answer(request).then(
      (body) => send(200, body),
      ({ errorCode = 50001, message }: Refusal) =>
        send(Number(String(errorCode).slice(0, 3)), { error_code: errorCode, message }),
    );
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    subjects,
    /** Registers a schema, whether or not it is compatible, and gives its id. */
    register: (subject: string, schema: unknown, references?: Schema['references']) =>
      add(subject, { schema: JSON.stringify(schema), references }, false),
    schemaOf: (id: number) => JSON.parse(schemas[id - 1].schema),
    /** A value in the wire format, by `avsc`. */
    encode(id: number, value: unknown): Buffer {
      const header = Buffer.alloc(5);
      header.writeInt32BE(id, 1);
      return Buffer.concat([header, parse(schemas[id - 1]).toBuffer(value)]);
    },
    decode: (bytes: Buffer) =>
      bytes[0] === 0
        ? parse(schemas[bytes.readInt32BE(1) - 1]).fromBuffer(bytes.subarray(5))
        : refuse(0, 'Unknown magic byte'),
    close() {
      server.close().closeAllConnections();
    },
  };
}
