import { type Batch, project } from '../batch/batch.ts';
import { type CastError, createCaster } from '../batch/ops/cast.ts';
import { type Field, indexOfField, typeName, WIDE } from '../batch/types.ts';
import { Replan } from '../runner/replan.ts';
import { getMessage, quoted, setting, SluiceError } from '../support/errors.ts';

/*
 * A number of no declared size is read as the server's text, and becomes a decimal only on its way into a target.
 * So row hashes, converters and text files get the same digits, whatever type another target or run chose.
 */

/** A number of no declared size that a target holds as a decimal. */
export interface DecimalColumn {
  /** Among the incoming columns. */
  index: number;
  /** Its name in the source. */
  source: string;
  /** The dataset does not have it yet, so it can still become text. */
  isNew: boolean;
}

/** A target's columns, and what the advice on a value that one cannot hold depends on. */
export interface TargetColumns {
  location: string;
  /** The columns that the branch's converters deliver, under the names that they have in the target. */
  incoming: Field[];
  fields: Field[];
  decimals: DecimalColumn[];
  mergeKey?: string[];
  /** The values of the partitions that the run fixes. */
  fixed: Record<string, string>;
  /** Whether the table's owner declared its column types. */
  declared: boolean;
  isIncremental: boolean;
  table?: unknown;
}

export function textNotice(column: string): string {
  return `Column ${quoted(column)} is stored as text, because ${typeName(WIDE)} cannot hold one of its values exactly.`;
}

/**
 * Throws what a batch's failure means if a decimal caused it: new columns start over as text. It looks at all of the
 * batch's columns, since each new start costs a query.
 */
export function throwIfMisfit(target: TargetColumns, batch: Batch): void {
  const needText = new Set<string>();
  for (const { index, source, isNew } of target.decimals) {
    const field = target.fields[indexOfField(target.fields, target.incoming[index].name)];
    const onFailure = (error: CastError): void => {
      if (isNew) return void needText.add(source);
      const wayOut = adviseOnMisfit(source, target);
      throw new SluiceError('BAD_VALUE', getMessage(error), { wayOut, subject: { column: source } });
    };
    createCaster([target.incoming[index]], [field], { onFailure })(project(batch, [index]));
  }
  if (needText.size === 0) return;
  const textColumns = [...needText];
  throw new Replan(
    { code: 'SCHEMA_CHANGED', message: textColumns.map(textNotice).join(' ') },
    { textColumns },
  );
}

function adviseOnMisfit(source: string, target: TargetColumns): string {
  const { location, declared, table, fixed, isIncremental } = target;
  const problem = `${location} keeps its type, and no value is rounded.`;
  if (declared) return `${problem} Give the table's column a type that holds the value, such as string.`;
  const mapping = setting('map-column-java', `${quoted(source).slice(1, -1)}=String`);
  if (Object.keys(fixed).length > 0) return `${problem} Import into another place with ${mapping}.`;
  const replace = setting(isIncremental ? 'reload' : table ? 'hive-overwrite' : 'delete-target-dir');
  return (
    `${problem} To store the column as text, import everything again with ${mapping} ${replace}. ` +
    'Rows that the source no longer has will then go; to keep them, import into another place.'
  );
}
