import type { ImportAllJob } from '../../job/schema.ts';
import type { Context } from '../../runner/context.ts';
import { explainImport, type Explanation } from '../../tools/transfer/explain.ts';
import { chooseTables, jobForTable } from './tables.ts';

export async function explainImportAll(job: ImportAllJob, context: Context): Promise<Explanation> {
  const { tables, notices } = await chooseTables(job, context);
  const each: (Explanation & { name: string })[] = [];
  for (const { name } of tables)
    each.push({ name, ...(await explainImport(jobForTable(job, name), context)) });
  return {
    text: [...each.map(({ text }) => text), ...notices].join('\n\n'),
    json: { dryRun: true, tables: each.map(({ name, json }) => ({ name, ...json })), notices },
  };
}
