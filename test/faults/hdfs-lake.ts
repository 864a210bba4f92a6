import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { IcebergReader } from '../support/iceberg.ts';
import { isScratch, Lake, WEEK_AND_A_DAY_MS } from './lake.ts';

/** A lake on HDFS. It is looked at through a copy on disk, which each look brings up to date. */
export class HdfsLake extends Lake {
  readonly proxy;
  readonly #web;
  readonly #path = `/tmp/${this.database}`;
  readonly #bytes = new Map();
  #saved;

  constructor(aws, web, proxy, { hasHome }) {
    super(aws, 'local', 'local');
    [this.#web, this.proxy] = [web, proxy];
    this.root = `${proxy.url}${this.#path}/lake`;
    if (hasHome) this.home = `${proxy.url}${this.#path}/home`;
  }

  #toCopy = (url) => url.replace(this.proxy.url + this.#path, this.disk);
  #toUrl = (copy) => copy.replace(this.disk, this.proxy.url + this.#path);

  /** Gives every file and directory. */
  async #pull() {
    const tree = await this.#web.tree(this.#path);
    const files = tree.filter(({ type }) => type === 'FILE');
    const isNew = ({ fileId, length }) => this.#bytes.get(fileId)?.length !== length;
    const wanted = files.filter(
      ({ path }) => !isScratch(path) && !/\/home\/.*(?<!outcome\.json)$/.test(path),
    );
    await Promise.all(
      wanted.filter(isNew).map(async (file) => this.#bytes.set(file.fileId, await this.#web.read(file.path))),
    );
    for (const place of [this.root, this.home].filter((each) => each.includes('://')))
      fs.rmSync(this.#toCopy(place), { recursive: true, force: true });
    for (const { path, fileId } of files) {
      const copy = this.#toCopy(this.proxy.url + path);
      fs.mkdirSync(dirname(copy), { recursive: true });
      fs.writeFileSync(copy, this.#bytes.get(fileId) ?? '');
    }
    return tree;
  }

  async save() {
    this.#saved = await this.#pull();
    for (const file of this.#saved)
      if (file.type === 'FILE')
        file.bytes = this.#bytes.get(file.fileId) ?? (await this.#web.read(file.path));
    super.save();
  }

  /** A file that has to be written again gets a new ETag, as after a copy. */
  async restore() {
    super.restore();
    const now = await this.#web.tree(this.#path);
    const isAmong = (files) => (file) =>
      files.some(
        ({ path, fileId, type }) => path === file.path && (fileId === file.fileId || type !== 'FILE'),
      );
    await Promise.all(
      now.filter((file) => !isAmong(this.#saved)(file)).map(({ path }) => this.#web.remove(path)),
    );
    const missing = this.#saved.filter((file) => file.bytes && !isAmong(now)(file));
    await Promise.all(missing.map(({ path, bytes }) => this.#web.write(path, bytes)));
  }

  async reports() {
    await this.#pull();
    return super.reports(this.#toCopy(this.home));
  }

  async look(location) {
    await this.#pull();
    return super.look(this.#toCopy(location));
  }

  openTable(location) {
    const copy = new IcebergReader(this.#toCopy(location));
    return Object.assign(new IcebergReader(this.#toUrl(location)), {
      bytes: (path) => copy.bytes(this.#toCopy(path)),
      paths: () => copy.paths().map(this.#toUrl),
      findMetadata: () => {
        const path = copy.metadataPath() ?? findHintBetweenRenames(copy);
        return path && this.#toUrl(path);
      },
    });
  }

  async setProperties(location, properties) {
    await this.#pull();
    const table = this.openTable(location);
    const metadata = table.metadata();
    const changed = { ...metadata, properties: { ...metadata.properties, ...properties } };
    await this.#web.write(table.metadataPath().slice(this.proxy.url.length), JSON.stringify(changed));
  }

  async orphans(locations) {
    await this.#pull();
    return super.orphans(locations);
  }

  partitions(table) {
    return super.partitions(table, this.#toCopy(this.root));
  }

  async passAWeek() {
    super.passAWeek();
    const times = { op: 'SETTIMES', modificationtime: Date.now() - WEEK_AND_A_DAY_MS };
    // The time of a staged file is part of its ETag, and only that of its directory counts as its age.
    const isAged = ({ path, type }) => isScratch(path) && (type !== 'FILE' || !path.includes('/.sluice-'));
    const aged = (await this.#web.tree(this.#path)).filter(isAged);
    await Promise.all(aged.map(({ path }) => this.#web.call('PUT', path, times)));
  }

  async leftovers() {
    const directories = (await this.#pull()).filter(
      ({ path, type }) => type !== 'FILE' && path.includes('/.sluice-'),
    );
    return [
      ...super.leftovers().map(this.#toUrl),
      ...directories.map(({ path }) => this.proxy.url + path),
    ].map((path) => (this.home.includes('://') ? path : path.replace(this.#toUrl(this.home), this.home)));
  }
}

/** HttpFS replaces the hint by two renames. Iceberg's own reader then takes the newest metadata file, as this does. */
function findHintBetweenRenames(table) {
  if (!table.paths().some((path) => path.endsWith('/.sluice-old'))) return undefined;
  const versions = table.paths().map((path) => Number(/\/v(\d+)\.metadata\.json$/.exec(path)?.[1] ?? 0));
  return join(table.location, `metadata/v${Math.max(...versions)}.metadata.json`);
}
