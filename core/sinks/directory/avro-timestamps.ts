import { type Field, indexOfField, scalarOf } from '../../batch/types.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { FoundTarget } from './target.ts';

const MILLISECOND_DIGITS = 3;

/**
 * Trino and Hive know only `timestamp-millis`, so an Avro table holds a timestamp that may be finer as text.
 * A column of `old`, which has files or an owner, stays as it is.
 */
export function withAvroTimestamps(
  { to, catalog, dataset }: FoundTarget,
  fields: readonly Field[],
  old: readonly Field[],
  source: readonly Field[],
): Field[] {
  const mapped = Object.keys(to.table?.columnTypes ?? {}).map((name) => ({ name }));
  return fields.map((field) => {
    if (scalarOf(field.type).kind !== 'timestamp') return field;
    const before = old.find(({ name }) => name === field.name);
    if (before && !before.storedAs && catalog && !catalog.existing) {
      const problem = `The files of ${dataset.location} were written for a plain directory, and a table would misread their column ${quoted(field.name)}.`;
      throw new SluiceError(
        'USAGE',
        problem,
        `Add ${setting('hive-overwrite')}, or give the table another place.`,
      );
    }
    if (before || !catalog) return { ...field, storedAs: before?.storedAs };
    const digits = source[indexOfField(source, field.name)].fractionDigits ?? Infinity;
    const inMillis = digits <= MILLISECOND_DIGITS || indexOfField(mapped, field.name) >= 0;
    return { ...field, storedAs: inMillis ? 'millis' : 'text' };
  });
}
