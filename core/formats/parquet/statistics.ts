import type { SchemaElement } from 'hyparquet-writer';
import { type Bound, BOUND_BYTES, Extremes } from '../columnar/extremes.ts';
import { unconvertStatistics } from './hyparquet.ts';

/** Of a column chunk. */
export class Statistics extends Extremes {
  toThrift(element: SchemaElement): object {
    const null_count = BigInt(this.nulls);
    // Spark and DuckDB sort NaN last, so bounds that left it out would make their filters skip it.
    // INT96 has no order that readers agree on.
    if (this.hasNaN || element.type === 'INT96') return unconvertStatistics({ null_count }, element);
    const min_value = stated(this.min, element, -0);
    const max_value = stated(this.max, element, 0);
    const thrift = unconvertStatistics({ null_count, min_value, max_value }, element, BOUND_BYTES);
    // A run of 0xFF has no shorter upper bound, and readers expect both bounds or neither.
    const isBounded = thrift.field_5 instanceof Uint8Array && thrift.field_5.length <= BOUND_BYTES;
    return isBounded ? thrift : unconvertStatistics({ null_count }, element);
  }
}

/** A bound as the library wants it. `zero` is the one that covers both zeros of a float. */
function stated(bound: Bound | undefined, element: SchemaElement, zero: number): Bound | undefined {
  if (typeof bound !== 'number') return bound;
  // It would scale a number, and takes a bigint as unscaled.
  if (element.converted_type === 'DECIMAL') return BigInt(bound);
  return bound === 0 ? zero : bound;
}
