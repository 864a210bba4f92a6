import { type Batch, project } from '../../batch/batch.ts';
import { type CastError, createCaster } from '../../batch/ops/cast.ts';
import { indexOfField, typeName } from '../../batch/types.ts';
import { messageOf, setting, quoted, SluiceError } from '../../support/errors.ts';
import { openChain } from '../../transform/index.ts';
import { WIDE } from './decimals.ts';
import { branchesOf, surroundingsOf } from '../../steps/import/plan.ts';
import type { ImportPlan, ImportRun } from '../../steps/import/state.ts';
import type { TargetPlan } from './target.ts';

/** Some new columns have a value that no decimal holds, so the run must start over with them as text. */
export class NeedsText extends SluiceError {
  readonly columns: string[];

  constructor(columns: string[]) {
    super('SCHEMA_CHANGED', columns.map(textNotice).join(' '));
    this.columns = columns;
  }
}

export function textNotice(column: string): string {
  return `Column ${quoted(column)} is stored as text, because ${typeName(WIDE)} cannot hold one of its values exactly.`;
}

/**
 * Throws what a batch's failure means if a decimal caused it. It looks at all of the batch's columns, since each new
 * start costs a query.
 */
export async function throwIfMisfit(run: ImportRun, { branches }: ImportPlan, batch: Batch): Promise<void> {
  const isIncremental = run.job.incremental !== undefined;
  const needText = new Set<string>();
  for (const [branch, { target, decimals }] of branches.entries()) {
    if (decimals.length === 0) continue;
    const { stages } = branchesOf(run.job)[branch];
    const { kept } = (await openChain(batch.fields, stages, surroundingsOf(run))).apply(batch);
    for (const { index, source, isNew } of decimals) {
      const field = target.fields[indexOfField(target.fields, target.incoming[index].name)];
      const onFailure = (error: CastError): void => {
        if (!isNew)
          throw new SluiceError('BAD_VALUE', messageOf(error), wayOut(source, target, isIncremental));
        needText.add(source);
      };
      createCaster([target.incoming[index]], [field], { onFailure })(project(kept, [index]));
    }
  }
  if (needText.size > 0) throw new NeedsText([...needText]);
}

function wayOut(
  source: string,
  { location, declared, table, fixed }: TargetPlan,
  isIncremental: boolean,
): string {
  const problem = `${location} keeps its type, and no value is rounded.`;
  if (declared) return `${problem} Give the table's column a type that holds the value, such as string.`;
  const mapping = `${setting('map-column-java', `${quoted(source).slice(1, -1)}=String`)}`;
  if (Object.keys(fixed).length > 0) return `${problem} Import into another place with ${mapping}.`;
  const replace = isIncremental
    ? setting('reload')
    : table
      ? setting('hive-overwrite')
      : setting('delete-target-dir');
  return (
    `${problem} To store the column as text, import everything again with ${mapping} ${replace}. ` +
    'Rows that the source no longer has will then go; to keep them, import into another place.'
  );
}
