import { getScalar } from '../../../../core/batch/types.ts';

/** The last second of 1969, and a fraction below a millisecond before it. */
export function isUnwritable(micros) {
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
  return micros < 0n && fraction > 0n && (micros > -1_000_000n || fraction < 1000n);
}

/** Moves the timestamps that ORC refuses to the other side of 1970. */
export function fitForOrc(fields, rows) {
  const fit = (value) =>
    Array.isArray(value) ? value.map(fit) : value !== null && isUnwritable(value) ? -value : value;
  const isTime = fields.map(({ type }) => getScalar(type).kind === 'timestamp');
  return rows.map((row) => row.map((value, index) => (isTime[index] ? fit(value) : value)));
}
