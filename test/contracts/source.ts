// What every source promises. Those that need a server of their own run it in their own suite.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { batchToRows } from '../../core/batch/values.ts';
import { openSource } from '../../core/sources/registry.ts';
import { filesUnder, scratchDirectory } from '../support/scratch.ts';
import { newContext, newRun, throughJson } from './source-and-sink.ts';

export const lake = scratchDirectory();
export const [to, driver] = [{ directory: join(lake, 'target') }, { mappers: 3 }];
export const listRows = (length) => Array.from({ length }, (_, row) => [row + 1, `name ${row + 1}`]);

const NEW_TARGET = {
  location: to.directory,
  number: 0,
  notes: {},
  files: [],
  committed: new Map(),
  lost: [],
  quarantined: [],
  columns: [],
  partitions: [],
};

async function planTable(run, purpose) {
  const list = throughJson(await (await openSource(run)).listTables({ purpose, peek: async () => ({}) }));
  const table = await (
    await openSource(run)
  ).describe({
    table: list.tables?.[0].name ?? list.table,
    attempt: run.id,
    restarts: 0,
    settings: list.tables?.[0].settings,
    hints: list.tables?.[0].hints ?? {},
    targets: [NEW_TARGET],
    isHidden: () => false,
    purpose,
  });
  const columns = table.fields.map(({ name }) => name);
  return table.plan([{ columns, unfilled: [], mustBeNew: true, spans: 3, rows: { holds: () => true } }]);
}

/** Plans the table and holds its lease. The function that it gives reads all splits at once, each as a task. */
async function beginReading(run) {
  const { plan, splits, group } = throughJson(await planTable(run, 'write'));
  if (group?.lease) {
    const release = new AbortController();
    const holder = await openSource({ ...run, context: { ...run.context, signal: release.signal } });
    await new Promise((onHeld, onFailure) => {
      const holding = holder.hold({ name: group.name, terms: group.lease }, onHeld).catch(onFailure);
      onTestFinished(() => (release.abort(), holding));
    });
  }
  return (write, signal = run.context.signal) =>
    Promise.allSettled(
      splits.map(async (split, at) => {
        // Tasks share no connection with the holder, as on a stack.
        const { sessions } = await newContext();
        const source = await openSource({ ...run, context: { ...run.context, sessions } });
        const reader = source.openReader({ reader: at, readers: splits.length }, [plan]);
        const output = { write: async (batch) => write(batch, split), delete: async () => {} };
        try {
          return await reader.read(throughJson(plan), split, output, signal);
        } finally {
          await reader.close?.();
        }
      }),
    );
}

async function readBySplit(read) {
  const bySplit = [];
  const endings = await read((batch, { index }) => void (bySplit[index] ??= []).push(...batchToRows(batch)));
  expect(endings.filter(({ status }) => status === 'rejected')).toEqual([]);
  return bySplit.map((rows) => rows.sort(([a], [b]) => a - b));
}

/** `use` sets up `listRows(rows)`, which are enough for several splits, and gives a job that reads them. */
export function testSource({ rows, use }) {
  const job = use(rows);
  const begin = async () => newRun(job(), 'from', await newContext());

  test('splits have indexes of their own, and one of them is 0', async () => {
    const indexes = (await planTable(await begin(), 'write')).splits.map(({ index }) => index);
    expect(indexes.length).toBeGreaterThan(1);
    expect(new Set(indexes).size).toBe(indexes.length);
    expect(indexes).toContain(0);
  });

  test('the splits give every row once, and a repeated read gives each the same rows', async () => {
    const read = await beginReading(await begin());
    const first = await readBySplit(read);
    // As text, which is far quicker to compare.
    expect(
      first
        .flat()
        .sort(([a], [b]) => a - b)
        .join(';'),
    ).toBe(listRows(rows).join(';'));
    expect(JSON.stringify(await readBySplit(read))).toBe(JSON.stringify(first));
  });

  test('a fired signal ends a read', async () => {
    const [read, stop] = [await beginReading(await begin()), new AbortController()];
    const endings = await read(() => stop.abort(), stop.signal);
    expect(new Set(endings.map(({ status }) => status))).toEqual(new Set(['rejected']));
  });

  test("a read fails with its output's error", async () => {
    const [read, reason] = [await beginReading(await begin()), new Error('The output is full.')];
    const endings = await read(() => Promise.reject(reason));
    expect(new Set(endings.map((ending) => ending.reason?.message))).toEqual(new Set([reason.message]));
  });

  test('a dry run stores nothing', async () => {
    const [run, before] = [await begin(), filesUnder(lake)];
    const { splits, explain } = await planTable(run, 'dry-run');
    await explain?.([{ lines: [], json: {} }]);
    expect(splits).not.toEqual([]);
    expect([filesUnder(run.context.home.location), filesUnder(lake)]).toEqual([[], before]);
  });
}
