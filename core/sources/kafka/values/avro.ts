// Avro with a schema registry. Each value names its schema, and the fields of all of them make one set of columns.
import { Column } from '../../../batch/column.ts';
import { createConverter, readsAs, widens } from '../../../batch/ops/cast.ts';
import { valueText } from '../../../batch/text/render.ts';
import { isText } from '../../../batch/text/utf8.ts';
import { type ColumnType, getScalar, indexOfField, sameType } from '../../../batch/types.ts';
import { type StoredColumn, storedColumn } from '../../../formats/avro/decoders.ts';
import { type RecordField, type Schema, skipValue } from '../../../formats/avro/stored-schema.ts';
import type { Decoder } from '../../../formats/avro/scalars.ts';
import { Cursor } from '../../../formats/binary.ts';
import { describeBadValue } from '../../../formats/errors.ts';
import { statedCalendar } from '../../../formats/legacy-calendar.ts';
import { WIRE_HEADER_BYTES } from '../../../kafka/schema-registry.ts';
import { getMessage, setting } from '../../../support/errors.ts';
import {
  countType,
  type Decode,
  getKey,
  type IsWanted,
  nameColumn,
  type ValueColumn,
  type ValueFormat,
} from './format.ts';

/** A schema by its id, or why the registry has none that we can use. */
export type FindSchema = (id: number) => Promise<Schema | string>;

const CALENDAR = statedCalendar('gregorian');
const NO_FRAME = `: the value does not begin with the id of a schema. To keep any value as it is, use ${setting('value-format', 'bytes')}.`;

/** A value that its column cannot hold. */
class Misfit extends Error {}

/** The id that a key or a value begins with, or -1. */
export function readSchemaId(bytes: Buffer, start: number, end: number): number {
  return end - start >= WIRE_HEADER_BYTES && bytes[start] === 0 ? bytes.readInt32BE(start + 1) : -1;
}

/** Its findings are the ids of schemas. Unless `flattens`, a record too is one column. */
export function createAvroFormat(findSchema: FindSchema, isWanted: IsWanted, flattens = true): ValueFormat {
  const load = async (findings: string[]) => {
    const versions = new Map<number, StoredColumn[] | string>();
    for (const id of findings.map(Number).sort((a, b) => a - b)) {
      const schema = await findSchema(id);
      versions.set(id, typeof schema === 'string' ? schema : listFields(schema, flattens));
    }
    return versions;
  };

  return {
    survey(bytes, start, end, findings) {
      const id = readSchemaId(bytes, start, end);
      if (id >= 0) findings.add(String(id));
    },

    async chooseColumns(known, findings) {
      const columns = [...known];
      for (const version of (await load(findings)).values()) {
        for (const { field } of typeof version === 'string' ? [] : version) {
          const index = findColumn(columns, version as StoredColumn[], field.name);
          const { type, jdbcType } = field;
          if (index < 0 && isWanted(field.name))
            columns.push({ ...nameColumn(field.name, columns), type, jdbcType });
          if (index < 0 || columns[index].isGiven) continue;
          const wider = join(columns[index].type, type, index < known.length);
          if (!sameType(wider, columns[index].type))
            columns[index] = { ...columns[index], type: wider, jdbcType: undefined };
        }
      }
      return columns;
    },

    async openDecoder(columns, findings, batch) {
      const decoders = new Map<number, Decode>();
      for (const [id, version] of await load(findings))
        decoders.set(
          id,
          typeof version === 'string' ? () => `: ${version}` : openVersion(version, columns, batch.columns),
        );
      let [lastId, last]: [number, Decode | undefined] = [-1, undefined];
      return (bytes, start, end, row) => {
        const id = readSchemaId(bytes, start, end);
        if (id !== lastId) last = decoders.get((lastId = id));
        return last ? last(bytes, start + WIRE_HEADER_BYTES, end, row) : NO_FRAME;
      };
    },
  };
}

function listFields(schema: Schema, flattens: boolean): StoredColumn[] {
  const fields: RecordField[] =
    flattens && schema.type === 'record' ? schema.fields : [{ name: 'value', sqlType: 0, schema }];
  return fields.map((field) => storedColumn({ ...field, name: field.columnName ?? field.name }, CALENDAR));
}

/** A name in another letter case is the same column, unless the schema has both. */
function findColumn(columns: ValueColumn[], version: StoredColumn[], name: string): number {
  const index = indexOfField(
    columns.map((column) => ({ name: getKey(column) })),
    name,
  );
  const key = index < 0 ? name : getKey(columns[index]);
  return key !== name && version.some(({ field }) => field.name === key) ? -1 : index;
}

/** A type for the values of both. One that a target `isStored` in changes only as far as the old files can still be read. */
function join(own: ColumnType, other: ColumnType, isStored: boolean): ColumnType {
  if (widens(own, other) && (!isStored || readsAs(own, other))) return other;
  if (isStored || widens(other, own)) return own;
  return { kind: [own, other].some((type) => type.kind === 'binary') ? 'binary' : 'string' };
}

function openVersion(version: StoredColumn[], columns: ValueColumn[], into: readonly Column[]): Decode {
  const indexes = version.map(({ field }) => findColumn(columns, version, field.name));
  const targets = indexes.map((index) => into[index]);
  const decoders = version.map((stored, at): Decoder =>
    indexes[at] < 0
      ? (cursor) => skipValue(cursor, stored.schema)
      : createDecoder(stored, columns[indexes[at]]),
  );
  const absent = into.filter((column) => !targets.includes(column));
  const texts = targets.filter((column) => column && getScalar(column.type).kind === 'string');
  let cursor = new Cursor(Buffer.alloc(0));
  return (bytes, start, end, row) => {
    if (cursor.bytes !== bytes) cursor = new Cursor(bytes);
    cursor.at = start;
    cursor.end = end;
    try {
      for (let at = 0; at < decoders.length; at++) decoders[at](cursor, targets[at], row);
    } catch (error) {
      return error instanceof Misfit
        ? error.message
        : `: the value does not fit its Avro schema: ${getMessage(error)}.`;
    }
    if (cursor.at !== end) return ': the value does not end where its Avro schema does.';
    for (let at = 0; at < texts.length; at++)
      if (!holdsText(texts[at], row)) return ': the value has a string that is not UTF-8.';
    for (let at = 0; at < absent.length; at++) absent[at].setNull(row);
    return undefined;
  };
}

function holdsText({ items, offsets, bytes }: Column, row: number): boolean {
  if (!items) return isText(bytes, offsets[row], offsets[row + 1]);
  for (let item = offsets[row]; item < offsets[row + 1]; item++) if (!holdsText(items, item)) return false;
  return true;
}

/** Converts each value exactly, where the column has another type than the field. */
function createDecoder({ field, decode }: StoredColumn, wanted: ValueColumn): Decoder {
  if (sameType(field.type, wanted.type)) return decode;
  const isCount = wanted.perSecond !== undefined && field.type.kind !== 'timestamp';
  const convert = createConverter(field.type, isCount ? countType(wanted.perSecond!) : wanted.type);
  const value = new Column(field.type, 1);
  return (cursor, column, row) => {
    decode(cursor, value, 0);
    const reason = value.valid[0] === 0 ? void column.setNull(row) : convert(value, 0, column, row);
    if (reason !== undefined) throw new Misfit(describeBadValue(wanted, valueText(value, 0)!, reason));
  };
}
