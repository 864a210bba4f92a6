// Avro with a schema registry. Each value names its schema, and the fields of all of them make one set of columns.
import type { Column } from '../../../batch/column.ts';
import { readsAs, widens } from '../../../batch/ops/cast.ts';
import { type ColumnType, indexOfField, sameType } from '../../../batch/types.ts';
import { type StoredColumn, storedColumn } from '../../../formats/avro/decoders.ts';
import type { RecordField, Schema } from '../../../formats/avro/stored-schema.ts';
import { statedCalendar } from '../../../formats/legacy-calendar.ts';
import { WIRE_HEADER_BYTES } from '../../../kafka/schema-registry.ts';
import { setting } from '../../../support/errors.ts';
import { openRecordDecoder } from './avro-record.ts';
import {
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

/** The id that a key or a value begins with, or -1. */
export function readSchemaId(bytes: Buffer, start: number, end: number): number {
  if (end - start < WIRE_HEADER_BYTES || bytes[start] !== 0) return -1;
  return (bytes[start + 1] << 24) | (bytes[start + 2] << 16) | (bytes[start + 3] << 8) | bytes[start + 4];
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

function openVersion(version: StoredColumn[], fields: ValueColumn[], columns: readonly Column[]): Decode {
  const indexes = version.map(({ field }) => findColumn(fields, version, field.name));
  const matches = indexes.map((index, at) => ({
    stored: version[at],
    wanted: index < 0 ? undefined : { field: fields[index], column: columns[index] },
  }));
  return openRecordDecoder(
    matches,
    columns.filter((_, index) => !indexes.includes(index)),
  );
}
