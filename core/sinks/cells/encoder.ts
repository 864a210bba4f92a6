import type { Batch } from '../../batch/batch.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { Column } from '../../batch/column.ts';
import { createRenderer, type Renderer } from '../../batch/text/render.ts';
import type { Lane } from './cell-store.ts';
import { encodeListHead } from './fragments.ts';
import type { CellLayout } from './layout.ts';

const STOP = 0;
const renderKey = createRenderer({ kind: 'string' });

/** Turns rows into the cells of one lane's requests, straight from their columns. */
export class CellEncoder {
  readonly out = new ByteBuffer();
  /** The rows in `out`. */
  rows = 0;
  private readonly renderers: Renderer[];
  private readonly listHeads: (Buffer | undefined)[];
  private readonly isCompact: boolean;
  private readonly deletes: Buffer[] | undefined;
  private readonly cells: number[];
  private readonly key: number[];

  constructor(
    readonly lane: Lane,
    { fields, cells, key }: CellLayout,
    deletesNulls: boolean,
  ) {
    this.renderers = fields.map(({ type }) => createRenderer(type));
    this.listHeads = Array.from({ length: fields.length + 1 });
    this.isCompact = lane.protocol === 'compact';
    this.deletes = deletesNulls ? lane.deletes : undefined;
    this.cells = cells;
    this.key = key;
  }

  /** Appends a row, unless this lane has nothing to say of it. `keys` holds the row keys of the batch. */
  encode({ columns }: Batch, keys: Column, row: number): void {
    const { out, lane, cells, key, deletes } = this;
    const { puts } = lane;
    let values = 0;
    for (let at = 0; at < cells.length; at++) values += columns[cells[at]].valid[row];
    // A row exists only as its cells, so one that has no value gets those of its key.
    const keyCells = puts && values === 0 ? key.length : 0;
    const count = (puts ? values : 0) + (deletes ? cells.length - values : 0) + keyCells;
    if (count === 0) return;

    this.rows++;
    out.append(lane.beforeKey);
    this.appendValue(renderKey, keys, row);
    out.append(lane.afterKey);
    out.append((this.listHeads[count] ??= encodeListHead(lane.protocol, count)));
    for (let at = 0; at < cells.length; at++) {
      const index = cells[at];
      if (columns[index].valid[row] === 1) {
        if (puts) this.appendCell(puts, columns, index, row);
      } else if (deletes) out.append(deletes[index]);
    }
    for (let at = 0; at < keyCells; at++) this.appendCell(puts!, columns, key[at], row);
    out.append(lane.afterCells);
  }

  private appendCell(puts: Buffer[], columns: readonly Column[], index: number, row: number): void {
    this.out.append(puts[index]);
    this.appendValue(this.renderers[index], columns[index], row);
    this.out.appendByte(STOP);
  }

  /** A value follows its length, which is known only once it has been rendered. */
  private appendValue(render: Renderer, column: Column, row: number): void {
    const { out, isCompact } = this;
    const at = out.length;
    out.reserve(4);
    const start = (out.length += isCompact ? 1 : 4);
    render(column, row, out);
    const length = out.length - start;
    if (!isCompact) out.view.setInt32(at, length);
    else if (length < 0x80) out.bytes[at] = length;
    else insertVarint(out, at, length);
  }
}

/** One byte was left for it. */
function insertVarint(out: ByteBuffer, at: number, value: number): void {
  const extra = Math.floor((31 - Math.clz32(value)) / 7);
  out.reserve(extra);
  const { bytes } = out;
  bytes.copyWithin(at + 1 + extra, at + 1, out.length);
  out.length += extra;
  for (let index = 0; index < extra; index++) bytes[at + index] = (value >>> (7 * index)) | 0x80;
  bytes[at + extra] = value >>> (7 * extra);
}
