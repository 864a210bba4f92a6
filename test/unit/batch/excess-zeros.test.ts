import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Column } from '../../../core/batch/column.ts';
import { createParser } from '../../../core/batch/text/parse.ts';
import { getValue } from '../../../core/batch/values.ts';

const digits = (maxLength) => fc.string({ unit: fc.constantFrom(...'00000123456789'), maxLength });

it('parses a plain number into a decimal exactly when it fits, whatever zeros follow', () => {
  const property = fc.property(
    fc.constantFrom([38, 18], [38, 0], [18, 4], [9, 2], [5, 0], [3, 3]),
    fc.constantFrom('', '-'),
    digits(22),
    digits(20),
    fc.nat(25),
    ([precision, scale], sign, whole, some, zeros) => {
      const fraction = some + '0'.repeat(zeros);
      fc.pre(whole + fraction !== '');
      const scaled = BigInt(whole + fraction) * 10n ** BigInt(scale);
      const unit = 10n ** BigInt(fraction.length);
      const fits = scaled % unit === 0n && scaled / unit < 10n ** BigInt(precision);
      const type = { kind: 'decimal', precision, scale } as const;
      const [column, text] = [new Column(type, 1), Buffer.from(`${sign}${whole}.${fraction}`)];
      const reason = createParser(type)(text, 0, text.length, column, 0);
      expect(reason === undefined ? getValue(column, 0) : null).toBe(
        fits ? BigInt(sign + scaled / unit) : null,
      );
    },
  );
  fc.assert(property, { seed: 1, numRuns: 5000, examples: [[[5, 0], '-', '', '', 2]] });
});
