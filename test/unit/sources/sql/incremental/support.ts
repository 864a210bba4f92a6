export const ORDERS = { table: 'orders', relation: 'orders', source: 'orders on one' };

export function checkpoint(last, more = {}) {
  const empty = { skipped: [], floor: null, seen: [], identity: 'ids', marks: [], open: {} };
  return { ...empty, id: 'first', subject: 'orders.id', selection: ORDERS, last, ...more };
}

/** A target whose files, one for each origin, hold a row each. `notes` are checkpoints, by stream. */
export function dataset(notes = {}, origins = [], more = {}) {
  const files = origins.map((_, file) => ({ key: `part-${file}`, size: 1, etag: 'e' }));
  return {
    location: '/lake/orders',
    notes: Object.fromEntries(Object.entries(notes).map(([stream, note]) => [`watermark:${stream}`, note])),
    files,
    committed: new Map(
      files.map(({ key }, file) => [key, { commit: 1, rows: 1, origin: origins[file], columns: ['id'] }]),
    ),
    lost: [],
    quarantined: [],
    ...more,
  };
}

export const OWN = { selection: ORDERS, checkpoint: 'first' };
