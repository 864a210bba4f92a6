import type { Batch } from '../../batch/batch.ts';
import { SluiceError } from '../../support/errors.ts';
import type { Rejection, SplitWriter } from '../../sinks/sink.ts';

export function quarantine(writer: SplitWriter, rows: Batch, kind: Rejection): Promise<void> {
  if (writer.quarantine) return writer.quarantine(rows, kind);
  const wayOut = kind === 'rejected' ? 'Have the checks drop them, or fail.' : 'Import them into a lake.';
  throw new SluiceError('UNSUPPORTED', `The target has no place for ${kind} rows.`, wayOut);
}
