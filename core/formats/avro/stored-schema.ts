import * as z from 'zod';
import type { Cursor } from '../binary.ts';

/** A file's schema, with its names resolved. */
export type Schema =
  | { type: 'boolean' | 'float' | 'double' }
  | { type: 'int' | 'long'; logicalType?: string }
  | {
      type: 'null' | 'string' | 'bytes' | 'fixed';
      size?: number;
      logicalType?: string;
      precision?: number;
      scale?: number;
    }
  | { type: 'enum'; symbols: string[] }
  | { type: 'array' | 'map'; items: Schema }
  | { type: 'union'; branches: Schema[] }
  | { type: 'record'; fields: RecordField[] };

/** `sqlType` is Sqoop's mark on a field, which says what its plain longs stand for. */
export type RecordField = { name: string; columnName?: string; sqlType: number; schema: Schema };

const MAX_DEPTH = 64;
const PRIMITIVES = /^(null|boolean|int|long|float|double|bytes|string)$/;

const text = z.string().optional().catch(undefined);
const count = z.coerce.number().int().nonnegative().optional();
const definition = z.object({
  type: z.unknown(),
  name: text,
  logicalType: text,
  size: count,
  precision: count,
  scale: count,
  symbols: z.array(z.string()).optional(),
  items: z.unknown().optional(),
  values: z.unknown().optional(),
  fields: z
    .array(z.object({ name: z.string(), type: z.unknown(), columnName: text, sqlType: text }))
    .optional(),
});

/** What Hive makes of a table: a record in its database's namespace, all of whose fields default to NULL. */
const hiveTable = z.object({ namespace: z.string(), fields: z.array(z.object({ default: z.null() })) });

/** Hive 2 leaves no other mark, and knows no timestamp but this one. */
export function isLikeHives(json: unknown): boolean {
  return hiveTable.safeParse(json).success && JSON.stringify(json).includes('"timestamp-millis"');
}

export function parseSchema(json: unknown, named = new Map<string, Schema>(), depth = 0): Schema {
  if (depth > MAX_DEPTH) throw new Error('its schema is nested too deeply');
  const inner = (part: unknown): Schema => parseSchema(part, named, depth + 1);
  if (Array.isArray(json)) return { type: 'union', branches: json.map(inner) };
  const parsed = definition.safeParse(typeof json === 'string' ? { type: json } : json);
  if (!parsed.success) throw new Error('its schema is not an Avro schema');
  const { type, name = '', fields = [], symbols = [], items, values, size, ...logical } = parsed.data;
  const bare = (full: string): string => full.slice(full.lastIndexOf('.') + 1);
  const define = <T extends Schema>(schema: T): T => (named.set(bare(name), schema), schema);
  if (typeof type !== 'string') return inner(type);
  if (PRIMITIVES.test(type)) return { ...logical, type } as Schema;
  if (type === 'fixed') return define({ ...logical, type, size: size ?? 0 });
  if (type === 'enum') return define({ type, symbols });
  if (type === 'array' || type === 'map') return { type, items: inner(items ?? values) };
  if (type === 'record') {
    // Defined before its fields are, since they may refer to it.
    const record = define<Schema & { type: 'record' }>({ type, fields: [] });
    for (const { type, sqlType = 0, ...names } of fields)
      record.fields.push({ ...names, sqlType: Number(sqlType), schema: inner(type) });
    return record;
  }
  const known = named.get(bare(type));
  if (!known) throw new Error(`its schema has the unknown type ${type}`);
  return known;
}

/** Arrays and maps come as counted blocks. A negative count is followed by the block's size. */
export function forEachBlock(cursor: Cursor, read: (count: number) => void): void {
  for (let count = cursor.int(); count !== 0; count = cursor.int()) {
    if (count < 0) cursor.int();
    if (Math.abs(count) > cursor.end - cursor.at) throw new Error('an array is longer than its block');
    read(Math.abs(count));
  }
}

export function skipValue(cursor: Cursor, schema: Schema, depth = 0): void {
  if (depth > MAX_DEPTH) throw new Error('a value is nested too deeply');
  switch (schema.type) {
    case 'null':
      return;
    case 'boolean':
    case 'float':
    case 'double':
      return void cursor.skip({ boolean: 1, float: 4, double: 8 }[schema.type]);
    case 'int':
    case 'long':
    case 'enum':
      return void cursor.varint();
    case 'union': {
      const branch = schema.branches[cursor.int()] as Schema | undefined;
      if (!branch) throw new Error('a value has a type that its union lacks');
      return skipValue(cursor, branch, depth + 1);
    }
    case 'record':
      return schema.fields.forEach((field) => skipValue(cursor, field.schema, depth + 1));
    case 'array':
    case 'map':
      return forEachBlock(cursor, (count) => {
        while (count-- > 0) {
          if (schema.type === 'map') cursor.skip(cursor.int());
          skipValue(cursor, schema.items, depth + 1);
        }
      });
    default:
      cursor.skip(schema.size ?? cursor.int());
  }
}
