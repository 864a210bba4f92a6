import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rowsToBatch } from '../../../core/batch/values.ts';
import { createPartitioner, parseTag } from '../../../core/iceberg/transforms.ts';
import {
  decodeBound,
  encodeBound,
  fromPartitionValue,
  toPartitionValue,
} from '../../../core/iceberg/types.ts';
import { decimal, SCALARS, valuesOf } from '../../support/tables.ts';

const STAMP = { kind: 'timestamp', utc: false };

function apply(transform, type, values) {
  const fields = [{ name: 'c', id: 1, type }];
  const partitioner = createPartitioner(
    { 'spec-id': 0, fields: [{ name: 'p', transform, 'source-id': 1, 'field-id': 1000 }] },
    fields,
  );
  const numbers = partitioner.assign(
    rowsToBatch(
      fields,
      values.map((value) => [value]),
    ),
  );
  return values.map((_, row) => parseTag(partitioner.tags[numbers[row]]).values[0]);
}

// The hashes are those in Appendix B of the Iceberg specification.
test.each([
  [{ kind: 'int32' }, 34, 2017239379],
  [{ kind: 'int64' }, 34n, 2017239379],
  [decimal(9, 2), 1420n, -500754589],
  [{ kind: 'date' }, 17_486, -653330422],
  [STAMP, 1_510_871_468_000_000n, -2047944441],
  [STAMP, 1_510_871_468_000_001n, -1207196810],
  [{ kind: 'string' }, 'iceberg', 1210000089],
  [{ kind: 'binary' }, Buffer.of(0, 1, 2, 3), -188683207],
])('%o is hashed as the specification says', (type, value, hash) => {
  expect(apply('bucket[2147483647]', type, [value, null])).toEqual([String(hash & 0x7fffffff), null]);
});

test('times are counted from 1970, and downwards before it', () => {
  fc.assert(
    fc.property(fc.bigInt(-(6n * 10n ** 16n), 25n * 10n ** 16n), (micros) => {
      const ms = Number((micros - (((micros % 1000n) + 1000n) % 1000n)) / 1000n);
      const years = new Date(ms).getUTCFullYear() - 1970;
      const expected = [
        years,
        years * 12 + new Date(ms).getUTCMonth(),
        Math.floor(ms / 86_400_000),
        Math.floor(ms / 3_600_000),
      ];
      expect(['year', 'month', 'day', 'hour'].flatMap((unit) => apply(unit, STAMP, [micros]))).toEqual(
        expected.map(String),
      );
    }),
    { seed: 1, examples: [[-1n], [0n]] },
  );
});

test('a truncation rounds numbers down, and keeps whole characters', () => {
  fc.assert(
    fc.property(fc.bigInt(-(10n ** 30n), 10n ** 30n), fc.integer({ min: 1, max: 1000 }), (value, step) => {
      const rest = value - BigInt(apply(`truncate[${step}]`, decimal(38, 2), [value])[0]);
      return rest >= 0n && rest < step && (value - rest) % BigInt(step) === 0n;
    }),
    { seed: 1 },
  );
  expect(apply('truncate[10]', { kind: 'int32' }, [1, -1, 10])).toEqual(['0', '-10', '10']);
  expect(apply('truncate[2]', { kind: 'string' }, ['é😀x', '', null])).toEqual(['é😀', '', null]);
});

test.each(SCALARS.filter(({ kind }) => !/^int(8|16)$/.test(kind)))(
  'a value of %o comes back from a partition and a bound',
  (type) => {
    fc.assert(
      fc.property(valuesOf(type), (value) => {
        expect(fromPartitionValue(type, toPartitionValue(value))).toEqual(value);
        if (value === null) return;
        const expected = /^(string|binary)$/.test(type.kind)
          ? Buffer.from(value)
          : type.kind.startsWith('float')
            ? value
            : BigInt(value);
        expect(decodeBound(type, encodeBound(type, value))).toEqual(expected);
      }),
      { seed: 1 },
    );
  },
);
