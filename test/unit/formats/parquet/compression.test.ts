import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadCodec } from '../../../../core/formats/compression.ts';

const badFile = expect.objectContaining({ code: 'BAD_FILE' });

describe.each(['none', 'snappy', 'gzip', 'deflate', 'raw-deflate', 'zstd'])('%s', (name) => {
  test('gives back what it was given, with a limit of exactly that size', async () => {
    const codec = await loadCodec(name);
    const blocks = fc.tuple(fc.uint8Array(), fc.constantFrom(0, 1, 40, 9000));
    fc.assert(
      fc.property(blocks, ([piece, times]) => {
        const bytes = Buffer.concat(Array(times).fill(piece));
        expect(codec.decompress(codec.compress(bytes), bytes.length).equals(bytes)).toBe(true);
      }),
      { seed: 1 },
    );
  });

  test('refuses a block that grows past the limit', async () => {
    const codec = await loadCodec(name);
    const bomb = codec.compress(Buffer.alloc(1 << 22));
    expect(() => codec.decompress(bomb, (1 << 22) - 1)).toThrow(badFile);
  });

  if (name === 'none') return;

  test('refuses a truncated block', async () => {
    const codec = await loadCodec(name);
    const block = codec.compress(Buffer.from('some text, '.repeat(50)));
    for (const length of [0, 3, block.length - 2])
      expect(() => codec.decompress(block.subarray(0, length), 1000)).toThrow(badFile);
  });
});

test('zstd reads, and caps, a frame that does not state its size', async () => {
  const codec = await loadCodec('zstd');
  // The frame header, then one last block that repeats the byte 7 a thousand times.
  const frame = Buffer.from('28b52ffd0000431f0007', 'hex');
  expect(codec.decompress(frame, 1 << 28)).toEqual(Buffer.alloc(1000, 7));
  expect(() => codec.decompress(frame, 999)).toThrow(badFile);
});
