import { isUtf8 } from 'node:buffer';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createView } from '../../../core/batch/ops/copy-bytes.ts';
import { isText } from '../../../core/batch/text/utf8.ts';

test('any stretch of bytes is text just where Node finds it so', () => {
  const piece = fc.constantFrom(
    '61',
    '6162636465666768696a',
    'c3a9',
    'c3',
    'a9',
    'c0af',
    'e282ac',
    'eda080',
    'f09f9880',
  );
  fc.assert(
    fc.property(fc.array(piece), fc.nat(2), fc.nat(2), (pieces, before, after) => {
      const bytes = Buffer.from(`6161${pieces.join('')}a9a9`, 'hex');
      const [start, end] = [before, bytes.length - after];
      const expected = isUtf8(bytes.subarray(start, end));
      expect([isText(bytes, start, end), isText(bytes, start, end, createView(bytes))]).toEqual([
        expected,
        expected,
      ]);
    }),
    { seed: 17, numRuns: 2000 },
  );
});
