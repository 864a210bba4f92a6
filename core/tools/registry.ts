import type { Job } from '../job/schema.ts';
import type { Tool } from '../runner/tool.ts';

/** Every job that brings rows to the lake is a transfer. */
export async function loadTool(job: Job): Promise<Tool<Job, unknown, unknown, unknown>> {
  if (job.tool === 'export' && job.to.kafka) return (await import('./export/to-topic.ts')).tool;
  if (job.tool === 'table') return (await import('./table/index.ts')).tool;
  return (await (job.tool === 'export' ? import('./export/index.ts') : import('./transfer/index.ts'))).tool;
}
