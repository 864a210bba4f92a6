/** Working memory that all columns of all files share. Values are coded synchronously, one column at a time. */
export function scratchInts(): (length: number) => Int32Array {
  let ints = new Int32Array(0);
  return (length) => (length <= ints.length ? ints : (ints = new Int32Array(length * 2)));
}
