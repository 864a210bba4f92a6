import { randomUUID } from 'node:crypto';
import { batchToRows } from '../../../core/batch/values.ts';
import { getJson, putFirstJson, putJson } from '../../../core/store/json.ts';
import { SluiceError } from '../../../core/support/errors.ts';

/**
 * Keeps each table in the home, under `toy/<options.name>/<table>/`. Writers store documents of rows and deleted keys in
 * `staged/`. A commit is the next numbered entry of `log/`, which names its documents and holds the notes.
 */
export function createSink({ job, context: { home } }) {
  async function publish({ attempt, targets: [{ plan, written }] }, checkpoint) {
    const changed = Object.entries({ ...plan.notes, ...checkpoint.lastWinsNotes, ...checkpoint.notes });
    const notes = Object.fromEntries(changed.filter(([, value]) => value !== null));
    const entry = { attempt, notes, documents: written };
    const first = await putFirstJson(home, `${plan.location}/log/${plan.version}`, entry);
    return first.attempt === attempt
      ? [{ location: plan.location, files: written.length, bytes: 0 }]
      : undefined;
  }

  return {
    async open(table) {
      const location = `toy/${job.options.name}/${table}`;
      const log = await readLog(home, location);
      const notes = log.at(-1)?.notes ?? {};
      async function plan({ key, attempt }) {
        if (key.length === 0) throw new SluiceError('USAGE', 'The toy sink needs a key.');
        const writer = { staged: `${location}/staged/${attempt}/`, key };
        return { plan: { location, notes, version: log.length }, writer, deleteBy: key };
      }
      return [{ state: { location, notes }, plan }];
    },
    openWriter({ staged, key }) {
      const [written, document] = [staged + randomUUID(), { key, rows: [], deleted: [] }];
      return {
        write: async (batch) => void document.rows.push(...batchToRows(batch)),
        delete: async (batch) => void document.deleted.push(...batchToRows(batch)),
        async finish() {
          await putJson(home, written, document);
          return { rows: document.rows.length, written };
        },
        discard: () => home.delete([written]).catch(() => {}),
      };
    },
    discard: (_writer, written) => home.delete([written]),
    async commit(commit, [checkpoint]) {
      // With the checkpoint, an abort that comes second can finish the commit.
      const decision = await putFirstJson(home, commit.decision, { checkpoint });
      if (!decision.checkpoint) throw new SluiceError('STOPPED', 'The attempt was aborted.');
      const reports = await publish(commit, decision.checkpoint);
      if (!reports) throw new SluiceError('CONFLICT', 'Another run has committed first.');
      return reports;
    },
    async abort(commit) {
      const { checkpoint } = await putFirstJson(home, commit.decision, {});
      const reports = checkpoint && (await publish(commit, checkpoint));
      if (reports) return reports;
      const staged = await home.list(commit.targets[0].writer.staged);
      await home.delete(staged.map(({ key }) => key));
    },
  };
}

async function readLog(home, location) {
  const log = [];
  for (let entry; (entry = await getJson(home, `${location}/log/${log.length}`));) log.push(entry);
  return log;
}

/** The committed rows of a table, in the order of their first column. */
export async function readToy(home, location) {
  const table = new Map();
  for (const entry of await readLog(home, location)) {
    const documents = await Promise.all(entry.documents.map((key) => getJson(home, key)));
    for (const gone of documents.flatMap(({ deleted }) => deleted)) table.delete(String(gone));
    for (const { key, rows } of documents)
      for (const row of rows) table.set(String(key.map((place) => row[place])), row);
  }
  return [...table.values()].sort(([a], [b]) => a - b);
}
