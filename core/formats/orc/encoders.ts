// How each type becomes its streams.
import type { Column } from '../../batch/column.ts';
import { epochSeconds, microsPast } from '../../batch/text/render-time.ts';
import { valueText } from '../../batch/text/render.ts';
import type { ColumnType } from '../../batch/types.ts';
import { quoted, setting } from '../../support/errors.ts';
import { scratchInts } from '../columnar/scratch.ts';
import { valueError } from '../errors.ts';
import { writeDecimals } from './encode-bytes.ts';
import { writeConstant } from './encode-integers.ts';
import { type ColumnEncoding, ENCODING, STREAM } from './messages.ts';
import { EPOCH_SECONDS } from './runs.ts';
import type { Summary } from './statistics.ts';
import { BitWriter, RunWriter, type StreamSettings, StreamWriter } from './stream-writer.ts';

export interface StripeEncoding {
  encoding: ColumnEncoding;
  /** In the order of their positions in the row index. */
  indexed: StreamWriter[];
  dictionary?: StreamWriter[];
}

export interface Encoder {
  /** Every stream that it may write. */
  readonly streams: StreamWriter[];
  /** What it holds until the stripe ends, or Infinity once the stripe must end. */
  readonly heldBytes: number;
  /** Takes the first `count` rows, none of them NULL, and widens the summary's bounds. */
  write(values: Column, count: number, summary: Summary): void;
  finishStripe(): StripeEncoding;
}

const scratch = scratchInts();
const secondScratch = scratchInts();

/** For the types of a fixed width. The values of a list are its lengths. */
export function createEncoder(name: string, type: ColumnType, settings: StreamSettings): Encoder {
  const direct = (kind: number, streams: StreamWriter[], encode: Encoder['write']): Encoder => ({
    streams,
    heldBytes: 0,
    write(values, count, summary) {
      summary.include(values, count);
      encode(values, count, summary);
    },
    finishStripe: () => ({ encoding: { kind }, indexed: streams }),
  });
  const runs = (kind: number) => new RunWriter(kind, settings);
  switch (type.kind) {
    case 'boolean': {
      const data = new BitWriter(STREAM.DATA, settings);
      return direct(ENCODING.DIRECT, [data], ({ words }, count, summary) => {
        summary.sum += sumOf(words, count);
        data.appendBits(toBytes(words, count), count);
      });
    }
    case 'int8': {
      const data = runs(STREAM.DATA);
      return direct(ENCODING.DIRECT, [data], ({ words }, count) =>
        data.appendBytes(toBytes(words, count), count),
      );
    }
    case 'float32':
    case 'float64': {
      const data = new StreamWriter(STREAM.DATA, settings);
      return direct(ENCODING.DIRECT, [data], ({ words, width }, count) =>
        data.append(new Uint8Array(words.buffer, 0, count * width * 4)),
      );
    }
    case 'decimal': {
      const [data, scales] = [new StreamWriter(STREAM.DATA, settings), runs(STREAM.SECONDARY)];
      return direct(ENCODING.DIRECT_V2, [data, scales], (values, count) => {
        data.appendWith((out) => writeDecimals(out, values, count));
        scales.appendWith((out) => writeConstant(out, type.scale, count));
      });
    }
    case 'timestamp': {
      const [data, fractions] = [runs(STREAM.DATA), runs(STREAM.SECONDARY)];
      return direct(ENCODING.DIRECT_V2, [data, fractions], (values, count) => {
        const [seconds, nanos] = [scratch(count * 2), secondScratch(count)];
        const refused = splitTimestamps(values, count, seconds, nanos);
        if (refused >= 0) throw unwritable(name, valueText(values, refused)!);
        data.appendIntegers(seconds, 2, count, true);
        fractions.appendIntegers(nanos, 1, count, false);
      });
    }
    default: {
      const isList = type.kind === 'list';
      const data = runs(isList ? STREAM.LENGTH : STREAM.DATA);
      return direct(ENCODING.DIRECT_V2, [data], ({ words, width }, count) =>
        data.appendIntegers(words, width, count, !isList),
      );
    }
  }
}

function sumOf(words: Int32Array, count: number): number {
  let sum = 0;
  for (let row = 0; row < count; row++) sum += words[row];
  return sum;
}

/** With two bytes to spare, which the search for runs looks at. */
function toBytes(words: Int32Array, count: number): Uint8Array {
  const bytes = new Uint8Array(scratch(count + 1).buffer);
  bytes.set(words.subarray(0, count));
  return bytes;
}

/**
 * Before 1970, a time with a fraction is stored with the second after it. That leaves none for the last second of 1969,
 * and readers disagree on whether a fraction below a millisecond counts. Gives the row of the first such value, or -1.
 */
function splitTimestamps(values: Column, count: number, seconds: Int32Array, nanos: Int32Array): number {
  for (let row = 0; row < count; row++) {
    let whole = epochSeconds(values, row);
    let digits = microsPast(values, row, whole);
    if (whole < 0 && digits !== 0 && (++whole === 0 || digits < 1000)) return row;
    whole -= EPOCH_SECONDS;
    seconds[row << 1] = whole;
    seconds[(row << 1) | 1] = Math.floor(whole / 2 ** 32);
    // The low bits count the zeros that were taken from the nanoseconds, less one.
    let zeros = 0;
    if (digits !== 0) for (zeros = 2; digits % 10 === 0; zeros++) digits = (digits / 10) | 0;
    nanos[row] = (digits << 3) | zeros;
  }
  return -1;
}

function unwritable(column: string, value: string) {
  const problem = ` has the value ${quoted(value)}, which query engines would read from ORC a second off.`;
  const asText = setting('map-column-java', quoted(`${column}=String`));
  return valueError(
    column,
    problem,
    `Use ${setting('as-parquetfile')}, or keep the column as text with ${asText}.`,
  );
}
