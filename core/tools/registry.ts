import type { Job } from '../job/schema.ts';
import type { Tool } from '../runner/tool.ts';
import { adapt } from '../steps/tool.ts';

type AnyTool = Tool<Job, unknown, unknown, unknown>;

const tools: Record<Job['tool'], () => Promise<{ tool: AnyTool }>> = {
  import: async () =>
    adapt(
      (await import('../steps/import/index.ts')).tool,
      (await import('./transfer/explain.ts')).explainImport,
    ),
  'import-all-tables': async () =>
    adapt(
      (await import('../steps/import-all/index.ts')).tool,
      (await import('../steps/import-all/explain.ts')).explainImportAll,
    ),
  merge: async () =>
    adapt(
      (await import('../steps/merge/index.ts')).tool,
      (await import('../steps/merge/explain.ts')).explainMerge,
    ),
  transfer: () => tools.import(),
  export: () => import('./export/index.ts'),
};

export async function loadTool(name: Job['tool']): Promise<AnyTool> {
  return (await tools[name]()).tool;
}
