import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { chooseStart, respan } from '../../../../../core/sources/sql/incremental/start.ts';
import { checkpoint, dataset, ORDERS, OWN } from './support.ts';

const FILLED = dataset({ own: checkpoint('9', { job: 'nightly' }) }, [OWN]);
const FILTERED = { ...ORDERS, filter: 'paid' };

function start(target, { settings, ...more } = {}) {
  return chooseStart({
    settings: { mode: 'append', checkColumn: 'id', ...settings },
    job: 'nightly',
    note: 'watermark:own',
    subject: 'orders.id',
    selection: ORDERS,
    columns: ['id'],
    domain: 'number',
    unique: true,
    datasets: [target],
    ...more,
  });
}

describe('a run starts', () => {
  test('at the beginning, or at its last value, where there is no checkpoint', () => {
    expect(start(dataset())).toMatchObject({ asked: undefined, own: undefined });
    expect(start(dataset(), { settings: { lastValue: "'5'" } }).asked).toBe('5');
    expect(start(dataset(), { settings: { lastValue: '0' }, domain: 'time' }).asked).toBeNull();
  });

  test("from its checkpoint, which outranks a saved job's last value but not one given for the run", () => {
    expect(start(FILLED, { settings: { lastValue: '2' } })).toMatchObject({
      previous: { last: '9' },
      asked: undefined,
    });
    expect(start(FILLED, { settings: { lastValue: '2', resume: false } }).asked).toBe('2');
  });

  test("from the home's copy in a new directory, but afresh in a table that has lost its checkpoint", () => {
    const remembered = { checkpoint: checkpoint('9'), location: '/lake/monday', lists: '/home' };
    expect(start(dataset(), { remembered })).toMatchObject({
      previous: { last: '9' },
      lists: '/home',
      continued: true,
    });
    expect(start(dataset(), { remembered, isTable: true }).previous).toBeUndefined();
  });

  test("afresh where a table's files were removed, or a merge reads another server", () => {
    const emptied = dataset({ own: checkpoint('9') }, [], { lost: [{ origin: OWN }] });
    expect(start(emptied, { isTable: true }).previous).toBeUndefined();
    expect(start(emptied).previous.last).toBe('9');
    expect(
      start(FILLED, { merges: true, selection: { ...ORDERS, source: 'orders on two' } }).previous,
    ).toBeUndefined();
  });

  test('beside its checkpoint when overrides merge other rows', () => {
    const oneOff = { note: 'watermark:other', selection: FILTERED, settings: { saved: { oneOff: true } } };
    expect(start(FILLED, { ...oneOff, merges: true })).toMatchObject({ aside: true, replaces: [] });
    expect(() => start(FILLED, oneOff)).toThrow(/bring some of them twice/);
  });
});

test.each([
  ['its filter has changed', FILLED, { note: 'watermark:other', selection: FILTERED }, /would never come/],
  ['another job has filled its target', FILLED, { job: 'other', note: 'watermark:other' }, /filled up to 9/],
  [
    'a fork lags',
    FILLED,
    { datasets: [FILLED, dataset({ own: checkpoint('4') }, [OWN])] },
    /does not hold the same rows/,
  ],
  ['a fork leads', FILLED, { datasets: [dataset(), FILLED] }, /holds rows of this job/],
  ['its last value is no number', dataset(), { settings: { lastValue: 'soon' } }, /does not suit/],
])('a run is refused when %s', (_, target, request, message) => {
  expect(() => start(target, request)).toThrow(message);
});

test('whatever last values are given, a value is read or remembered as skipped, and never both', () => {
  const within = (spans, value) =>
    spans.some(([from, to]) => (from === null || value > Number(from)) && value <= Number(to));
  const run = fc.record({ asked: fc.option(fc.nat(40), { nil: undefined }), top: fc.nat(40) });
  const property = fc.property(fc.array(run, { minLength: 1 }), (runs) => {
    const read = new Set();
    let previous;
    for (const { asked, top } of runs) {
      const { skipped, reopened } = respan('number', { previous, asked: asked?.toString() });
      const from = Math.max(Number(previous?.last ?? -1), asked ?? -1);
      previous = { skipped, last: String(Math.max(from, top)) };
      for (let value = 0; value <= Number(previous.last); value++) {
        const isRead = value > from || within(reopened, value);
        expect(isRead && read.has(value)).toBe(false);
        if (isRead) read.add(value);
        expect(within(skipped, value)).toBe(!read.has(value));
      }
    }
  });
  fc.assert(property, { seed: 1 });
});
