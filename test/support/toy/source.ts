import { rowsToBatch } from '../../../core/batch/values.ts';

const SPLITS = 3;
const id = { name: 'id', type: { kind: 'int32' } };
const fields = [id, { name: 'name', type: { kind: 'string' } }];

/**
 * Replays `options.journals`, which has a list of events for each table: `[id, name]` writes a row, and `[id]` deletes one.
 * The checkpoint is the number of events that have been delivered.
 */
export function createSource({ job }) {
  const { journals } = job.options;
  return {
    listTables: async () => ({ tables: Object.keys(journals).map((name) => ({ name })) }),
    async describe({ table, targets, cohort }) {
      const plan = { table, from: targets[0].notes.delivered ?? 0, to: journals[table].length };
      const estimatedRows = Math.ceil((plan.to - plan.from) / SPLITS);
      const splits = Array.from({ length: SPLITS }, (_, index) => ({ index, estimatedRows }));
      return {
        label: `the journal of ${table}`,
        fields,
        key: ['id'],
        increment: 'changes',
        plan: async () => ({ plan, splits, group: { name: cohort } }),
      };
    },
    openReader: () => ({
      async read({ table, from, to }, { index }, output, signal) {
        const latest = new Map(journals[table].slice(from, to).map((event) => [event[0], event]));
        const events = [...latest.values()].filter(([key]) => key % SPLITS === index);
        const withLength = (length) => events.filter((event) => event.length === length);
        await output.write(rowsToBatch(fields, withLength(2)));
        signal.throwIfAborted();
        await output.delete(rowsToBatch([id], withLength(1)));
      },
    }),
    conclude: ({ to }) => ({ notes: { delivered: to } }),
  };
}
