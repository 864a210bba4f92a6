// A tombstone has no value, so where a merge goes by fields of the value, those must come from the record's key.
import { type Batch, createBatch } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { copyValue } from '../../batch/ops/take.ts';
import { createParser, type Parser } from '../../batch/text/parse.ts';
import { JsonRowDecoder } from '../../formats/jsonlines/decode.ts';
import { OPEN_OBJECT, QUOTE } from '../../formats/jsonlines/scan.ts';
import { type KeyOrder, keyOrder } from '../../shuffle/key-table.ts';
import { quoted, setting } from '../../support/errors.ts';
import { getKey, type ValueColumn } from './values/format.ts';
import { createParsers } from './values/json-types.ts';
import { KEY_COLUMN } from './values/key.ts';

export interface Merge {
  /** The source's columns that the targets merge by. Empty where a module makes the key. */
  columns: string[];
  /** Records have shown that their keys are something else. */
  keysDiffer?: boolean;
}

export class MergeKey {
  /** Whether a record's key has differed from the fields of its value, and how often the one has stood for the other. */
  differs = false;
  filled = 0;
  private readonly needsKey: boolean;
  private readonly fields: ValueColumn[];
  private readonly columns: Column[];
  private readonly fromKey: Batch;
  private readonly objects: JsonRowDecoder;
  private readonly compare: KeyOrder;
  private readonly parsePlain: Parser | undefined;

  constructor(
    private readonly merge: Merge,
    all: ValueColumn[],
    values: Batch,
    private readonly keys: Column,
  ) {
    const isNeeded = ({ name }: ValueColumn) => merge.columns.includes(name);
    this.fields = all.filter(isNeeded);
    this.needsKey = merge.columns.includes(KEY_COLUMN);
    this.columns = this.fields.map((field) => values.columns[all.indexOf(field)]);
    this.fromKey = createBatch(this.fields, 1);
    const named = this.fields.map((field) => ({ ...field, name: getKey(field), isGiven: true }));
    this.objects = new JsonRowDecoder(named, { leavesOut: 'all', parsers: named.map(createParsers) });
    this.parsePlain = this.fields.length === 1 ? createParser(this.fields[0].type) : undefined;
    this.compare = keyOrder(this.fields);
  }

  /** Says what is wrong with the row of a record that has a value. */
  check(row: number): string | undefined {
    const lacking = this.findNull(row);
    if (lacking !== undefined) return `: it has no ${quoted(lacking)}, which is part of the merge key.`;
    if (!this.differs && this.fields.length > 0 && this.keys.valid[row] === 1)
      this.differs = !this.readKey(row) || this.compare(this.columns, row, this.fromKey.columns, 0) !== 0;
    return undefined;
  }

  /** Fills a tombstone's row, or says why it cannot. */
  fill(row: number): string | undefined {
    const { merge, columns, fromKey } = this;
    if (columns.length > 0 && !merge.keysDiffer && this.readKey(row)) {
      columns.forEach((column, at) => copyValue(column, row, fromKey.columns[at], 0));
      this.filled++;
    }
    const lacking = this.findNull(row);
    if (lacking === undefined) return undefined;
    if (this.keys.valid[row] === 0)
      return ': it has neither a key nor a value, so it names no row to delete.';
    return `: it is a tombstone, and the topic's keys do not give ${quoted(lacking)}, so it names no row to delete. To merge by the keys themselves, use ${setting('merge-key', KEY_COLUMN)}.`;
  }

  private findNull(row: number): string | undefined {
    if (this.needsKey && this.keys.valid[row] === 0) return KEY_COLUMN;
    for (let at = 0; at < this.columns.length; at++)
      if (this.columns[at].valid[row] === 0) return this.fields[at].name;
    return undefined;
  }

  /** A key is an object with the fields, or the one field's value: as text, as JSON, or as a number of Java's. */
  private readKey(row: number): boolean {
    const { valid, bytes, offsets, type } = this.keys;
    if (valid[row] === 0) return false;
    const start = offsets[row];
    const end = offsets[row + 1];
    if (type.kind === 'binary') {
      if (end - start !== 4 && end - start !== 8) return false;
      const text = Buffer.from(
        String(end - start === 4 ? bytes.readInt32BE(start) : bytes.readBigInt64BE(start)),
      );
      return this.readPlain(text, 0, text.length);
    }
    if (bytes[start] === OPEN_OBJECT && this.readObject(bytes, start, end)) return true;
    if (bytes[start] === QUOTE && this.parsePlain) {
      const object = Buffer.from(
        `{${JSON.stringify(getKey(this.fields[0]))}:${bytes.toString('utf8', start, end)}}`,
      );
      if (this.readObject(object, 0, object.length)) return true;
    }
    return this.readPlain(bytes, start, end);
  }

  private readObject(bytes: Buffer, start: number, end: number): boolean {
    return this.objects.decode(bytes, start, end, this.fromKey, 0, true) === undefined;
  }

  private readPlain(bytes: Buffer, start: number, end: number): boolean {
    return (
      this.parsePlain !== undefined &&
      this.parsePlain(bytes, start, end, this.fromKey.columns[0], 0) === undefined
    );
  }
}
