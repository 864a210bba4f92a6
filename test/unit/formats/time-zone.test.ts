import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DAY_MS, dayAt, createJavaOffsets, createOffsets } from '../../../core/formats/time-zone.ts';
import { duck } from '../../support/duckdb.ts';

const HALF_HOUR_MS = 1_800_000;

test.each(['America/New_York', 'Australia/Lord_Howe', 'Asia/Kolkata', 'Europe/London'])(
  "offsets in %s are DuckDB's, to the millisecond around each change",
  async (zone) => {
    const year = Array.from({ length: 365 * 48 }, (_, step) => Date.UTC(2023, 0) + step * HALF_HOUR_MS);
    const random = fc.sample(fc.noBias(fc.integer({ min: Date.UTC(1970, 0), max: Date.UTC(2100, 0) })), {
      seed: 4,
      numRuns: 500,
    });
    const offsetAt = createOffsets(zone);
    const changes = year.filter((ms, step) => step > 0 && offsetAt(ms) !== offsetAt(year[step - 1]));
    const instants = [...random, ...changes.flatMap((ms) => [ms - 1, ms])];
    const rows = await duck(
      `SELECT epoch_ms(timezone('${zone}', epoch_ms(ms)::timestamptz)) - ms FROM unnest([${instants}]) t(ms)`,
    );
    expect(instants.map(offsetAt)).toEqual(rows.flat().map(Number));
  },
);

test('a day whose midnight was skipped begins at one', () => {
  const offsetAt = createJavaOffsets('America/Sao_Paulo');
  expect(dayAt(Date.parse('2017-10-15T01:00:00-02:00'), offsetAt) * DAY_MS).toBe(Date.UTC(2017, 9, 15));
  expect(() => dayAt(Date.parse('2017-10-16T01:00:00-02:00'), offsetAt)).toThrow('not at midnight');
});

test('before 1900 Java uses standard time, which must be beyond doubt', () => {
  expect(createJavaOffsets('Europe/Paris')(Date.UTC(1800, 6))).toBe(3_600_000);
  expect(() => createJavaOffsets('Europe/Istanbul')(Date.UTC(1800, 6))).toThrow(
    "version of the writer's JVM",
  );
});
