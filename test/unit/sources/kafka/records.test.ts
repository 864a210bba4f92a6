import { createRecordsBatch } from '@platformatic/kafka';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { findBatches, Records } from '../../../../core/sources/kafka/records.ts';

const bytes = fc.option(
  fc.uint8Array({ minLength: 1, maxLength: 200 }).map((array) => Buffer.from(array)),
  { nil: undefined },
);
// The library miswrites times that lie further apart.
const timestamp = fc.bigInt({ min: 2n ** 41n, max: 2n ** 41n + 2n ** 30n });
const message = fc.record({ key: bytes, value: bytes, timestamp });
const batch = fc.record({
  gap: fc.nat(3),
  messages: fc.array(message, { minLength: 1, maxLength: 8 }),
  compression: fc.constantFrom('none', 'gzip', 'snappy', 'lz4'),
});

/** A log as the library's producer would write it, with gaps between its batches. */
function toLog(batches, first = 2 ** 33) {
  let next = first;
  const expected = [];
  const pieces = batches.map(({ gap, messages, compression }) => {
    const piece = Buffer.from(createRecordsBatch(messages, { compression }).buffer);
    piece.writeBigInt64BE(BigInt((next += gap)));
    for (const { key, value, timestamp } of messages) expected.push([next++, Number(timestamp), key, value]);
    return piece;
  });
  return { log: Buffer.concat(pieces), expected, first, next };
}

async function read(log, from, to) {
  const records = new Records(await findBatches({ records: log, abortedTransactions: [] }, from), to);
  const cut = (start, end) => (start < 0 ? undefined : records.bytes.subarray(start, end));
  const found = [];
  while (records.next())
    found.push([
      records.offset,
      records.time,
      cut(records.keyStart, records.keyEnd),
      cut(records.valueStart, records.valueEnd),
    ]);
  return { found, holes: records.holes };
}

test('any range of a log gives its records and counts its holes, and a batch that is cut short gives none', async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(batch, { minLength: 1, maxLength: 5 }),
      fc.nat(),
      fc.nat(),
      fc.nat(60),
      async (batches, a, b, tail) => {
        const { log, expected, first, next } = toLog(batches);
        const [from, to] = [a, b]
          .map((number) => first + (number % (next - first + 1)))
          .sort((x, y) => x - y);
        const wanted = expected.filter(([offset]) => offset >= from && offset < to);
        expect(await read(Buffer.concat([log, log.subarray(0, tail)]), from, to)).toEqual({
          found: wanted,
          holes: to - from - wanted.length,
        });
      },
    ),
    { seed: 17, numRuns: 150 },
  );
});

test('a byte that has changed under the checksum is an error', async () => {
  await fc.assert(
    fc.asyncProperty(batch, fc.nat(), fc.integer({ min: 1, max: 255 }), async (one, place, bits) => {
      const { log, first, next } = toLog([one]);
      log[17 + (place % (log.length - 17))] ^= bits;
      await expect(read(log, first, next)).rejects.toThrow(/is damaged/);
    }),
    { seed: 17, numRuns: 100 },
  );
});
