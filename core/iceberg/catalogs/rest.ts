// A table of an Iceberg REST catalog, which checks and applies changes itself. S3 Tables is one.
import { type Metadata, MAIN, toMetadata } from '../metadata.ts';
import type { Definition } from '../updates.ts';
import type { IcebergCatalog, LoadedTable, Swap, TableAddress } from './catalog.ts';
import { RestClient, type RestSettings } from './rest-client.ts';

/** So that the tables of a run share one configuration and one token. */
const clients = new Map<string, RestClient>();

export class RestCatalog implements IcebergCatalog {
  readonly isManaged: boolean;
  readonly #client: RestClient;
  readonly #tables: string;
  readonly #path: string;

  constructor(
    private readonly table: TableAddress,
    given: RestSettings,
  ) {
    const settings = toS3Tables(given.address) ?? given;
    this.isManaged =
      settings.signingName === 's3tables' || /:s3tablescatalog\//.test(settings.warehouse ?? '');
    const key = JSON.stringify(settings);
    if (!clients.has(key)) clients.set(key, new RestClient(settings));
    this.#client = clients.get(key)!;
    this.#tables = `namespaces/${encodeURIComponent(table.database)}/tables`;
    this.#path = `${this.#tables}/${encodeURIComponent(table.name)}`;
  }

  async load(): Promise<LoadedTable | undefined> {
    const { status, body } = await this.#client.call(this.#path, [404]);
    if (status === 404) return undefined;
    const { metadata, 'metadata-location': file = this.#path } = (body ?? {}) as {
      metadata?: unknown;
      'metadata-location'?: string;
    };
    return { metadata: toMetadata(metadata, file), file };
  }

  /** Not every catalog can stage a table, and one that does not exist has no place for its files. */
  async create({ schema, partitions }: Definition, properties: Record<string, string>): Promise<void> {
    const { database, name, location } = this.table;
    const request = {
      name,
      location: this.isManaged ? undefined : location,
      schema: { ...schema, 'schema-id': 0 },
      'partition-spec': { 'spec-id': 0, fields: partitions },
      'stage-create': false,
      properties: { ...properties, 'format-version': '2' },
    };
    if ((await this.#client.call(this.#tables, [404, 409], request)).status !== 404) return;
    await this.#client.call('namespaces', [409], { namespace: [database], properties: {} });
    await this.#client.call(this.#tables, [409], request);
  }

  async swap(base: LoadedTable | undefined, { updates }: Swap): Promise<boolean> {
    const identifier = { namespace: [this.table.database], name: this.table.name };
    const request = { identifier, requirements: listRequirements(base!.metadata), updates };
    return (await this.#client.call(this.#path, [404, 409], request)).status < 300;
  }
}

function listRequirements(metadata: Metadata): object[] {
  const same = (name: string, value: number): object => ({ type: `assert-${name}`, [name]: value });
  return [
    { type: 'assert-table-uuid', uuid: metadata['table-uuid'] },
    ...[...new Set([MAIN, ...Object.keys(metadata.refs)])].map((ref) => ({
      type: 'assert-ref-snapshot-id',
      ref,
      'snapshot-id': metadata.refs[ref]?.['snapshot-id'] ?? null,
    })),
    same('current-schema-id', metadata['current-schema-id']),
    same('last-assigned-field-id', metadata['last-column-id']),
    same('default-spec-id', metadata['default-spec-id']),
    same('last-assigned-partition-id', metadata['last-partition-id']),
  ];
}

function toS3Tables(address: string): RestSettings | undefined {
  const [, partition, region] = /^arn:([\w-]+):s3tables:([a-z\d-]+):/.exec(address) ?? [];
  if (region === undefined) return undefined;
  const { AWS_ENDPOINT_URL_S3TABLES, AWS_ENDPOINT_URL } = process.env;
  const usual = `https://s3tables.${region}.amazonaws.com${partition === 'aws-cn' ? '.cn' : ''}`;
  const endpoint = (AWS_ENDPOINT_URL_S3TABLES || AWS_ENDPOINT_URL || usual).replace(/\/+$/, '');
  return { address: `${endpoint}/iceberg`, warehouse: address, signingName: 's3tables', region };
}
