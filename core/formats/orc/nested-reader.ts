// Structs, maps, unions and lists of those become JSON text. Each part is read into a column of its own first.
import type { ByteBuffer } from '../../batch/byte-buffer.ts';
import { Column } from '../../batch/column.ts';
import { beginEntry, createNestedRenderer, encodeKey, endKey, setJson } from '../nested-json.ts';
import { CLOSE_ARRAY, CLOSE_OBJECT, OPEN_ARRAY, OPEN_OBJECT } from '../nested-json.ts';
import { ColumnReader, createEntriesReader, measureAll } from './column-reader.ts';
import { decodeBytes } from './decode-runs.ts';
import { STREAM } from './messages.ts';
import type { Node } from './stored-columns.ts';
import { type Context, createValueReader, type ValueReader } from './value-readers.ts';

/** What a value's digits, name and punctuation are taken to add to a row. */
const PART_BYTES = 32;

/** Appends a row of a part's column, which is not NULL. The rows of its children are taken in order. */
type Render = (column: Column, row: number, out: ByteBuffer) => void;

/** A node's values, and a column that holds the next of them. That of a list has only offsets, and of a union only tags. */
interface Values {
  column: Column;
  reader: ValueReader;
  render: Render;
}

class Part {
  readonly reader: ColumnReader;
  private readonly values: Values;
  private next = 0;

  constructor(node: Node, context: Context) {
    this.values = createValues(node, context);
    const { measure, read } = this.values.reader;
    const padded = async (count: number) => count * PART_BYTES + ((await measure?.(count)) ?? 0);
    this.reader = new ColumnReader(node, context, { measure: padded, read });
  }

  load(count: number): Promise<void> {
    this.next = 0;
    return this.reader.read(this.values.column, count);
  }

  appendNext(out: ByteBuffer): void {
    const { column, render } = this.values;
    const row = this.next++;
    if (column.valid[row] === 0) out.appendAscii('null');
    else render(column, row, out);
  }
}

export function createNestedReader(node: Node, context: Context): ColumnReader {
  const { column, reader, render } = createValues(node, context);
  return new ColumnReader(node, context, {
    measure: reader.measure,
    async read(into, count) {
      column.reserveRows(count);
      await reader.read(column, count);
      for (let row = 0; row < count; row++) setJson(into, row, (out) => render(column, row, out));
    },
  });
}

function createValues(node: Node, context: Context): Values {
  const parts = node.children.map((child) => new Part(child, context));
  const readers = parts.map(({ reader }) => reader);
  const loadAll = async (_into: Column, count: number) => {
    for (const part of parts) await part.load(count);
  };
  switch (node.kind) {
    case 'STRUCT': {
      const keys = node.names.map(encodeKey);
      const render: Render = (_column, _row, out) => {
        out.appendByte(OPEN_OBJECT);
        parts.forEach((part, index) => {
          beginEntry(out);
          out.append(keys[index]);
          part.appendNext(out);
        });
        out.appendByte(CLOSE_OBJECT);
      };
      const reader = { measure: (count: number) => measureAll(readers, count), read: loadAll };
      return { column: new Column({ kind: 'boolean' }, 0), reader, render };
    }
    case 'LIST':
    case 'MAP': {
      const [first, second] = parts;
      const render: Render = ({ offsets }, row, out) => {
        out.appendByte(second ? OPEN_OBJECT : OPEN_ARRAY);
        for (let entry = offsets[row]; entry < offsets[row + 1]; entry++) {
          beginEntry(out);
          const start = out.length;
          first.appendNext(out);
          if (!second) continue;
          endKey(out, start);
          second.appendNext(out);
        }
        out.appendByte(second ? CLOSE_OBJECT : CLOSE_ARRAY);
      };
      return {
        column: new Column({ kind: 'binary' }, 0),
        reader: createEntriesReader(node, context, readers, loadAll),
        render,
      };
    }
    case 'UNION':
      return createUnion(node, context, parts);
    default: {
      // Inside JSON a timestamp keeps its nanoseconds.
      const type = node.kind?.startsWith('TIMESTAMP') ? ({ kind: 'string' } as const) : node.type;
      return {
        column: new Column(type, 0),
        reader: createValueReader(node, context),
        render: createNestedRenderer(type),
      };
    }
  }
}

function createUnion({ id }: Node, { stripe }: Context, parts: Part[]): Values {
  const tags = stripe.openRuns(id, STREAM.DATA, decodeBytes);
  const tally = (words: Int32Array): number[] => {
    const counts = parts.map(() => 0);
    for (let at = 0; at < words.length; at += 2) counts[words[at] & 0xff]++;
    if (counts.length > parts.length) throw new Error('a union has no such type');
    return counts;
  };
  const reader: ValueReader = {
    async measure(count) {
      let sum = 0;
      for (const [tag, own] of tally(await tags.peek(count)).entries())
        sum += await parts[tag].reader.measure(own);
      return sum;
    },
    async read(into, count) {
      const words = await tags.take(count);
      into.words.set(words);
      for (const [tag, own] of tally(words).entries()) await parts[tag].load(own);
    },
  };
  const render: Render = ({ words }, row, out) => parts[words[row * 2] & 0xff].appendNext(out);
  return { column: new Column({ kind: 'int64' }, 0), reader, render };
}
