// Which directory a row's partition values send it to, and the values that have none.
import { DatePattern, timeOfValue } from '../catalog/date-pattern.ts';
import { partitionDirectory } from '../catalog/partition-path.ts';
import { matchTemplate, formatKeyValue, parseKeyText } from '../catalog/path-template.ts';
import { isProjected } from '../catalog/projection.ts';
import { directoryFor } from '../dataset/partitions.ts';
import { setting, quoted, SluiceError } from '../support/errors.ts';
import type { OutputPlan } from './output-plan.ts';

type Placed = Pick<OutputPlan, 'layout' | 'mergeKey' | 'emptyPartition' | 'projection'>;

/** The directory for the first so many partition values, ending in `/`. A template needs all of them. */
export function choosePartitionDirectory(placed: Placed, given: readonly (string | null)[]): string {
  if (given.length === 0) return '';
  const { partitions, template } = placed.layout;
  const values = given.map((value, level) => checkedValue(placed, level, value));
  const directory = `${directoryFor({ template, partitions: partitions.slice(0, values.length) }, values)}/`;
  if (!template) return directory;
  const texts = template.keys.map((key, level) => values[level] && formatKeyValue(key, values[level]));
  if (String(matchTemplate(template, directory)?.texts) === String(texts) && !/(^|\/)[_./]/.test(directory))
    return directory;
  throw new SluiceError(
    'BAD_VALUE',
    `The partition values ${quoted(values.map(String).join(', '))} do not fit the directories ${quoted(template.path)}.`,
    `Change them in ${setting('query')}, or leave their rows out with ${setting('where')}.`,
  );
}

/** The value as it is read back from its directory. */
export function checkedValue(placed: Placed, level: number, given: string | null): string | null {
  const value = given === '' ? emptyValue(placed, level) : given;
  const { projection, layout } = placed;
  if (!projection) return value;
  const { name, unit } = layout.partitions[level];
  const [key, domain] = [projection.template.keys[level], projection.domains[level]];
  const refuse = (reason: string): SluiceError =>
    new SluiceError(
      'BAD_VALUE',
      `Athena would not read ${value === null ? 'NULL' : `the value ${quoted(value)}`} in partition ${quoted(name)}: ${reason}.`,
      `Change the value in ${setting('query')}, leave its rows out with ${setting('where')}, or change the table's projection.`,
    );
  if (value === null) throw refuse('a projection has no NULL');
  // A period has no spelling of its own to keep.
  const format =
    unit && domain.type === 'date' && !Number.isNaN(timeOfValue(value)) ? domain.format : undefined;
  const text = format ? new DatePattern(format).format(timeOfValue(value)) : formatKeyValue(key, value);
  const loses = key.date && !unit && timeOfValue(parseKeyText(key, text)) !== timeOfValue(value);
  if (loses || !isProjected(domain, text, projection.nowMs)) {
    const terms = Object.entries(domain).map((pair) => pair.join(' '));
    throw refuse(`the table projects ${quoted(terms.join('; '), 300)}`);
  }
  if ((projection.isDefault || !layout.template) && partitionDirectory(['p'], [text]) !== `p=${text}`)
    throw refuse('its directory would need an escape');
  return parseKeyText(key, text);
}

function emptyValue({ layout, mergeKey = [], emptyPartition = 'keep' }: Placed, level: number): '' | null {
  if (emptyPartition === 'keep') return '';
  const { name, column } = layout.partitions[level];
  const isKey = column !== undefined && mergeKey.includes(column);
  if (emptyPartition === 'null' && !isKey) return null;
  const wayOut = isKey
    ? `A merge key cannot be NULL either, so change the value in ${setting('query')}, or partition by another column.`
    : `Add ${setting('empty-partition', 'null')} to store it as NULL, as Hive does.`;
  const problem = `Partition ${quoted(name)} has an empty value, which Spark cannot read and Glue does not take.`;
  throw new SluiceError('BAD_VALUE', problem, wayOut);
}
