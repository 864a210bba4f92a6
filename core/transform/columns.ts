import { createCaster } from '../batch/ops/cast.ts';
import { Column } from '../batch/column.ts';
import { repeated } from '../batch/ops/constant.ts';
import { withoutDelimiters } from '../batch/text/hive-delimiters.ts';
import { parseTypeName } from '../batch/text/parse.ts';
import { type ColumnType, type Field, sameType, typeName } from '../batch/types.ts';
import { quoted } from '../support/errors.ts';
import type { RowStatus } from './row-status.ts';
import { columnIndex, type Literal, literal, type OpenConverter, type Transform } from './transform.ts';

export const select: OpenConverter<'select' | 'drop'> = (fields, { type, columns }) => {
  const named = columns.map((name) => columnIndex(fields, name, type));
  const kept = type === 'select' ? named : [...fields.keys()].filter((index) => !named.includes(index));
  return {
    fields: kept.map((index) => fields[index]),
    apply: (batch) => kept.map((index) => batch.columns[index]),
  };
};

export const rename: OpenConverter<'rename'> = (fields, { columns }) => {
  const names = new Map(
    Object.entries(columns).map(([from, to]) => [columnIndex(fields, from, 'rename'), to]),
  );
  return {
    fields: fields.map((field, index) => ({ ...field, name: names.get(index) ?? field.name })),
    apply: (batch) => batch.columns,
  };
};

export const cast: OpenConverter<'cast'> = (fields, { columns, onFail }) => {
  const types = new Map(
    Object.entries(columns).map(([name, type]) => [columnIndex(fields, name, 'cast'), parseTypeName(type)]),
  );
  const result = fields.map((field, index) => {
    const type = types.get(index) ?? field.type;
    return sameType(type, field.type) ? field : { name: field.name, type };
  });
  let current: RowStatus;
  const convert = createCaster(fields, result, {
    hideValues: true,
    onFailure({ row, column, reason }) {
      const { type } = result[columnIndex(result, column, 'cast')];
      const problem = `column ${quoted(column)} cannot be cast to ${typeName(type)}`;
      current.reject(row, onFail, `${problem}, since its value ${reason}`);
    },
  });
  return {
    fields: result,
    apply(batch, status) {
      current = status;
      return convert(batch).columns;
    },
  };
};

export const oneLine: OpenConverter<'one-line'> = (fields, settings) => {
  const replacement = Buffer.from(settings.with ?? '');
  const outputs = fields.map(({ type }) => (type.kind === 'string' ? new Column(type, 0) : undefined));
  return {
    fields,
    apply: ({ columns, rows }) =>
      columns.map((column, index) =>
        outputs[index] ? withoutDelimiters(column, rows, replacement, outputs[index]) : column,
      ),
  };
};

export const constant: OpenConverter<'constant'> = (fields, { column, value, as }) => {
  const type = as ? parseTypeName(as) : inferType(value);
  return withValue(fields, { name: column, type }, value, 'constant');
};

function inferType(value: Literal | null): ColumnType {
  if (typeof value === 'number') return { kind: Number.isInteger(value) ? 'int64' : 'float64' };
  return { kind: typeof value === 'boolean' ? 'boolean' : 'string' };
}

/** The same in every split, since it comes from the run and not from the clock. */
export const runValue: OpenConverter<'run'> = (fields, { column, value }, { run, startedMs }) => {
  const time = new Date(startedMs).toISOString();
  const values: Record<typeof value, [ColumnType, string]> = {
    id: [{ kind: 'string' }, run],
    time: [{ kind: 'timestamp', utc: true }, time],
    date: [{ kind: 'date' }, time.slice(0, 10)],
  };
  const [type, text] = values[value];
  return withValue(fields, { name: column, type }, text, 'run');
};

function withValue(fields: readonly Field[], field: Field, value: Literal | null, kind: string): Transform {
  const column = repeated(literal(field, value, kind));
  return { fields: [...fields, field], apply: (batch) => [...batch.columns, column(batch)] };
}
