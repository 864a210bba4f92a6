import { BATCH_BYTES } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { spread } from '../columnar/gather.ts';
import { STREAM } from './messages.ts';
import { type RunReader, sumLengths } from './run-reader.ts';
import type { Node } from './stored-columns.ts';
import { type Context, createValueReader, setOffsets, type ValueReader } from './value-readers.ts';

/** What an element takes while it is read: in its column, and in the runs that it comes from. */
const ITEM_BYTES = 16;

/** Puts the NULLs among a column's values. */
export class ColumnReader {
  private readonly present: RunReader | undefined;

  constructor(
    node: Node,
    context: Context,
    private readonly values = createValueReader(node, context),
  ) {
    this.present = context.stripe.openPresent(node.id);
  }

  /** About the bytes that the next `count` rows take beyond their fixed width. */
  async measure(count: number): Promise<number> {
    const { present, values } = this;
    if (!values.measure) return 0;
    return values.measure(present ? countSet(await present.peek(count)) : count);
  }

  async read(into: Column, count: number): Promise<void> {
    into.reserveRows(count);
    const bits = await this.present?.take(count);
    const known = bits ? countSet(bits) : count;
    await this.values.read(into, known);
    const { valid } = into;
    if (!bits || known === count) return void valid.fill(1, 0, count);
    for (let row = 0; row < count; row++) valid[row] = bits[row * 2];
    spread(into, 0, count, known);
  }
}

/** For lists and maps, which have a row of each of `parts` for each entry. `readParts` reads so many rows of them. */
export function createEntriesReader(
  { id }: Node,
  { stripe }: Context,
  parts: readonly ColumnReader[],
  readParts: (into: Column, entries: number) => Promise<void>,
): ValueReader {
  const lengths = stripe.openIntegers(id, STREAM.LENGTH, false);
  return {
    async measure(count) {
      const entries = sumLengths(await lengths.peek(count));
      const own = entries * ITEM_BYTES * parts.length;
      // To look at more would take the memory that this is to save.
      return own > BATCH_BYTES * 2 ? own : own + (await measureAll(parts, entries));
    },
    read: async (into, count) => readParts(into, setOffsets(into, 0, await lengths.take(count), ITEM_BYTES)),
  };
}

export function createListReader(node: Node, context: Context): ColumnReader {
  const items = new ColumnReader(node.children[0], context);
  const lists = createEntriesReader(node, context, [items], (into, entries) =>
    items.read(into.items!, entries),
  );
  return new ColumnReader(node, context, lists);
}

export async function measureAll(readers: readonly ColumnReader[], count: number): Promise<number> {
  let sum = 0;
  for (const reader of readers) sum += await reader.measure(count);
  return sum;
}

function countSet(bits: Int32Array): number {
  let count = 0;
  for (let at = 0; at < bits.length; at += 2) count += bits[at];
  return count;
}
