// A tombstone has no value, so where a merge goes by fields of the value, those must come from the record's key.
import { type Batch, createBatch } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { copyValue } from '../../batch/ops/take.ts';
import { createParser, type Parser } from '../../batch/text/parse.ts';
import { valueText } from '../../batch/text/render.ts';
import { JsonRowDecoder } from '../../formats/jsonlines/decode.ts';
import { OPEN_OBJECT, QUOTE } from '../../formats/jsonlines/scan.ts';
import { quoted, setting } from '../../support/errors.ts';
import { getKey, type ValueColumn } from './values/format.ts';
import { createParsers } from './values/json-types.ts';
import { KEY_COLUMN } from './values/key.ts';

/** A producer that keys its records by something else does so for all, so a few rows of each batch show it. */
const COMPARED_ROWS = 16;

export interface Merge {
  /** The source's columns that the targets merge by. Empty where converters hide them. */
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
  private readonly parsePlain: Parser | undefined;

  constructor(
    private readonly merge: Merge,
    all: ValueColumn[],
    values: Batch,
    private readonly keys: Column,
  ) {
    const isNeeded = ({ name }: ValueColumn) => merge.columns.includes(name);
    // Where the key's columns are not known, a key that is an object still fills those that it names.
    this.fields = merge.columns.length > 0 ? all.filter(isNeeded) : all;
    this.needsKey = merge.columns.includes(KEY_COLUMN);
    this.columns = this.fields.map((field) => values.columns[all.indexOf(field)]);
    this.fromKey = createBatch(this.fields, 1);
    const named = this.fields.map((field) => ({ ...field, name: getKey(field), isGiven: true }));
    this.objects = new JsonRowDecoder(named, { leavesOut: 'all', parsers: named.map(createParsers) });
    const isSingle = merge.columns.length > 0 && this.fields.length === 1;
    this.parsePlain = isSingle ? createParser(this.fields[0].type) : undefined;
  }

  /** Says what is wrong with the row of a record that has a value. */
  check(row: number): string | undefined {
    if (this.merge.columns.length === 0) return undefined;
    const lacking = this.findNull(row);
    if (lacking !== undefined) return `: it has no ${quoted(lacking)}, which is part of the merge key.`;
    if (row < COMPARED_ROWS && !this.differs && this.fields.length > 0 && this.keys.valid[row] === 1) {
      const isSame = (column: Column, at: number) =>
        valueText(column, row) === valueText(this.fromKey.columns[at], 0);
      this.differs = !this.readKey(row) || !this.columns.every(isSame);
    }
    return undefined;
  }

  /** Fills a tombstone's row, or says why it cannot. */
  fill(row: number): string | undefined {
    const { merge, columns, fromKey } = this;
    if (columns.length > 0 && !merge.keysDiffer && this.readKey(row)) {
      columns.forEach((column, at) => copyValue(column, row, fromKey.columns[at], 0));
      this.filled++;
    }
    const lacking = merge.columns.length > 0 ? this.findNull(row) : undefined;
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
    const { keys, fromKey, parsePlain } = this;
    if (keys.valid[row] === 0) return false;
    const [column] = fromKey.columns;
    const key = keys.bytes.subarray(keys.offsets[row], keys.offsets[row + 1]);
    const parse = (text: Buffer | string | undefined): boolean => {
      const bytes = typeof text === 'string' ? Buffer.from(text) : text;
      return (
        bytes !== undefined && parsePlain !== undefined && !parsePlain(bytes, 0, bytes.length, column, 0)
      );
    };
    if (keys.type.kind === 'binary')
      return parse(
        key.length === 4
          ? String(key.readInt32BE())
          : key.length === 8
            ? String(key.readBigInt64BE())
            : undefined,
      );
    if (key[0] === OPEN_OBJECT) return this.objects.decode(key, 0, key.length, fromKey, 0) === undefined;
    if (key[0] !== QUOTE || !parsePlain) return parse(key);
    const object = Buffer.from(`{${JSON.stringify(getKey(this.fields[0]))}:${key.toString()}}`);
    return this.objects.decode(object, 0, object.length, fromKey, 0) === undefined;
  }
}
