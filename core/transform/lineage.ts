// What converters do to one column, told from their settings alone.
import type { ConverterSettings, Transforms } from '../job/transforms.ts';

type Hiding = 'redact' | 'hash' | 'drop' | 'select' | 'module';

/** The converters that change, remove or may change a column, in order, and its name after them. */
export function lineage(
  stages: Transforms[],
  column: string,
): { name: string; converters: ConverterSettings[] } {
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
  const converters = stages.flatMap((stage) => stage.converters ?? []).filter(touches);
  return { name, converters };
}

export function renamed(stages: Transforms[], column: string): string {
  return lineage(stages, column).name;
}

/** Whether a source column's values may be hidden by converters of these kinds. */
export function hides(
  stages: Transforms[],
  column: string,
  kinds: Hiding[] = ['redact', 'hash', 'drop', 'select', 'module'],
): boolean {
  return lineage(stages, column).converters.some(({ type }) => kinds.includes(type as Hiding));
}
