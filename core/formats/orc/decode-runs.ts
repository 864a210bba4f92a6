// Each decoder takes one run, puts its values in `words` from value `at` with two words for each, and gives their number.
import type { Cursor } from '../binary.ts';
import { DELTA, DIRECT, SHORT_REPEAT, SHORTEST_REPEAT, WIDTHS } from './runs.ts';

export type RunDecoder = (source: Cursor, words: Int32Array, at: number) => number;

/** The most that any run gives, which is one of 130 bytes of bits, and the most bytes that any takes. */
export const MOST_RUN_VALUES = 1040;
export const MOST_RUN_BYTES = 4400;

const patches = new Int32Array(64);

export const decodeBytes: RunDecoder = (source, words, at) => {
  const header = source.view.getInt8(source.skip(1));
  const [count, step] = header < 0 ? [-header, 1] : [header + SHORTEST_REPEAT, 0];
  const start = source.skip(step ? count : 1);
  for (let index = 0; index < count; index++) {
    const value = source.view.getInt8(start + index * step);
    words[(at + index) * 2] = value;
    words[(at + index) * 2 + 1] = value >> 31;
  }
  return count;
};

/** It leaves the upper words as they are. */
export const decodeBits: RunDecoder = (source, words, at) => {
  const count = decodeBytes(source, words, at);
  for (let index = count - 1; index >= 0; index--) {
    const byte = words[(at + index) * 2];
    for (let bit = 0, to = (at + index * 8) * 2; bit < 8; bit++, to += 2) words[to] = (byte >> (7 - bit)) & 1;
  }
  return count * 8;
};

export function chooseIntegerDecoder(isVersion2: boolean, isSigned: boolean): RunDecoder {
  const decode = isVersion2 ? decodeVersion2 : decodeVersion1;
  return (source, words, at) => decode(source, words, at * 2, isSigned);
}

function decodeVersion1(source: Cursor, words: Int32Array, to: number, isSigned: boolean): number {
  const header = source.view.getInt8(source.skip(1));
  if (header < 0) {
    for (let index = 0; index < -header; index++) readVarint(source, words, to + index * 2, isSigned);
    return -header;
  }
  const step = source.view.getInt8(source.skip(1));
  readVarint(source, words, to, isSigned);
  fillSteps(words, to, header + SHORTEST_REPEAT, step, step >> 31);
  return header + SHORTEST_REPEAT;
}

function decodeVersion2(source: Cursor, words: Int32Array, to: number, isSigned: boolean): number {
  const header = source.bytes[source.skip(1)];
  if (header >> 6 === SHORT_REPEAT) {
    const count = (header & 7) + SHORTEST_REPEAT;
    unpack(source, words, to, 1, ((header >> 3) + 1) * 8);
    if (isSigned) undoZigzag(words, to, 1);
    fillSteps(words, to, count, 0, 0);
    return count;
  }
  const count = (((header & 1) << 8) | source.bytes[source.skip(1)]) + 1;
  const code = (header >> 1) & 31;
  if (header >> 6 === DIRECT) {
    unpack(source, words, to, count, WIDTHS[code]);
    if (isSigned) undoZigzag(words, to, count);
  } else if (header >> 6 === DELTA) {
    readVarint(source, words, to, isSigned);
    const low = source.zigzag();
    const { high } = source;
    fillSteps(words, to, code === 0 ? count : 2, low, high);
    if (code > 0) addDeltas(source, words, to + 4, count - 2, WIDTHS[code], high >> 31);
  } else {
    decodePatched(source, words, to, count, WIDTHS[code]);
  }
  return count;
}

/** `flip` is -1 where the values fall. */
function addDeltas(
  source: Cursor,
  words: Int32Array,
  to: number,
  count: number,
  width: number,
  flip: number,
): void {
  if (count < 0) throw new Error('a run of deltas has one value');
  unpack(source, words, to, count, width);
  // With all bits flipped, falling values rise.
  let low = words[to - 2] ^ flip;
  let high = words[to - 1] ^ flip;
  for (const end = to + count * 2; to < end; to += 2) {
    const sum = (low + words[to]) | 0;
    high = (high + words[to + 1] + carry(low, words[to], sum)) | 0;
    low = sum;
    words[to] = low ^ flip;
    words[to + 1] = high ^ flip;
  }
}

