import fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { uniqueName } from '../support/databases.ts';
import { duck } from '../support/duckdb.ts';
import { IcebergReader } from '../support/iceberg.ts';
import { filesUnder, scratchDirectory } from '../support/scratch.ts';

export const WEEK_AND_A_DAY_MS = 8 * 86_400_000;

/** Sums that move with any lost, doubled or stale row, and that add up when rows are appended. */
export const SUMS = 'count(*), sum(id), sum(id * 1.0 * id), sum(id * 1.0 * version)';
export const toSums = ([row]) => row.map(Number);

/** Files never change in place, so links make a copy that keeps their times. */
function linkTree(from, to) {
  fs.rmSync(to, { recursive: true, force: true });
  for (const file of filesUnder(from)) {
    const copy = to + file.slice(from.length);
    fs.mkdirSync(dirname(copy), { recursive: true });
    fs.linkSync(file, copy);
  }
}

/** A warehouse, its catalog and a home, seen from outside the product. It can be put back as it was. */
export class Lake {
  readonly database = uniqueName('lake');
  readonly disk = join(scratchDirectory(), 'disk');
  readonly bucket = uniqueName('bucket').replace('_', '-');
  readonly root;
  readonly home;
  readonly #aws;
  readonly #savedDisk = scratchDirectory();
  #saved;

  constructor(aws, store, homeStore) {
    this.#aws = aws;
    const places = { local: this.disk, s3: aws.s3.createBucket(this.bucket) };
    this.root = `${places[store]}/lake`;
    this.home = `${places[homeStore]}/home`;
  }

