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

const scatter = (row) => Math.imul(row, 0x9e3779b1);

/** A column for each way in which writers choose their runs. */
const PATTERNS = {
  counting: ['int32', (row) => row],
  runs: ['int32', (row) => scatter(Math.floor(row / 37))],
  rising: ['int64', (row) => 2n ** 60n + BigInt(Math.floor((row * row) / 5000))],
  falling: ['int64', (row) => -BigInt(row >> 2) * 1_000_003n],
  outliers: ['int64', (row) => BigInt(row % 97 === 0 ? scatter(row) : (scatter(row) >>> 27) - 500)],
  ends: ['int64', (row) => (row % 3 === 0 ? -(2n ** 63n) : 2n ** 63n - 1n)],
  widths: ['int64', (row) => BigInt.asIntN(1 + ((row >> 9) % 64), BigInt(scatter(row)) * 0x1234567891n)],
  tiny: ['int8', (row) => (row % 900 < 300 ? 5 : scatter(row) >> 24)],
  flags: ['boolean', (row) => (row % 9 === 0 ? null : row % 5000 < 2000 || scatter(row) < 0)],
  codes: ['string', (row) => (row % 11 === 0 ? null : `é${scatter(row) >>> 24}`)],
  unique: ['string', (row) => `${scatter(row)}`],
};

export function patternedTable(count) {
  const patterns = Object.entries(PATTERNS);
  return {
    fields: patterns.map(([name, [kind]]) => ({ name, type: { kind } })),
    rows: Array.from({ length: count }, (_, row) => patterns.map(([, [, valueAt]]) => valueAt(row))),
  };
}