/** Values above a base, of which the few that are too wide have their upper bits in a list of patches. */
function decodePatched(source: Cursor, words: Int32Array, to: number, count: number, width: number): void {
  const [third, fourth] = source.take(2);
  const [baseBits, patchWidth, patchCount] = [((third >> 5) + 1) * 8, WIDTHS[third & 31], fourth & 31];
  const entryWidth = WIDTHS.find((each) => each >= patchWidth + (fourth >> 5) + 1);
  if (!entryWidth) throw new Error('a patch is wider than 64 bits');
  const get = (at: number) => (BigInt(patches[at * 2 + 1] >>> 0) << 32n) | BigInt(patches[at * 2] >>> 0);
  unpack(source, patches, 0, 1, baseBits);
  const magnitude = BigInt.asUintN(baseBits - 1, get(0));
  const base = magnitude === get(0) ? magnitude : -magnitude;
  unpack(source, words, to, count, width);
  unpack(source, patches, 0, patchCount, entryWidth);
  for (let index = 0, row = 0; index < patchCount; index++) {
    const entry = get(index);
    row += Number(entry >> BigInt(patchWidth));
    if (row >= count) throw new Error('a patch lies outside its run');
    const bits = BigInt.asUintN(patchWidth, entry) << BigInt(width);
    words[to + row * 2] |= Number(BigInt.asIntN(32, bits));
    words[to + row * 2 + 1] |= Number(BigInt.asIntN(32, bits >> 32n));
  }
  const [low, high] = [Number(BigInt.asIntN(32, base)) | 0, Number(base >> 32n) | 0];
  for (const end = to + count * 2; to < end; to += 2) {
    const sum = (low + words[to]) | 0;
    words[to + 1] += high + carry(low, words[to], sum);
    words[to] = sum;
  }
}

function readVarint(source: Cursor, words: Int32Array, to: number, isSigned: boolean): void {
  words[to] = isSigned ? source.zigzag() : source.varint();
  words[to + 1] = source.high;
}

function carry(left: number, right: number, sum: number): number {
  return ((left & right) | ((left | right) & ~sum)) >>> 31;
}

/** Goes on from the value at `to`, until there are `count`. */
function fillSteps(words: Int32Array, to: number, count: number, stepLow: number, stepHigh: number): void {
  let low = words[to];
  let high = words[to + 1];
  for (let at = to + 2; at < to + count * 2; at += 2) {
    const sum = (low + stepLow) | 0;
    words[at + 1] = high = (high + stepHigh + carry(low, stepLow, sum)) | 0;
    words[at] = low = sum;
  }
}

function undoZigzag(words: Int32Array, to: number, count: number): void {
  for (const end = to + count * 2; to < end; to += 2) {
    const sign = -(words[to] & 1) | 0;
    words[to] = ((words[to] >>> 1) | (words[to + 1] << 31)) ^ sign;
    words[to + 1] = (words[to + 1] >>> 1) ^ sign;
  }
}

/** Values of `width` bits, highest bit first. Those of more than 32 are whole bytes. */
function unpack(source: Cursor, words: Int32Array, to: number, count: number, width: number): void {
  const { bytes } = source;
  let at = source.skip((count * width + 7) >> 3);
  const end = to + count * 2;
  // Four bytes hold a value of up to 25 bits wherever it begins, and may be read unless they pass the end.
  if (width <= 25 && source.at + 4 <= source.end) {
    const { view } = source;
    for (let bit = 0; to < end; to += 2, bit += width) {
      words[to] = (view.getInt32(at + (bit >> 3)) << (bit & 7)) >>> (32 - width);
      words[to + 1] = 0;
    }
    return;
  }
  if (width % 8 === 0) {
    for (; to < end; to += 2) {
      let low = 0;
      let high = 0;
      for (let left = width; left > 32; left -= 8) high = (high << 8) | bytes[at++];
      for (let left = Math.min(width, 32); left > 0; left -= 8) low = (low << 8) | bytes[at++];
      words[to] = low;
      words[to + 1] = high;
    }
    return;
  }
  for (let byte = 0, held = 0; to < end; to += 2) {
    let value = 0;
    let left = width;
    for (; left > held; held = 8) {
      value = (value << held) | (byte & ((1 << held) - 1));
      left -= held;
      byte = bytes[at++];
    }
    held -= left;
    words[to] = (value << left) | ((byte >> held) & ((1 << left) - 1));
    words[to + 1] = 0;
  }
}
