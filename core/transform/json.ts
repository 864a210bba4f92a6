import { parse, stringify } from 'lossless-json';
import { Column } from '../batch/column.ts';
import { createParser, parseTypeName } from '../batch/text/parse.ts';
import { valueText } from '../batch/text/render.ts';
import { typeName } from '../batch/types.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { columnIndex, type OpenConverter } from './transform.ts';

const PATH_KEY = /\.?([^.[\]"]+)|\[(\d+)\]|\["([^"]*)"\]/y;
const NOT_JSON = Symbol('not JSON');

/** Adds a typed column for each chosen field of a JSON column. Numbers keep all their digits. */
export const json: OpenConverter<'json'> = (fields, { column, fields: wanted, onFail }) => {
  const index = columnIndex(fields, column, 'json');
  const outputs = wanted.map(({ name, path, as = 'string' }) => {
    const type = parseTypeName(as);
    return {
      field: { name, type },
      path: path === undefined ? [name] : parsePath(path),
      store: createParser(type),
      into: new Column(type, 0),
    };
  });
  return {
    fields: [...fields, ...outputs.map(({ field }) => field)],
    apply({ columns, rows }, status) {
      for (const { into } of outputs) into.reserveRows(rows);
      for (let row = 0; row < rows; row++) {
        const document = status.needsValues(row) ? read(valueText(columns[index], row)) : null;
        if (document === NOT_JSON) status.reject(row, onFail, `column ${quoted(column)} is not JSON`);
        for (const { field, path, store, into } of outputs) {
          const value = path.reduce(member, document);
          const bytes =
            value === null
              ? undefined
              : Buffer.from(typeof value === 'string' ? value : (stringify(value) ?? ''));
          const reason = bytes && store(bytes, 0, bytes.length, into, row);
          if (reason)
            status.reject(
              row,
              onFail,
              `the JSON field for ${quoted(field.name)} is no ${typeName(field.type)}, since it ${reason}`,
            );
          if (!bytes || reason) into.setNull(row);
        }
      }
      return [...columns, ...outputs.map(({ into }) => into)];
    },
  };
};

function read(text: string | null): unknown {
  try {
    return text === null ? null : parse(text, null, { onDuplicateKey: ({ newValue }) => newValue });
  } catch {
    return NOT_JSON;
  }
}

function member(parent: unknown, key: string): unknown {
  const isContainer = Array.isArray(parent)
    ? /^\d+$/.test(key)
    : parent instanceof Object && Object.getPrototypeOf(parent) === Object.prototype;
  return isContainer && Object.hasOwn(parent as object, key)
    ? (parent as Record<string, unknown>)[key]
    : null;
}

function parsePath(path: string): string[] {
  const keys: string[] = [];
  PATH_KEY.lastIndex = /^\$($|[.[])/.test(path) ? 1 : 0;
  while (PATH_KEY.lastIndex < path.length) {
    const match = PATH_KEY.exec(path);
    if (!match)
      throw new SluiceError('USAGE', `${quoted(path)} is not a JSON path.`, 'Write one like a.b[0]["c.d"].');
    keys.push(match[1] ?? match[2] ?? match[3]);
  }
  return keys;
}
