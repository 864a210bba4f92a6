import { expect, test } from 'vitest';
import { planWindow, readClock } from '../../../../../core/sources/sql/incremental/window.ts';

const [SECOND, HOUR] = [1e6, 3600e6];
const NOW = 1000 * HOUR;
const ID = { domain: 'number', field: { type: { kind: 'int64' } } };
const time = (utc) => ({ domain: 'time', stepMicros: SECOND, field: { type: { kind: 'timestamp', utc } } });
const activity = (open = [], more = {}) => ({
  nowMicros: NOW,
  zoneOffsetSeconds: 0,
  open,
  complete: true,
  ...more,
});

test('a window of times reaches an overlap before the oldest open transaction', () => {
  expect(planWindow(time(true), null, activity(), undefined, undefined).required).toBe(NOW - HOUR);
  expect(planWindow(time(true), null, activity([{ id: 'a', ageSeconds: 99 }]), undefined, 10).required).toBe(
    NOW - 110 * SECOND,
  );
});

test('times with no zone may be kept in any', () => {
  const west = activity([], { zoneOffsetSeconds: -5 * 3600 });
  expect(planWindow(time(false), null, west, undefined, 0)).toMatchObject({
    required: NOW - 5 * HOUR,
    wanted: NOW - 12 * HOUR,
  });
  expect(readClock(time(false), west)).toEqual({
    earlier: NOW - 5 * HOUR,
    later: NOW,
    horizon: NOW + 14 * HOUR,
  });
  expect(readClock(time(true), west).horizon).toBe(NOW);
});

test('a transaction of unknown age began after the last run that did not see it, or at any time', () => {
  const previous = { last: '5', marks: [{ micros: NOW - HOUR, last: '5' }], open: {} };
  expect(planWindow(ID, '9', activity([{ id: 'a' }]), previous, undefined)).toMatchObject({
    required: 5,
    open: { a: NOW - HOUR },
  });
  expect(planWindow(ID, '9', activity([{ id: 'a' }]), undefined, undefined).wanted).toBeNull();
  expect(planWindow(ID, '9', activity(), previous, undefined).required).toBe(9);
});

test('time settles nothing on a replica that shows no progress', () => {
  const marks = [
    { micros: NOW - 9 * HOUR, last: '2' },
    { micros: NOW - 8 * HOUR, last: '5' },
  ];
  const window = planWindow(
    ID,
    '5',
    activity([], { complete: false }),
    { last: '5', marks, open: {} },
    undefined,
  );
  expect(window).toMatchObject({ required: 2, marks });
});
