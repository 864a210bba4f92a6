import type { SinkSettings } from '../job/transfer.ts';
import { loadFactory } from '../runner/modules.ts';
import type { Run } from '../runner/tool.ts';
import type { Sink } from './sink.ts';

/** The sink of a run, whose `job` is the sink's own settings. A kind is loaded only by the runs that use it. */
export async function openSink(run: Run<SinkSettings>): Promise<Sink> {
  const { job } = run;
  switch (job.kind) {
    case 'directory':
      return (await import('./directory/index.ts')).createSink({ ...run, job });
    case 'iceberg':
      return (await import('./iceberg/index.ts')).createSink({ ...run, job });
    case 'mixed':
      return (await import('./mixed.ts')).createSink({ ...run, job });
    case 'kafka':
      return (await import('./kafka/index.ts')).createSink({ ...run, job }, openSink);
    case 'hbase':
      return (await import('./hbase/index.ts')).createSink({ ...run, job });
    case 'accumulo':
      return (await import('./accumulo/index.ts')).createSink({ ...run, job });
    case 'module':
      return (await loadFactory<Sink>(run, job.module, 'createSink'))(run);
  }
}
