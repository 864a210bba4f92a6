import type { Job } from '../job/schema.ts';
import type { Tool } from '../runner/tool.ts';

/** Every job that brings rows to the lake is a transfer. */
export async function loadTool(name: Job['tool']): Promise<Tool<Job, unknown, unknown, unknown>> {
  if (name === 'table') return (await import('./table/index.ts')).tool;
  return (await (name === 'export' ? import('./export/index.ts') : import('./transfer/index.ts'))).tool;
}
