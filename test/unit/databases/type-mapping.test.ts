import { expect, test } from 'vitest';
import { parseTypeName } from '../../../core/batch/text/parse.ts';
import { typeName } from '../../../core/batch/types.ts';
import { mapFields } from '../../../core/databases/type-mapping.ts';

const map = (type, mapColumnJava) =>
  mapFields([{ name: 'Value', type: parseTypeName(type) }], { mapColumnJava }, 'table "t"');

test.each([
  ['date', 'java.lang.String', 'string', 'string'],
  ['int32', ' long', 'int32', 'int64'],
  ['int64', 'java.math.BigDecimal', 'int64', 'decimal(19,0)'],
  ['float64', 'BigDecimal', 'string', 'string'],
  ['timestamptz', 'java.sql.Timestamp', 'timestamptz', 'timestamptz'],
  ['string', 'java.sql.Date', 'string', 'date'],
])('%s as %s is decoded as %s and delivered as %s', (type, java, decoded, delivered) => {
  const mapped = map(type, { value: java });
  expect([mapped.decoded[0], mapped.fields[0]].map((field) => [field.name, typeName(field.type)])).toEqual([
    ['Value', decoded],
    ['Value', delivered],
  ]);
});

test.each([
  [{ other: 'String' }, '"other"'],
  [{ value: 'Strng' }, 'Use one of String'],
  [{ value: 'Long' }, 'which is date'],
])('%j is refused', (mapping, text) => expect(() => map('date', mapping)).toThrow(text));
