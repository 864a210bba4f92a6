import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Column } from '../../../../core/batch/column.ts';
import { furthestValue } from '../../../../core/tools/export/sequences.ts';

test.each([32, 64])('the furthest of some int%i values short of the end is found, either way', (bits) => {
  const integer = fc.bigInt({ min: -(2n ** BigInt(bits - 1)), max: 2n ** BigInt(bits - 1) - 1n });
  fc.assert(
    fc.property(fc.array(fc.option(integer)), integer, fc.constantFrom(1n, -1n), (values, end, sign) => {
      const column = new Column({ kind: `int${bits}` }, values.length);
      values.forEach((value, row) => {
        column.valid[row] = Number(value !== null);
        if (bits === 32) column.words[row] = Number(value ?? 7n);
        else new BigInt64Array(column.words.buffer)[row] = value ?? 7n;
      });
      const within = values.filter((value) => value !== null && value * sign < end * sign);
      expect(furthestValue(column, values.length, { increment: String(sign), end: String(end) })).toBe(
        within.sort((a, b) => Number((b - a) * sign))[0],
      );
    }),
    { seed: 1, numRuns: 500 },
  );
});
