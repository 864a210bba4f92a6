import type { Batch } from '../batch/batch.ts';
import { Column } from '../batch/column.ts';
import { parseTypeName } from '../batch/text/parse.ts';
import { type ColumnType, type Field, sameType, typeName } from '../batch/types.ts';
import { getValue, setValue, type Value } from '../batch/values.ts';
import { getMessage, quoted, SluiceError } from '../support/errors.ts';
import type { CheckSettings } from '../job/transforms.ts';
import type { RowStatus } from './row-status.ts';
import type { Check, Converter } from './module-api.ts';
import { columnIndex, type OpenConverter, type Transform, type TransformContext } from './transform.ts';

const INTEGER_BITS: Partial<Record<ColumnType['kind'], number>> = {
  int8: 8,
  int16: 16,
  int32: 32,
  date: 32,
  int64: 64,
  timestamp: 64,
};

export const userConverter: OpenConverter<'module'> = async (fields, { module, options = {} }, context) => {
  const setUp = await load<Converter>(module, context);
  const converter = guarded(module, () => setUp(structuredClone(fields), options));
  const result = guarded(module, () =>
    converter.fields.map((field) => ({ ...field, type: parseTypeName(typeName(field.type)) })),
  );
  const outputs = result.map(({ type }) => new Column(type, 0));
  const inputs = result.map((field) =>
    fields.findIndex(({ name, type }) => name === field.name && sameType(type, field.type)),
  );
  return {
    fields: result,
    apply(batch, status) {
      const { rows, wanted } = exposeRows(batch, status, module);
      const made = guarded(module, () => ({ ...converter.convert(rows) }), true);
      // A misspelt name would otherwise let the column that was to be masked pass through.
      const stray = Object.keys(made).find((name) => !result.some((field) => field.name === name));
      if (stray !== undefined)
        throw misbehaved(module, `gave values for ${quoted(stray)}, which is not among its fields`);
      return result.map(({ name, type }, index) => {
        const values = Object.hasOwn(made, name) ? made[name] : undefined;
        if (!values && inputs[index] >= 0) return batch.columns[inputs[index]];
        if (values?.length !== rows.count)
          throw misbehaved(module, `did not give one value per row for ${quoted(name)}`);
        for (let row = 0, next = 0; row < batch.rows; row++) {
          const value = wanted[next] === row ? values[next++] : null;
          if (!fits(type, value))
            throw misbehaved(
              module,
              `gave a ${typeof value} that ${quoted(name)} cannot hold as ${typeName(type)}`,
            );
          setValue(outputs[index], row, value);
        }
        return outputs[index];
      });
    },
  };
};

export async function userCheck(
  fields: readonly Field[],
  { module, options = {}, onFail }: CheckSettings & { type: 'module' },
  context: TransformContext,
): Promise<Transform> {
  const setUp = await load<Check>(module, context);
  const check = guarded(module, () => setUp(structuredClone(fields), options));
  return {
    fields,
    apply(batch, status) {
      const { rows, wanted } = exposeRows(batch, status, module);
      const verdicts = guarded(module, () => [...check(rows)], true);
      if (verdicts.length !== rows.count) throw misbehaved(module, 'did not give one verdict per row');
      wanted.forEach(
        (row, index) =>
          verdicts[index] || status.reject(row, onFail, `the check ${quoted(module)} refused it`),
      );
      return batch.columns;
    },
  };
}

async function load<T>(module: string, { loadModule }: TransformContext): Promise<T> {
  const loaded = (await loadModule(module)) as { default?: unknown };
  if (typeof loaded.default !== 'function') throw misbehaved(module, 'has no function as its default export');
  return loaded.default as T;
}

/** A module never sees the rows that earlier transforms have removed. */
function exposeRows({ fields, columns, rows }: Batch, status: RowStatus, module: string) {
  const wanted: number[] = [];
  for (let row = 0; row < rows; row++) if (status.isWanted(row)) wanted.push(row);
  const column = (name: string): Value[] => {
    const values = columns[columnIndex(fields, name, quoted(module))];
    return wanted.map((row) => getValue(values, row));
  };
  return { rows: { count: wanted.length, column }, wanted };
}

/** What a module throws while it holds rows may quote them, so only the kind of error and its place are passed on. */
function guarded<T>(module: string, call: () => T, holdsRows = false): T {
  try {
    return call();
  } catch (error) {
    if (error instanceof SluiceError) throw error;
    if (!holdsRows) throw misbehaved(module, `failed: ${getMessage(error)}`);
    const frames = error instanceof Error ? (error.stack ?? '').slice(String(error).length) : '';
    const line = /:(\d+):\d+\)?$/m.exec(frames)?.[1];
    const place = line ? ` at line ${line} of its bundle` : '';
    const kind = error instanceof Error ? error.name : typeof error;
    throw misbehaved(module, `threw a ${kind}${place}. Its message is withheld, since it may quote data`);
  }
}

function fits(type: ColumnType, value: Value): boolean {
  if (value === null) return true;
  if (type.kind === 'list') return Array.isArray(value) && value.every((item) => fits(type.element, item));
  if (type.kind === 'binary') return value instanceof Uint8Array;
  if (type.kind === 'string' || type.kind === 'boolean') return typeof value === type.kind;
  if (type.kind.startsWith('float')) return typeof value === 'number';
  if (typeof value !== 'bigint' && !Number.isSafeInteger(value)) return false;
  const whole = BigInt(value as number | bigint);
  if (type.kind === 'decimal') return (whole < 0n ? -whole : whole) < 10n ** BigInt(type.precision);
  return BigInt.asIntN(INTEGER_BITS[type.kind] ?? 0, whole) === whole;
}

function misbehaved(module: string, how: string): SluiceError {
  return new SluiceError('USAGE', `The module ${quoted(module)} ${how}.`);
}
