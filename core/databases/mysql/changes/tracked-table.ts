import { quoted } from '../../../support/errors.ts';
import { type TableChanges, type WatchedTable, TOO_MANY_CHANGES } from '../../change-log.ts';
import type { Effect } from './cascades.ts';
import { type CatalogColumn, type CatalogTable, findColumn } from './catalog.ts';
import { findKeyType } from './key-types.ts';
import { LoggedKeys } from './logged-keys.ts';
import { ABSENT, type Change, type Image, type RowListener } from './row-images.ts';
import type { Layout } from './table-map.ts';

/** Those whose rows change only by statements on the table itself, and outlast a restart. */
const LOGGED_ENGINES = /^(innodb|myisam|aria|rocksdb|archive)$/;
/** Without an index, each statement that asks for keys reads the whole table. */
const MAX_UNINDEXED_KEYS = 1000;
const COUNTING_STEP_BYTES = 32 * 1024;

const NO_KEY_IN_LOG = 'The binary log has a changed row of it without a usable key.';

/** What the log shows of a table that is watched, or that a cascade to a watched one may start from. */
export class TrackedTable implements RowListener {
  /** Present while they are being gathered. */
  keys: LoggedKeys | undefined;
  readonly effect: Effect = { deleted: false, updated: new Set() };
  /** Whether DDL has named it. */
  isAltered = false;
  #scan: string | undefined;
  /** Why any change calls for a scan. */
  #keyless: string | undefined;
  #maxKeys = 0;
  #counted = COUNTING_STEP_BYTES;
  /** The columns that foreign keys refer to, less those that are known to have changed. */
  #referenced: CatalogColumn[] = [];
  #mayCascade = false;
  /** Whether the log shows an update that foreign keys could have acted on. */
  hasUpdate = false;

  /** `onGrowth` is called now and then while its keys take more memory. */
  constructor(
    readonly table: CatalogTable,
    private readonly onGrowth: () => void,
  ) {}

  get hasSnapshots(): boolean {
    return /^(innodb|rocksdb)$/.test(this.table.engine);
  }

  watch({ key = this.table.primaryKey, maxKeys }: WatchedTable): void {
    const { engine, indexed } = this.table;
    if (!LOGGED_ENGINES.test(engine))
      return this.scan(`The binary log may miss changes to a table of the engine ${quoted(engine)}.`);
    const columns = key.flatMap((name) => findColumn(this.table, name) ?? []);
    const types = columns.flatMap((column) => (!column.isVirtual && findKeyType(column)) || []);
    this.#maxKeys = columns.some(({ name }) => indexed.includes(name))
      ? maxKeys
      : Math.min(maxKeys, MAX_UNINDEXED_KEYS);
    if (key.length === 0) this.#keyless = 'It has changed, and has no key.';
    else if (types.length < key.length)
      this.#keyless = 'It has changed, and its key cannot be taken from the binary log.';
    else this.keys = new LoggedKeys(columns, types);
  }

  /** Has updates of these columns noticed. */
  refer(names: string[]): void {
    for (const column of names.flatMap((name) => findColumn(this.table, name) ?? []))
      if (!this.#referenced.includes(column)) this.#referenced.push(column);
  }

  /** The first reason stands. */
  scan(reason: string): void {
    this.#scan ??= reason;
    this.keys = undefined;
  }

  fits(layout: Layout): boolean {
    return (
      this.table.columns.every(({ index }) => index < layout.sizes.length) &&
      this.keys?.fits(layout) !== false
    );
  }

  /** Notes an event, and tells whether its rows should be read. */
  onChange(change: Change, mayCascade: boolean, isReadable: boolean): boolean {
    if (this.#keyless) this.scan(this.#keyless);
    if (!isReadable)
      this.scan("The binary log has its rows in a form that does not match the table's definition.");
    this.#mayCascade = mayCascade && change === 'update';
    this.hasUpdate ||= this.#mayCascade;
    this.effect.deleted ||=
      (mayCascade && change === 'delete') || (this.#mayCascade && this.table.isVersioned);
    if (this.#mayCascade && !isReadable) this.effect.updated = 'any';
    return isReadable && (this.keys !== undefined || (this.#mayCascade && this.#referenced.length > 0));
  }

  onRow(bytes: Buffer, row: Image, after?: Image): void {
    if (after && this.#mayCascade) {
      for (const column of this.#referenced)
        if (differs(bytes, row, after, column.index)) this.#noteUpdate(column);
    }
    const { keys } = this;
    if (!keys) return;
    let isRekeyed = false;
    if (after) for (const index of keys.indexes) isRekeyed ||= differs(bytes, row, after, index);
    if (!keys.add(bytes, row, row) || (isRekeyed && !keys.add(bytes, after!, row))) this.scan(NO_KEY_IN_LOG);
    else if (keys.set.count > this.#maxKeys) this.scan(TOO_MANY_CHANGES);
    else if (keys.set.byteLength > this.#counted) this.#count(keys);
  }

  onDropped(column: number): void {
    if (this.keys?.indexes.includes(column)) this.scan(NO_KEY_IN_LOG);
  }

  #noteUpdate(column: CatalogColumn): void {
    if (this.effect.updated !== 'any') this.effect.updated.add(column.name.toLowerCase());
    this.#referenced = this.#referenced.filter((other) => other !== column);
  }

  #count(keys: LoggedKeys): void {
    this.#counted = keys.set.byteLength + COUNTING_STEP_BYTES;
    this.onGrowth();
  }

  finish(): TableChanges {
    const { fingerprint } = this.table;
    if (this.#scan) return { fingerprint, scan: this.#scan };
    if (!this.keys?.set.count) return { fingerprint };
    const keys = this.keys.finish();
    this.keys = undefined;
    return keys ? { fingerprint, keys } : { fingerprint, scan: NO_KEY_IN_LOG };
  }
}

/** Whether an update may have changed a column. A minimal image has just those that it set. */
function differs(bytes: Buffer, before: Image, after: Image, column: number): boolean {
  const [was, is] = [before.starts[column], after.starts[column]];
  if (was < 0 || is < 0) return is !== ABSENT && is !== was;
  const length = before.ends[column] - was;
  if (after.ends[column] - is !== length) return true;
  for (let at = 0; at < length; at++) if (bytes[was + at] !== bytes[is + at]) return true;
  return false;
}
