// What every sink promises.
import { expect, test } from 'vitest';
import { rowsToBatch } from '../../core/batch/values.ts';
import { openSink } from '../../core/sinks/registry.ts';
import { filesUnder } from '../support/scratch.ts';
import { newContext, newRun, throughJson } from './source-and-sink.ts';

const FIELDS = [
  { name: 'id', type: { kind: 'int32' } },
  { name: 'name', type: { kind: 'string' } },
];
const rows = (ids, name = 'old') => ids.map((id) => [id, `${name} ${id}`]);

/** A target that has one commit, with the row 1 and the note `reached`. */
async function newTarget({ to, read, tool }) {
  const context = await newContext();
  const { home } = context;
  const from = tool ? { link: 'unused', table: 'items' } : { kind: 'module', module: 'unused' };
  const job = { tool: tool ?? 'transfer', from, to: await to(home) };
  const find = async (run, purpose) => (await (await openSink(run)).open('items', purpose))[0];
  const target = {
    async begin() {
      const run = newRun(job, 'to', context);
      const request = { attempt: run.id, fields: FIELDS, key: [0], numbers: [], hints: {} };
      const planned = await (await find(run, 'write')).plan({ ...request, increment: 'additions' });
      return newAttempt(run, throughJson(planned));
    },
    async visible() {
      const { location, notes } = (await find(newRun(job, 'to', context), 'dry-run')).state;
      return { rows: await read(home, location, job.to), reached: notes.reached };
    },
    /** All files but the runs' decisions, which stay. */
    files: () =>
      filesUnder(home.location)
        .filter((path) => !path.includes('/decisions/'))
        .sort(),
  };
  const first = await target.begin();
  await first.write(0, rows([1]));
  await first.commit(1);
  return target;
}

/** The steps of one attempt, each of which has a new sink. */
function newAttempt(run, { plan, writer, deleteBy }) {
  const work = { plan, writer, written: [], rows: 0 };
  const commit = { attempt: run.id, decision: `decisions/${run.id}`, targets: [work], isPartial: false };
  const call = async (method, ...args) =>
    throughJson(await (await openSink(run))[method]?.(...throughJson(args)));
  const open = async (index) =>
    (await openSink(run)).openWriter(throughJson(writer), { index, estimatedRows: 1 });
  async function stage(index, added, deleted) {
    const output = await open(index);
    await output.write(rowsToBatch(FIELDS, added));
    if (deleted) await output.delete(rowsToBatch([FIELDS[0]], deleted));
    return throughJson(await output.finish());
  }
  async function runRounds() {
    for (let round; (round = await call('nextRound', work, 2));)
      for (const task of round.tasks) work.written.push(await call('runTask', writer, task));
  }
  return {
    deleteBy,
    open,
    stage,
    runRounds,
    async write(...split) {
      const result = await stage(...split);
      work.written.push(result.written);
      work.rows += result.rows;
      return result.rows;
    },
    discard: ({ written }) => call('discard', writer, written),
    async commit(reached) {
      await runRounds();
      return call('commit', commit, [{ notes: { reached }, lastWinsNotes: {}, origin: {}, outdated: [] }]);
    },
    abort: () => call('abort', commit, false),
  };
}

const BEFORE = { rows: rows([1]), reached: 1 };
const AFTER = { rows: rows([1, 2, 3]), reached: 3 };

/**
 * `to` gives the sink's settings, and `read` what a reader sees. A kind that is `atLeastOnce` shows rows as soon as they are
 * written, so until its commit only its checkpoint is held to the contract. `tool` is that of its job.
 */
