import fc from 'fast-check';
import { expect, test } from 'vitest';
import { batchToRows } from '../../../../core/batch/values.ts';
import { ResultSet } from '../../../../core/databases/mysql/result-set.ts';
import { WIRE } from '../../../../core/databases/mysql/types.ts';
import { ReceiveBuffer, pumpRows, Tally } from '../../../../core/databases/wire/row-stream.ts';

const fields = [
  { name: 'n', type: { kind: 'int16' } },
  { name: 's', type: { kind: 'string' } },
];
const packet = (bytes) => [bytes.length & 255, bytes.length >> 8, 0, 0, ...bytes];
const definition = (type) =>
  packet([3, ...Buffer.from('def'), 0, 0, 0, 0, 0, 12, 45, 0, 0, 0, 0, 0, type, 0, 0, 0, 0, 0]);
// The integer comes wider than described, as it may from a temporary table.
const HEAD = [...packet([2]), ...definition(WIRE.LONG), ...definition(WIRE.STRING)];
const EOF_MARK = packet([0xfe, 0, 0, 2, 0]);
const OK_MARK = packet([0xfe, 0, 0, 2, 0, 0, 0]);

function rowPacket([number, text]) {
  const integer = number === null ? [] : new Uint8Array(Int32Array.of(number).buffer);
  const length = text?.length < 251 ? [text.length] : [252, text?.length & 255, text?.length >> 8];
  return packet([
    0,
    (number === null ? 4 : 0) | (text === null ? 8 : 0),
    ...integer,
    ...(text === null ? [] : [...length, ...Buffer.from(text)]),
  ]);
}

async function decode(bytes, chunkSize = bytes.length, fetchSize = 100) {
  let at = 0;
  const deliver = () =>
    at < bytes.length
      ? input.push(Buffer.from(bytes.slice(at, (at += chunkSize))))
      : input.fail(new Error('hung up'));
  let ended = false;
  const input = new ReceiveBuffer({ pause() {}, resume() {} }, 0);
  const label = 'table "t"';
  const policy = { tally: new Tally({ label, source: {} }), zeroDates: 'null', label };
  const result = new ResultSet(fields, policy, (errno, message) => new Error(`${errno} ${message}`));
  const rows = [];
  const reading = pumpRows(
    input,
    fields,
    { fetchSize },
    result.decode.bind(result),
    (batch) => void rows.push(...batchToRows(batch)),
  );
  reading.then(
    () => (ended = true),
    () => (ended = true),
  );
  while (!ended) await Promise.resolve(deliver());
  await reading;
  return rows;
}

test('rows survive any chunking, under both ways of ending them', async () => {
  const row = fc.tuple(
    fc.option(fc.integer({ min: -32768, max: 32767 })),
    fc.option(fc.string({ maxLength: 300, size: 'max' })),
  );
  const sizes = fc.integer({ min: 1, max: 400 });
  await fc.assert(
    fc.asyncProperty(
      fc.array(row),
      fc.boolean(),
      sizes,
      fc.integer({ min: 1, max: 5 }),
      async (rows, classic, chunkSize, fetchSize) => {
        const body = rows.flatMap(rowPacket);
        const bytes = classic ? [...HEAD, ...EOF_MARK, ...body, ...EOF_MARK] : [...HEAD, ...body, ...OK_MARK];
        expect(await decode(bytes, chunkSize, fetchSize)).toEqual(rows);
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});

test('a result that is cut anywhere fails', async () => {
  const bytes = [...HEAD, ...EOF_MARK, ...rowPacket([1, 'abc']), ...EOF_MARK];
  for (let size = 0; size < bytes.length; size++)
    await expect(decode(bytes.slice(0, size))).rejects.toThrow('hung up');
});

test.each([
  [packet([0xff, 0x25, 0x05, ...Buffer.from('#70100stopped')]), '1317 stopped'],
  [rowPacket([32768, '']), '"32768", which int16 cannot hold'],
  [packet([0, 0, 1, 0, 0, 0, 9, 65]), 'does not match'],
])('a bad packet among the rows fails the read', (bad, text) =>
  expect(decode([...HEAD, ...EOF_MARK, ...rowPacket([1, '']), ...bad, ...EOF_MARK])).rejects.toThrow(text),
);
