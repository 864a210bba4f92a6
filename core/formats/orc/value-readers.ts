// How the streams of each type become its values.
import { Column } from '../../batch/column.ts';
import { SLACK } from '../../batch/ops/copy-bytes.ts';
import { gather } from '../columnar/gather.ts';
import { scratchInts } from '../columnar/scratch.ts';
import { MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import { checkUtf8, setDuration, setMonths, TICKS_PER_SECOND } from '../stored-values.ts';
import { readDecimals } from './decode-decimals.ts';
import { decodeBits, decodeBytes } from './decode-runs.ts';
import type { Times } from './decode-times.ts';
import { STREAM } from './messages.ts';
import { type RunReader, sumLengths } from './run-reader.ts';
import type { Node } from './stored-columns.ts';
import type { StreamReader } from './stream-reader.ts';
import type { StripeReader } from './stripe-reader.ts';

/** Dictionaries are read in steps, so that a damaged size takes no memory. */
const ENTRIES_STEP = 4096;

export interface ValueReader {
  /** About the bytes that the next `count` values take, where their lengths vary. */
  measure?(count: number): Promise<number>;
  /** Fills the first `count` rows, which have room, with no gaps for NULLs and without marking them valid. */
  read(into: Column, count: number): Promise<void>;
}

export interface Context {
  stripe: StripeReader;
  times: Times;
  /** A TIMESTAMP is both an instant and a reading of the writer's clock. */
  wantsInstants: boolean;
}

const scratch = scratchInts();

/** For a column that has no children. */
export function createValueReader(node: Node, { stripe, times, wantsInstants }: Context): ValueReader {
  const { id, kind, type } = node;
  switch (kind) {
    case 'BOOLEAN':
    case 'BYTE': {
      const data = stripe.openRuns(id, STREAM.DATA, kind === 'BYTE' ? decodeBytes : decodeBits);
      return { read: async (into, count) => void copyLowWords(await data.take(count), into.words) };
    }
    case 'SHORT':
    case 'INT':
    case 'LONG':
    case 'DATE': {
      const data = stripe.openIntegers(id, STREAM.DATA, true);
      return {
        async read(into, count) {
          setIntegers(node, await data.take(count), into, count);
          if (kind === 'DATE') times.rebaseDays(into, count);
        },
      };
    }
    case 'FLOAT':
    case 'DOUBLE': {
      const data = stripe.openBytes(id, STREAM.DATA);
      return {
        read: ({ words, width }, count) => data.copyTo(new Uint8Array(words.buffer), count * width * 4),
      };
    }
    case 'DECIMAL': {
      const [data, scales] = [
        stripe.openBytes(id, STREAM.DATA),
        stripe.openIntegers(id, STREAM.SECONDARY, true),
      ];
      return { read: async (into, count) => readDecimals(data, await scales.take(count), into, count) };
    }
    case 'TIMESTAMP':
    case 'TIMESTAMP_INSTANT': {
      const [data, fractions] = [
        stripe.openIntegers(id, STREAM.DATA, true),
        stripe.openIntegers(id, STREAM.SECONDARY, false),
      ];
      const isInstant = type.kind === 'timestamp' && type.utc;
      const target = { isInstant, wantsInstant: isInstant || wantsInstants };
      return {
        read: async (into, count) =>
          times.setTimestamps(
            into,
            count,
            await data.take(count),
            await fractions.take(count),
            stripe.zone,
            target,
          ),
      };
    }
    default: {
      const size = stripe.getDictionarySize(id);
      if (size !== undefined) return createDictionaryReader(node, size, stripe);
      const [data, lengths] = [
        stripe.openBytes(id, STREAM.DATA),
        stripe.openIntegers(id, STREAM.LENGTH, false),
      ];
      return {
        measure: async (count) => sumLengths(await lengths.peek(count)),
        read: (into, count) => readBytes(data, lengths, into, 0, count),
      };
    }
  }
}

/** Sets the ends of some strings or lists from row `at`, and gives the last. */
export function setOffsets({ offsets }: Column, at: number, lengths: Int32Array, itemBytes: number): number {
  let end = offsets[at];
  if ((end + sumLengths(lengths)) * itemBytes > MAX_BLOCK_BYTES) throw tooLarge('A value');
  for (let index = 0; index < lengths.length; index += 2) offsets[++at] = end += lengths[index];
  return end;
}

async function readBytes(
  data: StreamReader,
  lengths: RunReader,
  into: Column,
  at: number,
  count: number,
): Promise<void> {
  const start = into.offsets[at];
  const end = setOffsets(into, at, await lengths.take(count), 1);
  into.reserveBytes(end + SLACK);
  await data.copyTo(into.bytes.subarray(start), end - start);
  if (into.type.kind === 'string') checkUtf8(into, at, at + count);
}

function createDictionaryReader({ id, type }: Node, size: number, stripe: StripeReader): ValueReader {
  const data = stripe.openIntegers(id, STREAM.DATA, false);
  const [bytes, lengths] = [
    stripe.openBytes(id, STREAM.DICTIONARY_DATA),
    stripe.openIntegers(id, STREAM.LENGTH, false),
  ];
  const entries = new Column(type, 0);
  let loaded = 0;
  const load = async () => {
    while (loaded < size) {
      const count = Math.min(ENTRIES_STEP, size - loaded);
      stripe.reserveDictionary(sumLengths(await lengths.peek(count)) + count * 5);
      entries.reserveRows(loaded + count);
      await readBytes(bytes, lengths, entries, loaded, count);
      loaded += count;
    }
  };
  return {
    async measure(count) {
      await load();
      return sumEntries(entries.offsets, size, await data.peek(count));
    },
    async read(into, count) {
      await load();
      const words = await data.take(count);
      if (sumEntries(entries.offsets, size, words) > MAX_BLOCK_BYTES) throw tooLarge('A value');
      const indexes = scratch(count);
      copyLowWords(words, indexes);
      gather(entries, size, indexes, into, 0, count);
    },
  };
}

function sumEntries(offsets: Int32Array, size: number, indexes: Int32Array): number {
  let sum = 0;
  for (let at = 0; at < indexes.length; at += 2) {
    const index = indexes[at];
    if (index >>> 0 >= size || indexes[at + 1] !== 0) throw new Error('an index lies outside its dictionary');
    sum += offsets[index + 1] - offsets[index];
  }
  return sum;
}

function setIntegers({ kind, interval }: Node, words: Int32Array, into: Column, count: number): void {
  if (interval) {
    for (let row = 0; row < count; row++) {
      if (interval === 'months') setMonths(into, row, words[row * 2]);
      else setDuration(into, row, words[row * 2], words[row * 2 + 1], TICKS_PER_SECOND.MICROS);
    }
  } else if (into.width === 2) {
    into.words.set(words);
  } else if (copyLowWords(words, into.words, kind === 'SHORT' ? 15 : 31) !== 0) {
    throw new Error('an integer is too large for its type');
  }
}

/** Gives 0 if every value fits a sign and so many `bits`. */
function copyLowWords(words: Int32Array, into: Int32Array, bits = 31): number {
  let lost = 0;
  for (let at = 0; at < words.length; at += 2) {
    const low = (into[at >> 1] = words[at]);
    lost |= (words[at + 1] ^ (low >> 31)) | ((low >> bits) ^ (low >> 31));
  }
  return lost;
}
