import { indexOfField, typeName } from '../../batch/types.ts';
import type { Explanation } from '../../runner/tool.ts';
import { sumBy } from '../../support/sum.ts';
import type { TableRequest } from '../source.ts';
import { listNotices } from './conclude.ts';
import { selectNewRows, type SqlPlan, type SqlRun, type SqlSplit, useSession } from './plan.ts';

export async function explainRead(
  run: SqlRun,
  plan: SqlPlan,
  planned: SqlSplit[],
  targets: Explanation[],
  { isHidden }: TableRequest,
): Promise<Explanation & { notices: string[] }> {
  const { description, consistency, width, incremental: { increment } = {} } = plan;
  const load = increment && { load: increment.load, reason: increment.reason, fromValue: increment.from };
  const hidden = description.columns.filter(({ name }) => isHidden(name, ['redact', 'hash']));
  const splits = await useSession(run, async (session) =>
    planned.map((split) => {
      const [{ index, estimatedRows }, condition] = [split, selectNewRows(plan, split)];
      const showsValues = hidden.some(({ name }) => condition?.includes(session.quoteName(name)));
      const sql = session.selectSql(
        description,
        showsValues ? '/* a range of a masked column */' : condition,
      );
      return { index, estimatedRows, sql };
    }),
  );
  const estimatedRows = sumBy(splits, (split) => split.estimatedRows);
  const columns = description.fields.slice(0, width).map(({ name, type }) => ({
    name,
    sourceType: description.columns[indexOfField(description.columns, name)]?.sourceType,
    type: typeName(type),
  }));
  const lines = [
    `Source: ${description.label}, about ${estimatedRows} rows, consistency ${consistency}`,
    ...(load
      ? [`${load.load === 'full' ? 'Full load' : `Increment from ${load.fromValue}`}. ${load.reason}`]
      : []),
    ...columns.map(({ name, sourceType, type }) => `  ${JSON.stringify(name)}: ${sourceType} -> ${type}`),
    ...targets.flatMap((target) => target.lines),
    ...splits.flatMap(({ index, estimatedRows, sql }) => [
      `Split ${index}: about ${estimatedRows} rows`,
      `  ${sql}`,
    ]),
  ];
  return {
    lines,
    json: { ...load, estimatedRows, consistency, columns, splits },
    notices: listNotices(plan),
  };
}
