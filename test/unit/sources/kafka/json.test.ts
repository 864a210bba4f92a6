import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createBatch } from '../../../../core/batch/batch.ts';
import { readScientific } from '../../../../core/batch/text/parse-number.ts';
import { valueText } from '../../../../core/batch/text/render.ts';
import { typeName } from '../../../../core/batch/types.ts';
import { getValue } from '../../../../core/batch/values.ts';
import { createJsonFormat } from '../../../../core/sources/kafka/values/json.ts';

async function infer(texts, known = []) {
  const [format, findings] = [createJsonFormat(() => true), new Set<string>()];
  const all = texts.map((text) => Buffer.from(text));
  for (const bytes of all) format.survey(bytes, 0, bytes.length, findings);
  const columns = await format.chooseColumns(known, [...findings]);
  const batch = createBatch(columns, all.length);
  const decode = await format.openDecoder(columns, [...findings], batch);
  return { columns, batch, problems: all.map((bytes, row) => decode(bytes, 0, bytes.length, row)) };
}

const digits = (maxLength) => fc.stringMatching(new RegExp(`^[1-9][0-9]{0,${maxLength}}$`));
const number = fc.oneof(
  fc.bigInt({ min: -(2n ** 64n), max: 2n ** 64n }).map(String),
  fc.tuple(digits(22), digits(20)).map((parts) => parts.join('.')),
  fc.tuple(digits(5), fc.integer({ min: -340, max: 320 })).map((parts) => parts.join('e')),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => JSON.stringify(value)),
);

test('the inferred type gives every number back with the same digits', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(number, { minLength: 1, maxLength: 3 }), async (numbers) => {
      const { batch, problems } = await infer(numbers.map((text) => `{"n": ${text}}`));
      expect(problems.join('')).toBe('');
      const [column] = batch.columns;
      const spell = (text, row) =>
        column.type.kind === 'float64' &&
        readScientific(text).digits !== readScientific(String(getValue(column, row))).digits
          ? getValue(column, row).toPrecision(readScientific(text).digits.length)
          : column.type.kind === 'float64'
            ? String(getValue(column, row))
            : valueText(column, row);
      expect(numbers.map(spell).map(readScientific)).toEqual(numbers.map(readScientific));
    }),
    { seed: 17, numRuns: 1500 },
  );
});

test('any objects fit the columns that were inferred from them', async () => {
  const object = fc.dictionary(
    fc.constantFrom('a', 'A', 'b', '', '_kafka_key', 'a_2', '!a', '0a'),
    fc.jsonValue({ maxDepth: 1 }),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(object, { minLength: 1, maxLength: 5 }), async (objects) => {
      const { columns, batch, problems } = await infer(objects.map((each) => JSON.stringify(each)));
      expect(problems.join('')).toBe('');
      expect(new Set(columns.map(({ name }) => name.toLowerCase())).size).toBe(columns.length);
      const counts = objects.map((_, row) => batch.columns.filter(({ valid }) => valid[row]).length);
      expect(counts).toEqual(
        objects.map((each) => Object.values(each).filter((value) => value !== null).length),
      );
    }),
    { seed: 17, numRuns: 200 },
  );
});

test.for([
  [['true', 'null'], 'boolean'],
  [['1', '-9223372036854775808'], 'int64'],
  [['1.0'], 'decimal(38,18)'],
  [['9223372036854775808'], 'decimal(38,18)'],
  [['0.5', '1e-30', 'NaN'], 'float64'],
  [['9007199254740993', '1e-30'], 'string'],
  [['7e-324'], 'string'],
  [['1', 'true'], 'string'],
  [['"2024-03-09"'], 'string'],
])('%j is %s', async ([values, type]) => {
  const { columns } = await infer(values.map((value) => `{"a": ${value}}`));
  expect(columns.map((column) => typeName(column.type))).toEqual([type]);
});

test('values whose keys are data are refused', async () => {
  await expect(infer(Array.from({ length: 1001 }, (_, key) => `{"${key}": 1}`))).rejects.toThrow(
    /more than 1000 different fields/,
  );
});
