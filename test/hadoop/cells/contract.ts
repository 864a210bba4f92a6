// What a sink of cells promises, whichever store is behind it. Its own client reads the cells back.
import { describe, expect, test } from 'vitest';
import { rowsToBatch } from '../../../core/batch/values.ts';
import { openSink } from '../../../core/sinks/registry.ts';
import { newContext, newRun, throughJson } from '../../contracts/source-and-sink.ts';
import { uniqueName } from '../../support/databases.ts';
import { scanRows } from '../servers/cell-server.ts';

const FIELDS = [
  { name: 'id', type: { kind: 'int32' } },
  { name: 'name', type: { kind: 'string' } },
  { name: 'note', type: { kind: 'string' } },
];

/** `store` gives the running server, and the `to` of a job that writes to a table's family `f`. */
export function describeContract(name, store: { server(); to(table) }) {
  // One table serves every test, since making one takes seconds.
  const table = uniqueName('contract');
  let ids = 0;

  async function newTarget() {
    const context = await newContext();
    const from = { connect: 'postgresql://127.0.0.1/unused', table: 'items' };
    const job = { tool: 'import', from, to: store.to(table) };
    const find = async (run, purpose) => (await (await openSink(run)).open('items', purpose))[0];
    const id = ++ids;
    return {
      id,
      async begin() {
        const run = newRun(job, 'to', context);
        const request = {
          attempt: run.id,
          fields: FIELDS,
          key: [0],
          numbers: [],
          hints: {},
          increment: 'changes',
        };
        return newAttempt(run, throughJson(await (await find(run, 'write')).plan(request)));
      },
      row: async () => (await scanRows(store.server(), table))[id],
      reached: async () => (await find(newRun(job, 'to', context), 'dry-run')).state.notes.reached,
    };
  }

  describe(`the sink ${name}`, () => {
    test('a split that has finished is in the table, and only the commit moves the checkpoint', async () => {
      const { id, begin, row, reached } = await newTarget();
      const attempt = await begin();
      await attempt.write(0, [[id, 'a', null]]);
      expect([await row(), await reached()]).toEqual([{ 'f:name': 'a' }, undefined]);
      const reports = await attempt.commit(1);
      expect(await reached()).toBe(1);
      expect(await attempt.commit(1)).toEqual(reports);
      expect(await attempt.abort()).toEqual(reports);
    });

    test('an abort keeps the checkpoint, and bars the commit', async () => {
      const { id, begin, reached } = await newTarget();
      const attempt = await begin();
      await attempt.write(0, [[id, 'a', 'b']]);
      expect(await attempt.abort()).toBeUndefined();
      await expect(attempt.commit(1)).rejects.toMatchObject({ code: 'STOPPED' });
      expect(await reached()).toBeUndefined();
    });

    test('a late worker neither brings an old value back nor deletes a new one', async () => {
      const { id, begin, row } = await newTarget();
      const old = await begin();
      await old.write(0, [[id, 'old', null]]);
      await old.commit(1);
      const next = await begin();
      await next.write(0, [[id, null, 'new']]);
      await next.commit(2);
      await old.write(0, [[id, 'old', null]]);
      expect(await row()).toEqual({ 'f:note': 'new' });
    });

    test('the second try at a split wins over the first, in whichever order they write', async () => {
      const { id, begin, row } = await newTarget();
      const attempt = await begin();
      const first = await attempt.open(0);
      await attempt.write(0, [[id, null, 'new']]);
      await first.write(rowsToBatch(FIELDS, [[id, 'old', null]]));
      await first.finish();
      expect(await row()).toEqual({ 'f:note': 'new' });
    });

    test('a run that another has overtaken leaves the checkpoint to that one', async () => {
      const { id, begin, row, reached } = await newTarget();
      const [slow, quick] = [await begin(), await begin()];
      await quick.write(0, [[id, 'read first', null]]);
      await slow.write(0, [[id, 'read later', null]]);
      await expect(slow.commit(2)).rejects.toThrow(/Another run of this import .* has begun since/);
      await quick.commit(1);
      expect([await row(), await reached()]).toEqual([{ 'f:name': 'read first' }, 1]);
    });

    test('a row key in two splits fails the run before its commit', async () => {
      const { id, begin, reached } = await newTarget();
      const attempt = await begin();
      await attempt.write(0, [[id, 'a', null]]);
      await attempt.write(1, [[id, 'b', null]]);
      await expect(attempt.commit(1)).rejects.toThrow(`More than one row has the row key "${id}"`);
      expect(await reached()).toBeUndefined();
    });
  });
}

/** The steps of one attempt, each of which has a new sink. */
function newAttempt(run, { plan, writer }) {
  const work = { plan, writer, written: [], rows: 0 };
  const commit = { attempt: run.id, decision: `decisions/${run.id}`, targets: [work], isPartial: false };
  const call = async (method, ...args) =>
    throughJson(await (await openSink(run))[method](...throughJson(args)));
  const open = async (index) => (await openSink(run)).openWriter(writer, { index, estimatedRows: 1 });
  return {
    open,
    async write(index, rows) {
      const output = await open(index);
      await output.write(rowsToBatch(FIELDS, rows));
      work.written.push((await output.finish()).written);
    },
    async commit(reached) {
      for (const task of (await call('nextRound', work, 2))?.tasks ?? [])
        work.written.push(await call('runTask', writer, task));
      return call('commit', commit, [{ notes: { reached }, lastWinsNotes: {}, origin: {}, outdated: [] }]);
    },
    abort: () => call('abort', commit, false),
  };
}
