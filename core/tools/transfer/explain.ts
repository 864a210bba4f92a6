import { indexOfField, typeName } from '../../batch/types.ts';
import { hiveType } from '../../catalog/names.ts';
import type { ImportJob } from '../../job/schema.ts';
import type { Context } from '../../runner/context.ts';
import { newRunId } from '../../runner/run-files.ts';
import { planImport } from '../../steps/import/plan.ts';
import { noticesOf } from './report.ts';

export interface Explanation {
  text: string;
  json: object;
}

/** What an import would do. Nothing is written. */
export async function explainImport(job: ImportJob, context: Context): Promise<Explanation> {
  const { state, estimatedRows } = await planImport(
    { id: newRunId(), job, startedMs: Date.now(), context },
    { round: 0 },
    true,
  );
  const { description, consistency, branches, width, increment } = state.plan;
  const load = increment && { load: increment.load, reason: increment.reason, fromValue: increment.from };
  const notices = [...branches.flatMap(({ target }) => target.unended), ...noticesOf(state.plan)];
  const splits = await context.sessions.use(await context.connection(job.from), async (session) =>
    state.reading
      .flat()
      .sort((a, b) => a.index - b.index)
      .map(({ index, condition, estimatedRows }) => ({
        index,
        estimatedRows,
        sql: session.selectSql(description, condition),
      })),
  );
  const columns = description.fields.slice(0, width).map(({ name, type }) => ({
    name,
    sourceType: description.columns[indexOfField(description.columns, name)]?.sourceType,
    type: typeName(type),
  }));
  const targets = branches.map(({ name, target }) => ({
    name,
    location: target.location,
    mode: target.mode,
    format: target.layout.format.name,
    codec: target.layout.format.codec,
    table: target.table && `${target.table.table.database}.${target.table.table.name}`,
    columns: target.layout.fields.map(({ name, type }) => ({ name, type: hiveType(type) })),
    partitions: target.layout.partitions.map(({ name }) => name),
  }));
  const lines = [
    `Source: ${description.label}, about ${estimatedRows} rows, consistency ${consistency}`,
    ...(load
      ? [`${load.load === 'full' ? 'Full load' : `Increment from ${load.fromValue}`}. ${load.reason}`]
      : []),
    ...columns.map(({ name, sourceType, type }) => `  ${JSON.stringify(name)}: ${sourceType} -> ${type}`),
    ...targets.flatMap(({ location, mode, format, codec, table, columns, partitions }) => [
      `Target: ${location} (${mode}, ${format}, codec ${codec}${table ? `, table ${table}` : ''})`,
      ...columns.map(({ name, type }) => `  ${JSON.stringify(name)}: ${type}`),
      ...partitions.map((name) => `  ${JSON.stringify(name)}: partition`),
    ]),
    ...splits.flatMap(({ index, estimatedRows, sql }) => [
      `Split ${index}: about ${estimatedRows} rows`,
      `  ${sql}`,
    ]),
    ...notices,
  ];
  return {
    text: lines.join('\n'),
    json: { dryRun: true, ...load, estimatedRows, consistency, columns, targets, splits, notices },
  };
}
