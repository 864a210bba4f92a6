import type { HBaseSettings } from '../../job/cells.ts';
import type { Run } from '../../runner/tool.ts';
import { createCellSink } from '../cells/sink.ts';
import type { Sink } from '../sink.ts';
import { openHBase } from './store.ts';

export function createSink(run: Run<HBaseSettings>): Sink {
  return createCellSink(run, () => openHBase(run.job, run.context.signal));
}
