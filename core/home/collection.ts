import pMap from 'p-map';
import { quoted, SluiceError } from '../support/errors.ts';
import { getJson, putJson } from '../store/json.ts';
import type { Store } from '../store/store.ts';

type Kind = 'link' | 'job';

const SUFFIX = '.json';
const MAX_NAME_BYTES = 64;

export function checkName(kind: Kind, name: string): void {
  if (name === '' || Buffer.byteLength(name) > MAX_NAME_BYTES || /\p{Cc}|\p{Cs}/u.test(name)) {
    throw new SluiceError(
      'USAGE',
      `${quoted(name)} cannot name a ${kind}: use 1 to ${MAX_NAME_BYTES} bytes and no control characters.`,
    );
  }
}

/** Named JSON documents in a store that several people or machines may change at once. */
export class Collection<Item extends { name: string }> {
  constructor(
    private readonly store: Store,
    private readonly kind: Kind,
    private readonly parse: (value: unknown) => Item,
  ) {}

  async create(item: Item): Promise<void> {
    // The store takes a write of the very same bytes for a retry, and reports success.
    const key = this.#key(item.name);
    const document = this.#document(item);
    if ((await this.store.head(key)) || !(await putJson(this.store, key, document, { ifAbsent: true }))) {
      const problem = `A ${this.kind} named ${quoted(item.name)} already exists.`;
      throw new SluiceError('ALREADY_EXISTS', problem, 'Delete it first, or choose another name.');
    }
  }

  async get(name: string): Promise<Item> {
    const item = await this.#read(this.#key(name));
    if (!item) throw this.#missing(name);
    return item;
  }

  /** Replaces the item of the same name. */
  async update(item: Item): Promise<void> {
    const key = this.#key(item.name);
    const document = this.#document(item);
    const current = await this.store.get(key);
    if (!current) throw this.#missing(item.name);
    if (await putJson(this.store, key, document, { ifMatch: current.etag })) return;
    const problem = `Someone else has just changed the ${this.kind} ${quoted(item.name)}.`;
    throw new SluiceError('CONFLICT', problem, 'Look at it, and try again.');
  }

  async delete(name: string): Promise<void> {
    const key = this.#key(name);
    if (!(await this.store.head(key))) throw this.#missing(name);
    await this.store.delete([key]);
  }

  async list(): Promise<Item[]> {
    const entries = (await this.store.list(`${this.kind}s/`)).filter(({ key }) => key.endsWith(SUFFIX));
    const items = await pMap(entries, ({ key }) => this.#read(key), { concurrency: 16 });
    return items.filter((item) => item !== undefined);
  }

  #key(name: string): string {
    checkName(this.kind, name);
    return `${this.kind}s/${encodeURIComponent(name).replace(/^\./, '%2E')}${SUFFIX}`;
  }

  #document(item: Item): object {
    return { formatVersion: 1, ...this.parse(item) };
  }

  async #read(key: string): Promise<Item | undefined> {
    const stored = await getJson<{ formatVersion?: unknown }>(this.store, key);
    if (!stored) return undefined;
    const { formatVersion, ...item } = stored;
    if (formatVersion === 1) return this.parse(item);
    const problem = `${this.store.location}/${key} is not in format version 1.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Use the version of Sluice that wrote it.');
  }

  #missing(name: string): SluiceError {
    const problem = `There is no ${this.kind} named ${quoted(name)} in ${this.store.location}.`;
    return new SluiceError('NOT_FOUND', problem, `"sluice ${this.kind} --list" names them all.`);
  }
}
