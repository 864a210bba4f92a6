import type { AccumuloSettings } from '../../job/cells.ts';
import type { Run } from '../../runner/tool.ts';
import { createCellSink } from '../cells/sink.ts';
import type { Sink } from '../sink.ts';
import { openAccumulo } from './store.ts';

export function createSink(run: Run<AccumuloSettings>): Sink {
  return createCellSink(run, () => openAccumulo(run.job, run.context));
}
