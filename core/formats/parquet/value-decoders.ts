import type { Column } from '../../batch/column.ts';
import { copyBytes, SLACK, createView } from '../../batch/ops/copy-bytes.ts';
import { type Cursor } from '../binary.ts';
import { type HybridDecoder, unpack } from './decode.ts';
import { gather } from '../columnar/gather.ts';
import { scratchInts } from '../columnar/scratch.ts';

/** Puts a page's next `count` values in a column from row `at`, with no gaps for NULLs and without marking them valid. */
export type ValueDecoder = (into: Column, at: number, count: number) => void;

const scratch = scratchInts();

/** `size` is the bytes per value, or 0 where each value states its own. */
export function plainDecoder(source: Cursor, size: number): ValueDecoder {
  return (into, at, count) => {
    const { words, offsets } = into;
    if (into.width > 0) {
      new Uint8Array(words.buffer).set(source.take(count * size), at * size);
    } else if (size > 0) {
      const bytes = source.take(count * size);
      into.reserveBytes(offsets[at] + bytes.length);
      into.bytes.set(bytes, offsets[at]);
      for (let row = at; row < at + count; row++) offsets[row + 1] = offsets[row] + size;
    } else {
      readPlainBytes(source, into, at, count);
    }
  };
}

function readPlainBytes(source: Cursor, into: Column, at: number, count: number): void {
  const { offsets } = into;
  const { view: from, end } = source;
  let view = createView(into.bytes);
  let room = into.bytes.length - SLACK;
  let offset = offsets[at];
  for (let row = at; row < at + count; row++) {
    const length = from.getInt32(source.skip(4), true);
    const start = source.skip(length);
    if (offset + length > room) {
      into.reserveBytes(offset + length + SLACK);
      view = createView(into.bytes);
      room = into.bytes.length - SLACK;
    }
    copyBytes(view, offset, from, start, length, end);
    offsets[row + 1] = offset += length;
  }
}

export function plainBooleanDecoder(source: Cursor): ValueDecoder {
  let read = 0;
  return (into, at, count) => {
    unpack(source, source.at, read, 1, into.words, at, count);
    read += count;
  };
}

/** The bytes of `entries` have SLACK to spare. */
export function dictionaryDecoder(
  source: Pick<HybridDecoder, 'read'>,
  entries: Column,
  size: number,
): ValueDecoder {
  return (into, at, count) => {
    const indexes = scratch(count);
    source.read(indexes, 0, count);
    gather(entries, size, indexes, into, at, count);
  };
}
