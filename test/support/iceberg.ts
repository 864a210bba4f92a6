// Reads an Iceberg table with none of the product's code: avsc decodes its manifests, and DuckDB its rows.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import { duck } from './duckdb.ts';
import { filesUnder, scratchDirectory } from './scratch.ts';

const DUCK_TYPES = { long: 'bigint', binary: 'blob' };

export class IcebergReader {
  /** `aws` is the double, for a table on S3. `findMetadata` gives the current file, where a catalog has that. */
  constructor(location, aws?, findMetadata?) {
    Object.assign(this, { location, aws, findMetadata });
  }

  static onGlue(aws, database, name, location = aws.glue.table(database, name).StorageDescriptor.Location) {
    return new IcebergReader(
      location,
      aws,
      () => aws.glue.table(database, name)?.Parameters.metadata_location,
    );
  }

  bytes(path) {
    const [, bucket, key] = /^s3:\/\/([^/]+)\/(.*)$/s.exec(path) ?? [];
    return bucket ? Buffer.concat(this.aws.s3.buckets.get(bucket).get(key).chunks) : readFileSync(path);
  }

  /** The path of every file in the table's place. */
  paths() {
    if (!this.location.startsWith('s3:')) return filesUnder(this.location);
    return [...this.aws.s3.objects(this.location).keys()].map((key) => `${this.location}/${key}`);
  }

  metadataPath() {
    if (this.findMetadata) return this.findMetadata();
    const hint = `${this.location}/metadata/version-hint.text`;
    return existsSync(hint) ? `${this.location}/metadata/v${readFileSync(hint)}.metadata.json` : undefined;
  }

  metadata() {
    const path = this.metadataPath();
    return path && JSON.parse(this.bytes(path));
  }

  schema(metadata = this.metadata()) {
    return metadata.schemas.find((schema) => schema['schema-id'] === metadata['current-schema-id']);
  }

  snapshot(metadata = this.metadata()) {
    return metadata?.snapshots.find((each) => each['snapshot-id'] === metadata['current-snapshot-id']);
  }

  #avro(path) {
    return new avro.streams.BlockDecoder().end(this.bytes(path)).toArray();
  }

  /** The manifests of a snapshot, and its data and delete files. */
  async contents(snapshot = this.snapshot()) {
    const manifests = snapshot
      ? (await this.#avro(snapshot['manifest-list'])).map((each) => each.manifest_path)
      : [];
    const entries = (await Promise.all(manifests.map((path) => this.#avro(path)))).flat();
    const files = entries.filter(({ status }) => status !== 2).map(({ data_file }) => data_file);
    const [data, deletes] = [0, 1].map((kind) => files.filter(({ content }) => content === kind));
    return { manifests, data, deletes };
  }

  /** Runs SQL in which `t` is the table. Undefined if it has no file. */
  async query(sql) {
    const metadata = this.metadata();
    const { data, deletes } = await this.contents(this.snapshot(metadata) ?? null);
    if (data.length === 0) return undefined;
    // DuckDB caches a file by its path and the second of its last change, so each look gets new paths.
    const directory = scratchDirectory();
    const copy = (kind) => (file, at) => {
      writeFileSync(join(directory, `${kind}${at}`), this.bytes(file.file_path));
      return `'${join(directory, `${kind}${at}`)}'`;
    };
    const spell = (type) => (type.element ? `${spell(type.element)}[]` : (DUCK_TYPES[type] ?? type));
    const { fields } = this.schema(metadata);
    const columns = fields.map(
      ({ id, name, type }) => `${id}: {name: '${name}', type: '${spell(type)}', default_value: NULL}`,
    );
    const copies = data.map(copy('data'));
    const paths = data.map(({ file_path }, at) => `(${copies[at]}, '${file_path}')`);
    const gone =
      deletes.length > 0
        ? `ANTI JOIN read_parquet([${deletes.map(copy('deletes'))}]) d ON d.file_path = _path AND d.pos = r.file_row_number`
        : '';
    return duck(`WITH t AS (SELECT ${fields.map(({ name }) => `r."${name}"`)}
      FROM read_parquet([${copies}], schema = MAP {${columns}}, filename = true, file_row_number = true) r
      JOIN (VALUES ${paths}) p(_copy, _path) ON _copy = r.filename ${gone}) ${sql}`).finally(() =>
      rmSync(directory, { recursive: true }),
    );
  }

  /** As text, in order. */
  async rows(list = '*') {
    return (await this.query(`SELECT COLUMNS(*)::text FROM (SELECT ${list} FROM t ORDER BY ALL)`)) ?? [];
  }

  /** The files that nothing in the metadata names, but for the checkpoints' own. It fails if one that is named is gone. */
  async orphans() {
    const metadata = this.metadata();
    const named = new Set([this.metadataPath(), `${this.location}/metadata/version-hint.text`]);
    for (const entry of metadata?.['metadata-log'] ?? []) named.add(entry['metadata-file']);
    const present = new Set(this.paths());
    for (const snapshot of metadata?.snapshots ?? []) {
      const { manifests, data, deletes } = await this.contents(snapshot);
      for (const path of [
        snapshot['manifest-list'],
        ...manifests,
        ...[...data, ...deletes].map((file) => file.file_path),
      ]) {
        if (!present.has(path)) throw new Error(`${path} is gone`);
        named.add(path);
      }
    }
    return [...present].filter(
      (path) => !named.has(path) && !/\/_sluice\/(states|seen|quarantine|unreported)\//.test(path),
    );
  }
}
