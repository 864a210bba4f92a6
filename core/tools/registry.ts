import type { Job } from '../job/schema.ts';
import type { Tool } from '../runner/tool.ts';

/** Every job but an export to a database is a transfer. */
export async function loadTool(name: Job['tool']): Promise<Tool<Job, unknown, unknown, unknown>> {
  return (await (name === 'export' ? import('./export/index.ts') : import('./transfer/index.ts'))).tool;
}
