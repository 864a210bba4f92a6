import avro from 'avsc';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createBatch } from '../../../../core/batch/batch.ts';
import { batchToRows } from '../../../../core/batch/values.ts';
import { parseSchema } from '../../../../core/formats/avro/stored-schema.ts';
import { createAvroFormat } from '../../../../core/sources/kafka/values/avro.ts';

const text = fc.oneof(fc.string({ maxLength: 70 }), fc.string({ unit: 'grapheme' }));
const TYPES = [
  ['int', fc.integer()],
  ['long', fc.integer({ min: -(2 ** 52), max: 2 ** 52 })],
  ['string', text],
  ['boolean', fc.boolean()],
  [{ type: 'array', items: 'string' }, fc.array(text, { maxLength: 2 })],
];
const field = fc.constantFrom(
  ...TYPES.flatMap(([type, value]) => [
    [type, value],
    [['null', type], fc.option(value)],
    [[type, 'null'], fc.option(value)],
  ]),
);
const topic = fc
  .array(field, { minLength: 1, maxLength: 6 })
  .chain((fields) =>
    fc.tuple(
      fc.constant(fields),
      fc.array(fc.tuple(...fields.map(([, value]) => value)), { minLength: 1, maxLength: 5 }),
    ),
  );

test('what avsc writes is read back, and no value that is cut short is', async () => {
  await fc.assert(
    fc.asyncProperty(topic, fc.nat(5), async ([fields, rows], slack) => {
      const schema = {
        type: 'record',
        name: 'Row',
        fields: fields.map(([type], at) => ({ name: `f${at}`, type })),
      };
      const [type, format] = [
        avro.Type.forSchema(schema),
        createAvroFormat(
          async () => parseSchema(schema),
          () => true,
        ),
      ];
      const columns = await format.chooseColumns([], ['7']);
      const batch = createBatch(columns, rows.length);
      const decode = await format.openDecoder(columns, ['7'], batch);
      for (const row of rows) {
        const value = type.toBuffer(Object.fromEntries(row.map((each, at) => [`f${at}`, each])));
        const bytes = Buffer.concat([Buffer.from([0, 0, 0, 0, 7]), value, Buffer.alloc(slack, 0xff)]);
        expect(decode(bytes, 0, 4 + value.length, batch.rows)).toBeDefined();
        expect(decode(bytes, 0, 5 + value.length, batch.rows++)).toBeUndefined();
      }
      expect(
        batchToRows(batch).map((row) => row.map((each) => (typeof each === 'bigint' ? Number(each) : each))),
      ).toEqual(rows);
    }),
    { seed: 17, numRuns: 200 },
  );
});
