/** A type as the server names it in a result: for a domain, its base type. */
export interface TypeId {
  oid: number;
  modifier: number;
}

export const NUMERIC = 1700;

const DISPLAY_SIZES: Record<number, number> = {
  16: 1,
  18: 1,
  20: 20,
  21: 6,
  23: 11,
  26: 10,
  700: 15,
  701: 25,
  1082: 13,
  1083: 15,
};

/** A result column's width as pgJDBC reports it, which Sqoop's `eval` pads to. */
export function displaySize({ oid, modifier }: TypeId): number {
  if (modifier >= 4 && (oid === 1042 || oid === 1043)) return modifier - 4;
  if (modifier >= 4 && oid === NUMERIC) return 1 + ((modifier - 4) >> 16) + ((modifier - 4) & 0xffff ? 1 : 0);
  return DISPLAY_SIZES[oid] ?? 2 ** 31 - 1;
}
