/** Remembers each answer, but no failure. Arguments that are equal as JSON share an answer. */
export function memoize<Key, Value>(compute: (key: Key) => Promise<Value>): (key: Key) => Promise<Value> {
  const values = new Map<string, Value>();
  return async (key) => {
    const json = JSON.stringify(key);
    if (!values.has(json)) values.set(json, await compute(key));
    return values.get(json)!;
  };
}
