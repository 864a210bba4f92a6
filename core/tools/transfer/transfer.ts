import { toTransfer, type TransferringJob, type TransferSettings } from '../../job/transfer.ts';
import type { Run } from '../../runner/tool.ts';
import { openSink } from '../../sinks/registry.ts';
import type { Sink } from '../../sinks/sink.ts';
import { openSource } from '../../sources/registry.ts';
import type { Source } from '../../sources/source.ts';
import type { Transforms } from '../../job/transforms.ts';
import type { Field } from '../../batch/types.ts';
import { type Chain, openChain } from '../../transform/index.ts';
import { type Hiding, hides } from '../../transform/lineage.ts';

/** A run with its two ends, for the length of one step. */
export interface Transfer extends Run<TransferringJob>, TransferSettings {
  source: Source;
  sink: Sink;
}

export async function openTransfer(
  run: Run<TransferringJob>,
  settings = toTransfer(run.job, run.startedMs),
): Promise<Transfer> {
  const [source, sink] = await Promise.all([
    openSource({ ...run, job: settings.from }),
    openSink({ ...run, job: settings.to }),
  ]);
  if (!source.isLog) return { ...run, ...settings, source, sink };
  const { withLastWins } = await import('./last-wins/index.ts');
  return { ...run, ...settings, source, sink: withLastWins(sink, run) };
}

/** `key` has the places of a merge key among the converted columns. */
export function openTransforms(
  { id, startedMs, context: { secret, loadModule } }: Run,
  fields: readonly Field[],
  transforms: Transforms[],
  key?: number[],
): Promise<Chain> {
  return openChain(fields, transforms, { run: id, startedMs, secret, loadModule }, key);
}

/** The transfer with the branches of one table, which has these columns. */
export function forTable(
  transfer: Transfer,
  settings: unknown,
  columns: readonly { name: string }[],
): Transfer {
  const branches = transfer.getBranches?.(
    settings,
    columns.map(({ name }) => name),
  );
  return branches ? { ...transfer, branches } : transfer;
}

export function isHidden({ branches }: Transfer, column: string, kinds?: Hiding[]): boolean {
  return branches.some(({ transforms }) => hides(transforms, column, kinds));
}
