// What converters do to one column, told from their settings alone.
import { type Field, JDBC, getScalar } from '../batch/types.ts';
import type { ConverterSettings, Transforms } from '../job/transforms.ts';

const HIDING = ['redact', 'hash', 'drop', 'select', 'module'] as const;
export type Hiding = (typeof HIDING)[number];

/** The converters that change, remove or may change a column, in order, and its name after them. */
export function lineage(transforms: Transforms[], column: string) {
  let name = column;
  const isIt = (other: string): boolean => other.toLowerCase() === name.toLowerCase();
  const touches = (settings: ConverterSettings): boolean => {
    switch (settings.type) {
      case 'rename':
        name = Object.entries(settings.columns).find(([from]) => isIt(from))?.[1] ?? name;
        return false;
      case 'select':
        return !settings.columns.some(isIt);
      case 'cast':
        return Object.keys(settings.columns).some(isIt);
      case 'drop':
      case 'redact':
      case 'hash':
        return settings.columns.some(isIt);
      default:
        return settings.type === 'module' || settings.type === 'one-line';
    }
  };
  const converters = transforms.flatMap(({ converters = [] }) => converters).filter(touches);
  return { name, converters };
}

export function renamed(transforms: Transforms[], column: string): string {
  return lineage(transforms, column).name;
}

/** Whether a source column's values may be hidden by converters of these kinds. */
export function hides(transforms: Transforms[], column: string, kinds: readonly Hiding[] = HIDING): boolean {
  return lineage(transforms, column).converters.some(({ type }) => kinds.includes(type as Hiding));
}

export function hidesAny(transforms: Transforms[]): boolean {
  return transforms.some(({ converters = [] }) =>
    converters.some(({ type }) => HIDING.includes(type as Hiding)),
  );
}

const UNMAPPED: (number | undefined)[] = [JDBC.NUMERIC, JDBC.DECIMAL, JDBC.ARRAY];

/** Which of the `converted` columns are still these source numbers: no mapping, cast or mask has chosen their type. */
export function followNumbers(numbers: string[], transforms: Transforms[], converted: readonly Field[]) {
  const followed = numbers.flatMap((source) => {
    const { name, converters } = lineage(transforms, source);
    return converters.some(({ type }) => type === 'cast') ? [] : { name, source };
  });
  return converted.flatMap(({ name, type, jdbcType }, index) => {
    const source = followed.find((column) => column.name === name)?.source;
    const isUnmapped = getScalar(type).kind === 'string' && UNMAPPED.includes(jdbcType);
    return source !== undefined && isUnmapped ? { index, source } : [];
  });
}
