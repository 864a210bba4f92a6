// The values that our files hold exactly, but that Trino or Spark would read from a table as other values.
import type { Batch } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { valueText } from '../../batch/text/render.ts';
import { type Field, indexOfField, getScalar } from '../../batch/types.ts';
import { countCharacters, getValue } from '../../batch/values.ts';
import { isReadAsItself } from '../../catalog/partition-path.ts';
import { isQueried } from '../../catalog/registry.ts';
import { setting, quoted } from '../../support/errors.ts';
import { valueError } from '../../formats/errors.ts';
import type { FileFormat } from '../../formats/format.ts';
import { FORMATS } from '../../formats/registry.ts';
import { isJavaString, chooseListSeparator } from '../../formats/text/dialect.ts';
import type { TargetPlan } from './target.ts';

const GREGORIAN_START = Date.UTC(1582, 9, 15) / 86_400_000;
const DAY_MICROS = 86_400_000_000n;
const GREGORIAN_HIGH_WORD = Number((BigInt(GREGORIAN_START) * DAY_MICROS) >> 32n);
const [BACKSLASH, UNDERSCORE, PERCENT] = Buffer.from('\\_%');
const LIKE_NULL = 'query engines cannot tell this partition from NULL';
const OTHER_PARTITION = `Partition by another column, or change the value in ${setting('query')}.`;

interface Rule {
  /** The first of `count` values that breaks it, or -1. */
  find(values: Column, count: number): number;
  /** What follows the column's name in the error. */
  describe(values: Column, row: number): string;
  wayOut: string;
}

/** Fails on the first such value of a batch, which has the target's fields. Otherwise it gives the batch back. */
export function createMisreadCheck({ table, layout, fields, fixed }: TargetPlan): (batch: Batch) => Batch {
  const { columns = [], partitionColumns = [] } = table?.table ?? {};
  const isRead = table !== undefined && isQueried(table);
  for (const [name, value] of isRead ? Object.entries(fixed) : [])
    if (!isReadAsItself(value)) throw valueError(name, describeValue(value, LIKE_NULL), OTHER_PARTITION);
  const checks = fields.flatMap((field, index) => {
    const declared = columns[index] ?? partitionColumns[indexOfField(partitionColumns, field.name)];
    const inDirectories =
      field.type.kind === 'string' ? [createRule(findLikeNull, LIKE_NULL, OTHER_PARTITION)] : [];
    const rules = index < layout.fields.length ? listFormatRules(layout.format, field) : inDirectories;
    return [...listLengthRules(declared?.type), ...(isRead ? rules : [])].map((rule) => ({ rule, index }));
  });
  return (batch) => {
    for (const { rule, index } of checks) {
      const { items, offsets } = batch.columns[index];
      const values = items ?? batch.columns[index];
      const at = rule.find(values, items ? offsets[batch.rows] : batch.rows);
      if (at >= 0) throw valueError(fields[index].name, rule.describe(values, at), rule.wayOut);
    }
    return batch;
  };
}

/** Query engines silently cut a value to its column's declared length. */
function listLengthRules(hiveType = ''): Rule[] {
  const length = Number(/^(?:var)?char\((\d+)\)$/.exec(hiveType)?.[1]);
  if (Number.isNaN(length)) return [];
  const find: Rule['find'] = (values, count) => {
    const { offsets } = values;
    for (let row = 0; row < count; row++)
      if (offsets[row + 1] - offsets[row] > length && countCharacters(values, row) > length) return row;
    return -1;
  };
  const describe: Rule['describe'] = (values, row) =>
    ` is ${hiveType} in the catalog, and a value has ${countCharacters(values, row)} characters.`;
  return [{ find, describe, wayOut: 'Widen the column, or make it a string.' }];
}

function listFormatRules({ name, dialect }: FileFormat, field: Field): Rule[] {
  const { kind } = getScalar(field.type);
  const { misreadsLineBreaks, firstMisreadDay: firstDay } = FORMATS[name];
  const useParquet = `Use ${setting('as-parquetfile')}`;
  const rules: Rule[] = [];
  if (kind === 'string' && dialect) {
    const replacement = isJavaString(field) ? dialect.hiveDelimiterReplacement : undefined;
    if (misreadsLineBreaks && (replacement === undefined || /[\n\r]/.test(replacement))) {
      const reason = 'Trino and Athena read a line break in a text table as a letter';
      const wayOut = `${useParquet}, which keeps it, or change it with ${setting('hive-drop-import-delims')} or ${setting('hive-delims-replacement')}.`;
      rules.push(createRule(finder('\n\r'), reason, wayOut));
    }
    if (field.type.kind === 'list') {
      const reason = 'Trino and Athena would cut this element in two, escaped or not';
      rules.push(createRule(finder(chooseListSeparator(dialect)), reason, `${useParquet}.`));
    }
  }
  if ((kind === 'date' || kind === 'timestamp') && firstDay !== undefined && field.storedAs !== 'text') {
    const days = firstDay === -Infinity ? 'before 1582-10-15' : 'from 1582-10-05 to 1582-10-14';
    const reason = `Spark moves a day ${days} in a table of this format`;
    const wayOut = `${useParquet}, or keep the column as text with ${setting('map-column-java', quoted(`${field.name}=String`))}.`;
    rules.push(createRule((values, count) => findOldDay(values, count, firstDay), reason, wayOut));
  }
  return rules;
}

function createRule(find: Rule['find'], reason: string, wayOut: string): Rule {
  return { find, describe: (values, row) => describeValue(valueText(values, row)!, reason), wayOut };
}

function describeValue(value: string, reason: string): string {
  return ` has the value ${quoted(value)}, and ${reason}.`;
}

/** Finds a string that has any of these ASCII characters. */
function finder(characters: string): Rule['find'] {
  const wanted = [...Buffer.from(characters)];
  return ({ bytes, offsets }, count) => {
    const all = bytes.subarray(0, offsets[count]);
    const at = Math.max(...wanted.map((byte) => all.indexOf(byte)));
    return at < 0 ? -1 : offsets.findIndex((offset) => offset > at) - 1;
  };
}

function findLikeNull({ bytes, offsets }: Column, count: number): number {
  for (let row = 0; row < count; row++) {
    const first = bytes[offsets[row]];
    if (first !== BACKSLASH && first !== UNDERSCORE && first !== PERCENT) continue;
    if (!isReadAsItself(bytes.toString('utf8', offsets[row], offsets[row + 1]))) return row;
  }
  return -1;
}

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
