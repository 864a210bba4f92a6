import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ByteBuffer } from '../../../../core/batch/byte-buffer.ts';
import { Cursor } from '../../../../core/formats/binary.ts';
import {
  chooseIntegerDecoder,
  decodeBits,
  decodeBytes,
  MOST_RUN_VALUES,
} from '../../../../core/formats/orc/decode-runs.ts';
import { writeByteRuns } from '../../../../core/formats/orc/encode-bytes.ts';
import { writeIntegers } from '../../../../core/formats/orc/encode-integers.ts';

function decode(decoder, bytes) {
  const [source, run, values] = [new Cursor(Buffer.from(bytes)), new BigInt64Array(MOST_RUN_VALUES), []];
  while (source.at < source.end)
    values.push(...run.subarray(0, decoder(source, new Int32Array(run.buffer), 0)));
  return values;
}

function encode(values, bits, isSigned) {
  const out = new ByteBuffer();
  const words =
    bits === 64 ? new Int32Array(BigInt64Array.from(values).buffer) : Int32Array.from(values, Number);
  writeIntegers(out, words, bits / 32, values.length, isSigned);
  return out.contents();
}

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const series = (length, valueAt) => Array.from({ length }, (_, at) => valueAt(at));

describe("the specification's examples", () => {
  test.each([
    ['a run in version 1', false, '61 00 07', Array(100).fill(7)],
    ['a falling run in version 1', false, '61 ff 64', series(100, (at) => 100 - at)],
    ['literals in version 1', false, 'fb 02 03 06 07 0b', [2, 3, 6, 7, 11]],
    ['a short repeat', true, '0a 27 10', Array(5).fill(10_000)],
    ['a direct run', true, '5e 03 5c a1 ab 1e de ad be ef', [23_713, 43_806, 57_005, 48_879]],
    ['a run of deltas', true, 'c6 09 02 02 22 42 42 46', [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]],
    [
      'a patched run',
      true,
      '8e 13 2b 21 07 d0 1e 00 14 70 28 32 3c 46 50 5a 64 6e 78 82 8c 96 a0 aa b4 be fc e8',
      [2030, 2000, 2020, 1_000_000, ...series(16, (at) => 2040 + at * 10)],
    ],
  ])('%s', (_, isVersion2, bytes, values) => {
    expect(decode(chooseIntegerDecoder(isVersion2, false), hex(bytes))).toEqual(values.map(BigInt));
  });

  test('bytes and bits', () => {
    expect(decode(decodeBytes, hex('61 00 fe 44 c5')).map(Number)).toEqual([
      ...Array(100).fill(0),
      0x44,
      -0x3b,
    ]);
    expect(decode(decodeBits, hex('ff 80')).map((bit) => Number(bit & 1n))).toEqual([1, 0, 0, 0, 0, 0, 0, 0]);
  });
});

test('a direct run of any width is read', () => {
  const widths = [...series(24, (at) => at + 1), 26, 28, 30, 32, 40, 48, 56, 64];
  const runs = fc
    .nat(31)
    .chain((code) =>
      fc.tuple(
        fc.constant(code),
        fc.array(fc.bigInt(0n, 2n ** BigInt(widths[code]) - 1n), { minLength: 1, maxLength: 30 }),
      ),
    );
  const property = fc.property(runs, ([code, values]) => {
    const bits = values.map((value) => value.toString(2).padStart(widths[code], '0')).join('');
    const bytes = bits.match(/.{1,8}/g).map((byte) => parseInt(byte.padEnd(8, '0'), 2));
    const read = decode(chooseIntegerDecoder(true, false), [0x40 | (code << 1), values.length - 1, ...bytes]);
    expect(read.map((value) => BigInt.asUintN(64, value))).toEqual(values);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

describe.each([
  [32, false],
  [32, true],
  [64, true],
])('integers of %i bits (signed: %s)', (bits, isSigned) => {
  const fit = (value) => (isSigned ? BigInt.asIntN(bits, value) : BigInt.asUintN(31, value));
  const sized = fc.nat(bits).chain((size) => fc.bigInt(-(2n ** BigInt(size)), 2n ** BigInt(size)));
  const edges = fc.tuple(fc.constantFrom(0n, 2n ** 31n, 2n ** 32n, 2n ** 63n), fc.bigInt(-600n, 600n));
  /** A walk whose steps repeat a short list, which makes runs, slopes and noise, and wraps at the type's ends. */
  const stretch = fc
    .tuple(
      fc.oneof(
        sized,
        edges.map(([edge, offset]) => edge + offset),
      ),
      fc.array(fc.oneof(fc.constant(0n), fc.bigInt(0n, 5n), fc.bigInt(-5n, 0n), sized), {
        minLength: 1,
        maxLength: 14,
      }),
      fc.oneof(fc.nat(40), fc.nat(1100)),
    )
    .map(([value, steps, length]) =>
      series(length, (at) => fit((value += steps[Math.floor(at / 2) % steps.length]))),
    );

  test('read back', () => {
    const property = fc.property(fc.array(stretch, { maxLength: 4 }), (stretches) => {
      const values = stretches.flat();
      expect(decode(chooseIntegerDecoder(true, isSigned), encode(values, bits, isSigned)).join()).toBe(
        values.join(),
      );
    });
    fc.assert(property, { seed: 2, numRuns: 700 });
  });

  test('take little room where they count, repeat or rise slowly', () => {
    const start = 2n ** BigInt(bits - 3);
    const sizeOf = (valueAt) =>
      encode(
        series(5120, (at) => start + BigInt(valueAt(at))),
        bits,
        isSigned,
      ).length;
    expect(sizeOf(() => 0)).toBeLessThan(150);
    expect(sizeOf((at) => at >> 2)).toBeLessThan(1600);
    expect(sizeOf((at) => at)).toBeLessThan(150);
  });
});

test('bytes read back', () => {
  const stretch = fc.oneof(
    fc.tuple(fc.nat(255), fc.nat(300)).map(([byte, length]) => Array(length).fill(byte)),
    fc.array(fc.oneof(fc.nat(1), fc.nat(255)), { maxLength: 300, size: 'max' }),
  );
  const property = fc.property(fc.array(stretch, { maxLength: 4 }), (stretches) => {
    const [values, out] = [Uint8Array.from(stretches.flat()), new ByteBuffer()];
    writeByteRuns(out, values, values.length);
    expect(
      decode(decodeBytes, out.contents())
        .map((byte) => Number(byte) & 0xff)
        .join(),
    ).toBe(values.join());
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});