  get #objects() {
    return this.#aws.s3.buckets.get(this.bucket);
  }

  get #uploads() {
    return [...this.#aws.s3.uploads].filter(([, { bucket }]) => bucket === this.bucket);
  }

  owns(call) {
    return call.bucket === this.bucket || call.resources.some((arn) => arn.includes(this.database));
  }

  save() {
    linkTree(this.disk, this.#savedDisk);
    const tables = structuredClone(this.#aws.glue.databases.get(this.database));
    this.#saved = { objects: new Map(this.#objects), tables };
  }

  restore() {
    const { s3, glue, calls } = this.#aws;
    const { objects, tables } = this.#saved;
    linkTree(this.#savedDisk, this.disk);
    s3.buckets.set(this.bucket, new Map(objects));
    for (const [id] of this.#uploads) s3.uploads.delete(id);
    if (tables) glue.databases.set(this.database, structuredClone(tables));
    else glue.databases.delete(this.database);
    calls.length = 0;
  }

  /** Every path and URL, hidden ones included. */
  #all() {
    return [
      ...filesUnder(this.disk),
      ...[...this.#objects.keys()].map((key) => `s3://${this.bucket}/${key}`),
    ];
  }

  /** How many runs have stored a report. */
  reports(home = this.home) {
    const outcomes = this.#all().filter(
      (path) => path.startsWith(home) && path.endsWith('/outcome.json') && !isScratch(path),
    );
    const read = (path) =>
      path.startsWith('s3:')
        ? Buffer.concat(this.#objects.get(path.slice(`s3://${this.bucket}/`.length)).chunks)
        : fs.readFileSync(path);
    return outcomes.filter((path) => 'report' in JSON.parse(read(path))).length;
  }

  /** What a reader finds in a dataset, and how many commit records it has. */
  async look(location) {
    const keys = this.#all().flatMap((path) =>
      path.startsWith(`${location}/`) ? path.slice(location.length + 1) : [],
    );
    if (keys.some((key) => /^(metadata|data|_sluice\/commits)\//.test(key)))
      return this.#lookAtTable(location);
    const data = keys.filter((key) => !/(^|\/)[_.]/.test(key));
    // DuckDB caches a file by its path and the second of its last change, so each look gets new paths.
    const copy = scratchDirectory();
    if (location.startsWith('s3:')) this.#aws.s3.download(location, copy);
    else linkTree(location, copy);
    const files = data.map((key) => `'${copy}/${key}'`);
    const rows =
      data.length > 0 ? await duck(`SELECT ${SUMS} FROM read_parquet([${files}])`) : [[0, 0, 0, 0]];
    fs.rmSync(copy, { recursive: true, force: true });
    return {
      sums: toSums(rows),
      marked: keys.includes('_SUCCESS'),
      commits: keys.filter((key) => key.endsWith('.commit.json')).length,
      directories: [...new Set(data.map(dirname))].filter((name) => name !== '.').sort(),
    };
  }

  openTable(location) {
    if (!location.startsWith('s3:')) return new IcebergReader(location);
    return IcebergReader.onGlue(this.#aws, this.database, basename(location), location);
  }

  /** A table on disk has committed once its metadata file is there, and readers see that once the hint is. */
  async #lookAtTable(location) {
    const table = this.openTable(location);
    const versions = table.paths().map((path) => Number(/\/v(\d+)\.metadata\.json$/.exec(path)?.[1] ?? 0));
    const commits = Math.max(...versions, table.metadata()?.['metadata-log'].length + 1 || 0);
    const rows = (await table.query(`SELECT ${SUMS} FROM t`)) ?? [[0, 0, 0, 0]];
    return { sums: toSums(rows), marked: commits > 0, commits, directories: [] };
  }

  setProperties(location, properties) {
    const table = this.openTable(location);
    const [path, metadata] = [table.metadataPath(), table.metadata()];
    const bytes = Buffer.from(
      JSON.stringify({ ...metadata, properties: { ...metadata.properties, ...properties } }),
    );
    if (!path.startsWith('s3:')) return fs.writeFileSync(path, bytes);
    const key = path.slice(`s3://${this.bucket}/`.length);
    this.#objects.set(key, { ...this.#objects.get(key), chunks: [bytes], size: bytes.length });
  }

  /** The files of Iceberg tables that no snapshot names. */
  async orphans(locations) {
    const tables = locations
      .map((location) => this.openTable(location))
      .filter((table) => table.metadata()?.snapshots);
    return (await Promise.all(tables.map((table) => table.orphans()))).flat();
  }

  /** The partition directories that the catalog has for a table. */
  partitions(table, root = this.root) {
    const file = filesUnder(`${root}/_sluice/catalog`).find((path) => path.endsWith(`${table}.json`));
    if (file) return JSON.parse(fs.readFileSync(file, 'utf8')).partitions.sort();
    const partitions = this.#aws.glue.partitions(this.database, table);
    return partitions
      .map(({ StorageDescriptor }) => StorageDescriptor.Location.split('/').findLast(Boolean))
      .sort();
  }

  /** Ages what a dead run may have left. Uploads without a ticket go, as under a bucket's lifecycle rule. */
  passAWeek() {
    const then = new Date(Date.now() - WEEK_AND_A_DAY_MS);
    for (const path of filesUnder(this.disk).filter(isScratch)) fs.lutimesSync(path, then, then);
    const objects = [...this.#objects].filter(([key]) => isScratch(key));
    for (const [key, object] of objects) this.#objects.set(key, { ...object, modifiedMs: then.getTime() });
    const tickets = objects.map(([, { chunks }]) => Buffer.concat(chunks)).join();
    for (const [id] of this.#uploads) if (!tickets.includes(id)) this.#aws.s3.uploads.delete(id);
  }

  /** What only a run that is under way should have. */
  leftovers() {
    // An upload whose creation went unanswered is empty, and known to nobody.
    const uploads = this.#uploads.filter(([, { parts }]) => parts.size > 0);
    return [...this.#all().filter(isScratch), ...uploads.map(([, { key }]) => `upload of ${key}`)];
  }
}

export function isScratch(path) {
  return /\/\.sluice-|\/_sluice\/(?!log\/|states\/|seen\/|catalog\/|unreported\/|summary\.json)|\/work\/|\/running\//.test(
    path,
  );
}
