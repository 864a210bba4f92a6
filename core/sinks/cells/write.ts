import type { Batch } from '../../batch/batch.ts';
import type { Store } from '../../store/store.ts';
import { SluiceError } from '../../support/errors.ts';
import { BucketSorter } from '../../upsert/new-keys.ts';
import type { SplitWriter } from '../sink.ts';
import type { CellStore } from './cell-store.ts';
import { CellEncoder } from './encoder.ts';
import type { CellLayout } from './layout.ts';
import type { Recipe } from './recipe.ts';
import { KEY_FIELDS, RowKeys } from './row-keys.ts';
import { countTry } from './timestamps.ts';

/** HBase warns of a call with more than 5,000 rows. */
const REQUEST_ROWS = 4000;
/** HBase lets the clocks of its own servers differ by this much. */
const CLOCK_SKEW_MS = 30_000;

export interface CellWriter extends CellLayout {
  attempt: string;
  /** Names the rows that the job reads, if it keeps a checkpoint of them. */
  stream?: string;
  /** What such a job notes beside its checkpoint. */
  notes?: Record<string, Recipe>;
  /** The first of the attempt's timestamps. */
  timestamp: number;
  /** Whether a NULL deletes the cell that its column has. */
  deletesNulls: boolean;
  /** The attempt has created the family, so only its own tries can have left cells there. */
  isNew: boolean;
  /** `all` also refuses a row key that other values could spell. */
  checksKeys: 'none' | 'repeats' | 'all';
}

export interface SentCells {
  bytes: number;
  /** The scratch that holds the split's row keys. */
  keys?: string;
  /** Set by the round that has looked at them. */
  checked?: true;
}

/** Sends a split's rows as they come. One request is under way while the next is encoded. */
export async function openCellWriter(
  store: CellStore,
  writer: CellWriter,
  split: number,
  scratch: Store,
): Promise<SplitWriter<SentCells>> {
  const tries = await countTry(scratch, split);
  const timestamp = writer.timestamp + tries;
  const deletesNulls = writer.deletesNulls && (!writer.isNew || tries > 0);
  const lanes = await store.openLanes(writer.qualifiers, timestamp);
  const encoders = lanes.map((lane) => new CellEncoder(lane, writer, deletesNulls));
  const rowKeys = new RowKeys(writer, {
    maxBytes: store.maxKeyBytes,
    unambiguous: writer.checksKeys === 'all',
    flag: store.settings.rowKey,
  });
  const sorter = writer.checksKeys === 'none' ? undefined : new BucketSorter(scratch, 'keys', KEY_FIELDS);
  let sending: Promise<void> = Promise.resolve();
  let [rows, bytes] = [0, 0];

  const send = async (encoder: CellEncoder): Promise<void> => {
    if (encoder.rows === 0) return;
    await sending;
    // A copy, since the lane may have to send it again.
    sending = encoder.lane.send(encoder.rows, Buffer.from(encoder.out.contents()));
    // A failure is thrown by the next call.
    sending.catch(() => {});
    bytes += encoder.out.length;
    encoder.rows = encoder.out.length = 0;
  };

  return {
    async write(batch: Batch) {
      if (batch.rows === 0) return;
      const keys = rowKeys.compute(batch);
      const [column] = keys.columns;
      if (rows === 0 && !writer.isNew)
        await refuseFutureCells(
          store,
          column.bytes.subarray(0, column.offsets[1]),
          writer.qualifiers,
          timestamp,
        );
      for (const encoder of encoders) {
        for (let row = 0; row < batch.rows; row++) {
          encoder.encode(batch, column, row);
          if (encoder.out.length >= store.requestBytes || encoder.rows >= REQUEST_ROWS) await send(encoder);
        }
      }
      await sorter?.addKeyed(keys, keys);
      rows += batch.rows;
    },
    async finish() {
      for (const encoder of encoders) await send(encoder);
      await sending;
      store.close();
      return { rows, written: { bytes, keys: await sorter?.finish() } };
    },
    async discard() {
      store.close();
      await sorter?.discard();
    },
  };
}

/** A slow clock here would leave every row as it was, so one row of each split is enough to show it. */
async function refuseFutureCells(
  store: CellStore,
  row: Buffer,
  qualifiers: string[],
  own: number,
): Promise<void> {
  const latest = await store.findLatest?.(row, qualifiers);
  if (latest === undefined || latest <= Math.max(own, Date.now()) + CLOCK_SKEW_MS) return;
  throw new SluiceError(
    'UNSUPPORTED',
    `${store.location} has a cell with the timestamp ${latest}, which would hide the value that this run writes at ${own}.`,
    "Check this machine's clock. If the table's timestamps are not milliseconds since 1970, import to another column family.",
  );
}
