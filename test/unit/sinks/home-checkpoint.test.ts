import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createLocalContext } from '../../../client/local/context.ts';
import { withHomeCheckpoint } from '../../../core/sinks/home-checkpoint.ts';
import { scratchDirectory } from '../../support/scratch.ts';

async function openSink(home, identity = 'first') {
  return withHomeCheckpoint(await createLocalContext({ home }), {
    open: async () => [{ name: 'far/away', identity, merges: false, plan: async () => ({ writer: {} }) }],
    openWriter: async () => ({ write() {}, finish: async () => ({ rows: 0, written: 7 }), discard() {} }),
    report: (_writer, sent) => ({ location: 'far', bytes: sent[0] }),
  });
}

/** An attempt that has attached a list, and will move the note `reached`. */
async function begin(home, attempt, reached, increment = 'additions') {
  const sink = await openSink(home);
  const { plan, writer } = await (await sink.open('t', 'write'))[0].plan({ attempt, increment });
  const output = await sink.openWriter(writer, { index: 0, estimatedRows: 0 });
  await output.attach(`_sluice/seen/${attempt}`, Buffer.from(`list of ${attempt}`));
  const targets = [{ plan, writer, written: [(await output.finish()).written], rows: 1 }];
  const commit = { attempt, decision: `decisions/${attempt}`, targets, isPartial: false };
  return {
    commit: () => sink.commit(commit, [{ notes: { reached }, lastWinsNotes: {}, origin: {}, outdated: [] }]),
    abort: () => sink.abort(commit, false),
  };
}

const readState = async (home, identity?) =>
  (await (await openSink(home, identity)).open('t', 'dry-run'))[0].state;
const readList = ({ location }, attempt) => readFileSync(join(location, '_sluice/seen', attempt), 'utf8');

test('of two racing runs one moves the checkpoint, with its files, and an aborted one moves nothing', async () => {
  const home = scratchDirectory();
  const [winner, loser] = [await begin(home, 'a', 1), await begin(home, 'b', 2)];
  expect((await readState(home)).notes).toEqual({});
  expect(await winner.commit()).toEqual([{ location: 'far', bytes: 7 }]);
  await expect(loser.commit()).rejects.toMatchObject({ code: 'CONFLICT' });
  const stopped = await begin(home, 'c', 3);
  expect([await stopped.abort(), await winner.abort()]).toEqual([undefined, [{ location: 'far', bytes: 7 }]]);
  await expect(stopped.commit()).rejects.toMatchObject({ code: 'STOPPED' });

  const state = await readState(home);
  expect([state.notes, readList(state, 'a')]).toEqual([{ reached: 1 }, 'list of a']);
  for (const attempt of ['b', 'c']) expect(() => readList(state, attempt)).toThrow('ENOENT');
  expect((await readState(home, 'another')).notes).toEqual({});
});

test('the loser of a race that has sent versions of rows does not just plan again', async () => {
  const home = scratchDirectory();
  const [winner, loser] = [await begin(home, 'a', 2, 'changes'), await begin(home, 'b', 1, 'changes')];
  await winner.commit();
  await expect(loser.commit()).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
});

test('goes on from a checkpoint of format version 2', async () => {
  const home = scratchDirectory();
  cpSync(join(import.meta.dirname, 'home-checkpoint-2'), home, { recursive: true });
  const state = await readState(home);
  expect([state.notes, readList(state, 'a')]).toEqual([{ reached: 1 }, 'list of a']);
  await (await begin(home, 'b', 2)).commit();
  expect((await readState(home)).notes).toEqual({ reached: 2 });
});
