import { indexOfField, typeName } from '../../batch/types.ts';
import type { Explanation } from '../../runner/tool.ts';
import { sumBy } from '../../support/sum.ts';
import { listNotices } from './conclude.ts';
import { type SqlPlan, type SqlRun, type SqlSplit, useSession } from './plan.ts';

export async function explainRead(
  run: SqlRun,
  plan: SqlPlan,
  planned: SqlSplit[],
  targets: Explanation[],
): Promise<Explanation & { notices: string[] }> {
  const { description, consistency, width, incremental: { increment } = {} } = plan;
  const load = increment && { load: increment.load, reason: increment.reason, fromValue: increment.from };
  const splits = await useSession(run, async (session) =>
    planned.map(({ index, condition, estimatedRows }) => ({
      index,
      estimatedRows,
      sql: session.selectSql(description, condition),
    })),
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
