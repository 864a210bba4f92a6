import type { ByteSink, ByteSource } from '../batch/bytes.ts';

export interface Entry {
  key: string;
  size: number;
  /** Changes whenever the content does. */
  etag: string;
  modifiedMs: number;
}

/** Bytes that are stored but not yet visible. Plain JSON: any process can complete or discard them. */
export interface Staged {
  key: string;
  size: number;
  /** What the store needs to find the bytes again. */
  handle: string;
}

export interface Upload extends ByteSink {
  finish(): Promise<Staged>;
  /** Leaves no trace, before or after `finish`. Never fails. */
  discard(): Promise<void>;
}

export interface PutOptions {
  ifAbsent?: boolean;
  ifMatch?: string;
  /** Skips the flush to disk, for what need not outlive a power cut. */
  temporary?: boolean;
}

/** What code outside a store may know about its kind. Test a trait, never the form of a location. */
export interface StoreTraits {
  /** Equal for two locations on the same kind of store. */
  scheme: string;
  /** Its locations are paths on this machine: calls cross no network, and files have owners and modes. */
  isLocal: boolean;
  /** The catalog that holds its tables by default. */
  catalog: 'glue' | 'local';
}

/** One entry of the registry in `kinds.ts`. Every run loads it, so only `open` may import the store's client. */
export interface StoreKind {
  traits: StoreTraits;
  /** Gives the one spelling of a URL's location, with no trailing slash, or refuses the URL. */
  resolve(url: { text: string; authority: string; path: string }): string;
  /** The absolute path under which relative ones lie, where the default filesystem is a whole store. Default: its root. */
  workingDirectory?(): string;
  open(location: string): Promise<Store>;
}

/** The objects under one location. Keys are relative to it and use `/`. Every failure is a SluiceError. */
export interface Store {
  /** A URL or an absolute path, with no trailing slash. */
  readonly location: string;
  readonly traits: StoreTraits;
  /** The store of a directory in this one, as private as this one is. */
  at(directory: string): Store;
  get(key: string): Promise<{ bytes: Buffer; etag: string } | undefined>;
  head(key: string): Promise<Entry | undefined>;
  /** Everything under a directory (`''` or ending in `/`), at any depth, in key order, but for `except`. */
  list(directory: string, except?: string): Promise<Entry[]>;
  /** Up to `limit` of the names directly in a directory, in any order. It is quick however much lies below. */
  listNames(directory: string, limit: number): Promise<string[]>;
  open(entry: Pick<Entry, 'key' | 'size'> & Partial<Entry>): ByteSource;
  /** Atomic. False when the condition does not hold; true when a retry meets this call's own write. */
  put(key: string, bytes: Uint8Array, options?: PutOptions): Promise<boolean>;
  /** Missing keys are fine. Directories left empty go too. */
  delete(keys: readonly string[]): Promise<void>;
  /** Removes the puts that killed processes left half done under a directory, which no listing shows. */
  sweep(directory: string): Promise<void>;

  /** This place, for a service that lets nobody list or delete there. What it notes of its uploads goes to `own`. */
  notingIn?(own: Store): Store;
  /** Starts an invisible upload to `key`, on behalf of a run. */
  stage(key: string, run: string): Promise<Upload>;
  /** Makes staged bytes visible. Repeatable; undefined if they are gone and were never completed. */
  complete(staged: Staged): Promise<Entry | undefined>;
  discard(staged: Staged): Promise<void>;
  /** Discards every uncompleted upload of a run, those of workers that died included. Naming the completed saves calls. */
  discardRun(run: string, completed?: readonly Staged[]): Promise<void>;
  /** The runs that left uploads here and will not come back for them. */
  abandonedRuns(): Promise<string[]>;
}
