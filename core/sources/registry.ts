import type { SourceSettings } from '../job/transfer.ts';
import { loadFactory } from '../runner/modules.ts';
import type { Run } from '../runner/tool.ts';
import type { Source } from './source.ts';

/** The source of a run, whose `job` is the source's own settings. A kind is loaded only by the runs that use it. */
export async function openSource(run: Run<SourceSettings>): Promise<Source> {
  const { job } = run;
  switch (job.kind) {
    case 'sql':
      return (await import('./sql/index.ts')).createSource({ ...run, job });
    case 'sync':
      return (await import('./sync/index.ts')).createSource({ ...run, job });
    case 'kafka':
      return (await import('./kafka/index.ts')).createSource({ ...run, job });
    case 'files':
      return (await import('./files/index.ts')).createSource({ ...run, job });
    case 'module':
      return (await loadFactory<Source>(run, job.module, 'createSource'))(run);
  }
}