export function testSink(kind) {
  const isStill = async (target, state) =>
    expect(await target.visible()).toEqual(
      kind.atLeastOnce ? { ...state, rows: expect.arrayContaining(state.rows) } : state,
    );

  /** An attempt that has staged two splits, and the target's files from before it. */
  async function beginStaged() {
    const target = await newTarget(kind);
    const files = target.files();
    const attempt = await target.begin();
    expect([await attempt.write(0, rows([2])), await attempt.write(1, rows([3]))]).toEqual([1, 1]);
    return { target, attempt, files };
  }

  test(
    kind.atLeastOnce
      ? 'the notes move only with the commit'
      : 'nothing is visible before the commit, which brings the rows and the notes',
    async () => {
      const { target, attempt } = await beginStaged();
      await attempt.runRounds();
      await isStill(target, BEFORE);
      await attempt.commit(3);
      expect(await target.visible()).toEqual(AFTER);
    },
  );

  test('a repeated commit changes nothing, even after a later one', async () => {
    const { target, attempt } = await beginStaged();
    const reports = await attempt.commit(3);
    expect(await attempt.commit(3)).toEqual(reports);
    expect(await target.visible()).toEqual(AFTER);
    const later = await target.begin();
    await later.write(0, rows([4]));
    await later.commit(null);
    const files = target.files();
    expect(await attempt.commit(3)).toEqual(reports);
    expect([await target.visible(), target.files()]).toEqual([{ rows: rows([1, 2, 3, 4]) }, files]);
  });

  test('a discarded duplicate leaves no trace', async () => {
    const { target, attempt } = await beginStaged();
    const [files, name] = [target.files(), kind.atLeastOnce ? 'old' : 'duplicate'];
    await attempt.discard(await attempt.stage(0, rows([2], name)));
    for (const finishes of [false, true]) {
      const output = await attempt.open(1);
      await output.write(rowsToBatch(FIELDS, rows([3], name)));
      if (finishes) await output.finish();
      await output.discard();
    }
    expect(target.files()).toEqual(files);
    await attempt.commit(3);
    expect(await target.visible()).toEqual(AFTER);
  });

  test('an abort before the commit leaves nothing, even of a lost result, and the commit then fails', async () => {
    const { target, attempt, files } = await beginStaged();
    await attempt.stage(2, rows([4]));
    await attempt.runRounds();
    expect([await attempt.abort(), await attempt.abort()]).toEqual([undefined, undefined]);
    expect(target.files()).toEqual(files);
    await expect(attempt.commit(3)).rejects.toMatchObject({ code: 'STOPPED' });
    await isStill(target, BEFORE);
  });

  test('an abort after the commit gives its reports', async () => {
    const { target, attempt } = await beginStaged();
    const reports = await attempt.commit(3);
    expect(reports).toMatchObject([{ location: expect.stringMatching(/items$/) }]);
    expect(await attempt.abort()).toEqual(reports);
    expect(await target.visible()).toEqual(AFTER);
  });

  test('a checkpoint that has moved is a conflict', async () => {
    const { target, attempt } = await beginStaged();
    await attempt.runRounds();
    const winner = await target.begin();
    await winner.write(0, rows([2]));
    await winner.commit(2);
    await expect(attempt.commit(3)).rejects.toMatchObject({ code: 'CONFLICT' });
    expect(await attempt.abort()).toBeUndefined();
    await isStill(target, { rows: rows([1, 2]), reached: 2 });
  });

  test(kind.deletes ? 'deleted keys go, unless any split writes them' : 'it offers no deletes', async () => {
    const { target, attempt } = await beginStaged();
    await attempt.commit(3);
    const next = await target.begin();
    expect(next.deleteBy).toEqual(kind.deletes && [0]);
    if (!kind.deletes) return;
    await next.write(0, rows([2], 'new'), [[1], [9]]);
    // Its rows are not held back, so it leaves the choice between a key's row and its delete to the source.
    await next.write(1, rows([4], 'new'), kind.atLeastOnce ? undefined : [[2]]);
    await next.commit(4);
    expect((await target.visible()).rows).toEqual([...rows([2], 'new'), ...rows([3]), ...rows([4], 'new')]);
  });
}
