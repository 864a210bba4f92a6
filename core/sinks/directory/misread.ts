// The values that our files hold exactly, but that Trino or Spark would read from a table as other values.
import type { Batch } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { valueText } from '../../batch/text/render.ts';
import { type Field, scalarOf } from '../../batch/types.ts';
import { getValue } from '../../batch/values.ts';
import { isReadAsItself } from '../../catalog/partition-path.ts';
import { isQueried } from '../../catalog/registry.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import type { FileFormat } from '../../formats/format.ts';
import { FORMATS } from '../../formats/registry.ts';
import { isJavaString, listSeparatorOf } from '../../formats/text/dialect.ts';
import type { TargetPlan } from './target.ts';

const GREGORIAN_START = Date.UTC(1582, 9, 15) / 86_400_000;
const DAY_MICROS = 86_400_000_000n;
const GREGORIAN_HIGH_WORD = Number((BigInt(GREGORIAN_START) * DAY_MICROS) >> 32n);
const [BACKSLASH, UNDERSCORE, PERCENT] = Buffer.from('\\_%');

interface Rule {
  /** The first of `count` values that breaks it, or -1. */
  find(values: Column, count: number): number;
  reason: string;
}

/** Fails on the first such value of a batch, which has the target's fields. */
export function createMisreadCheck({ table, layout, fields, fixed }: TargetPlan): (batch: Batch) => void {
  if (!table || !isQueried(table.warehouse)) return () => {};
  for (const [name, value] of Object.entries(fixed))
    if (!isReadAsItself(value)) throw misread(name, value, PARTITION_VALUES);
  const checks = fields.flatMap((field, index) => {
    const inDirectories = field.type.kind === 'string' ? [PARTITION_VALUES] : [];
    const rules = index < layout.fields.length ? rulesFor(layout.format, field) : inDirectories;
    return rules.map((rule) => ({ rule, index }));
  });
  return ({ columns, rows }) => {
    for (const { rule, index } of checks) {
      const { items, offsets } = columns[index];
      const values = items ?? columns[index];
      const at = rule.find(values, items ? offsets[rows] : rows);
      if (at >= 0) throw misread(fields[index].name, valueText(values, at)!, rule);
    }
  };
}

function rulesFor({ name, dialect }: FileFormat, field: Field): Rule[] {
  const { kind } = scalarOf(field.type);
  const { misreadsLineBreaks, firstMisreadDay: firstDay } = FORMATS[name];
  if (kind === 'string' && dialect) {
    const replacement = isJavaString(field) ? dialect.hiveDelimiterReplacement : undefined;
    const keepsBreaks = misreadsLineBreaks && (replacement === undefined || /[\n\r]/.test(replacement));
    return [
      ...(keepsBreaks ? [{ find: finder('\n\r'), reason: LINE_BREAK }] : []),
      ...(field.type.kind === 'list'
        ? [{ find: finder(listSeparatorOf(dialect)), reason: LIST_SEPARATOR }]
        : []),
    ];
  }
  if ((kind !== 'date' && kind !== 'timestamp') || firstDay === undefined || field.storedAs === 'text')
    return [];
  const days = firstDay === -Infinity ? 'before 1582-10-15' : 'from 1582-10-05 to 1582-10-14';
  const reason =
    `Spark moves a day ${days} in a table of this format. ` +
    `Use ${setting('as-parquetfile')}, or keep the column as text with ${setting('map-column-java', quoted(`${field.name}=String`))}`;
  return [{ find: (values, count) => findOldDay(values, count, firstDay), reason }];
}

const LINE_BREAK =
  `Trino and Athena read a line break in a text table as a letter. Use ${setting('as-parquetfile')}, which keeps it, ` +
  `or change it with ${setting('hive-drop-import-delims')} or ${setting('hive-delims-replacement')}`;
const LIST_SEPARATOR = `Trino and Athena would cut this element in two, escaped or not. Use ${setting('as-parquetfile')}`;

/** Finds a string that has any of these ASCII characters. */
function finder(characters: string): Rule['find'] {
  const wanted = [...Buffer.from(characters)];
  return ({ bytes, offsets }, count) => {
    const all = bytes.subarray(0, offsets[count]);
    const at = Math.max(...wanted.map((byte) => all.indexOf(byte)));
    return at < 0 ? -1 : offsets.findIndex((offset) => offset > at) - 1;
  };
}

const PARTITION_VALUES: Rule = {
  find({ bytes, offsets }, count) {
    for (let row = 0; row < count; row++) {
      const first = bytes[offsets[row]];
      if (first !== BACKSLASH && first !== UNDERSCORE && first !== PERCENT) continue;
      if (!isReadAsItself(bytes.toString('utf8', offsets[row], offsets[row + 1]))) return row;
    }
    return -1;
  },
  reason: `query engines cannot tell this partition from NULL. Partition by another column, or change the value in ${setting('query')}`,
};

function findOldDay(values: Column, count: number, firstDay: number): number {
  const { words, width, valid } = values;
  const newest = width === 1 ? GREGORIAN_START : GREGORIAN_HIGH_WORD;
  for (let row = 0; row < count; row++) {
    if (words[row * width + width - 1] > newest || valid[row] === 0) continue;
    const day = width === 1 ? words[row] : Number(((getValue(values, row) as bigint) + 1n) / DAY_MICROS) - 1;
    if (day >= firstDay && day < GREGORIAN_START) return row;
  }
  return -1;
}

function misread(column: string, value: string, { reason }: Rule): SluiceError {
  return new SluiceError(
    'BAD_VALUE',
    `Column ${quoted(column)} has the value ${quoted(value)}, and ${reason}.`,
  );
}
