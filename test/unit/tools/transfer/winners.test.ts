import fc from 'fast-check';
import { expect, test } from 'vitest';
import { EVENT_FIELDS } from '../../../../core/batch/events.ts';
import { rowsToBatch } from '../../../../core/batch/values.ts';
import { Winners } from '../../../../core/tools/transfer/last-wins/winners.ts';

const KEY = [{ name: 'key', type: { kind: 'string' } }];
const long = fc.constantFrom(0n, 1n, 2n ** 31n, 2n ** 32n, 2n ** 40n + 1n);
const event = fc.record({
  key: fc.constantFrom('', 'a', 'b'),
  stream: fc.nat(2),
  position: fc.oneof(long, fc.bigInt({ min: 0n, max: 99n })),
  time: long,
});

test('a key goes to the last event of a stream, and among streams to the latest, in whatever order they come', () => {
  fc.assert(
    fc.property(
      fc.uniqueArray(event, { selector: ({ stream, position }) => `${stream} ${position}` }),
      fc.nat(9),
      (events, cut) => {
        const winners = new Winners(KEY);
        for (const [first, own] of [
          [0, events.slice(0, cut)],
          [cut, events.slice(cut)],
        ])
          winners.add(
            rowsToBatch(
              KEY,
              own.map(({ key }) => [key]),
            ),
            rowsToBatch(
              EVENT_FIELDS,
              own.map(({ stream, position, time }) => [stream, position, time, false]),
            ),
            first,
          );
        const among = (all, beats) =>
          all.filter((one) => !all.some((other) => other.key === one.key && beats(other, one)));
        const lasts = among(events, (a, b) => a.stream === b.stream && a.position > b.position);
        const expected = among(
          lasts,
          (a, b) => a.time > b.time || (a.time === b.time && a.stream > b.stream),
        );
        expect([...winners.finish()]).toEqual(expected.map((each) => events.indexOf(each)));
      },
    ),
    { seed: 17, numRuns: 300 },
  );
});
