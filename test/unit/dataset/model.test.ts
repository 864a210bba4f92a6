import { readdirSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { useAws } from '../../support/aws/index.ts';
import { newLocation, STORES } from '../../support/aws/places.ts';
import { Actor, gated } from './actors.ts';
import { finished, Lake } from './lake.ts';

vi.mock('../../../core/store/registry.ts', async (original) => {
  const { openStore } = await original();
  return { openStore: async (location) => gated(await openStore(location)) };
});
vi.mock('../../../core/catalog/registry.ts', async (original) => {
  const { openCatalog } = await original();
  return { openCatalog: async (warehouse) => gated(await openCatalog(warehouse)) };
});
// No test here cuts the power, and waiting for the disk would be most of their time.
vi.mock('node:fs', async (original) => {
  const fs = await original();
  return { ...fs, default: { ...fs.default, fsync: (_, done) => done(null) } };
});

const aws = useAws();
const OLD = ['p=1/part-old', 'p=2/part-old'];
const NEW = ['p=2/part-new', 'p=3/part-new'];
const RACES = { local: 60, s3: 15 };

describe.each(STORES)('the commit protocol on the %s store', (kind) => {
  const uploadsIn = ({ root }) =>
    kind === 's3'
      ? aws.s3.openUploads(root)
      : readdirSync(root, { recursive: true }).filter((path) => path.includes('.sluice-'));

  /** Stops an overwrite of `datasets` before each of its calls in turn, and hands it to `check`. */
  async function atEveryCall(datasets, check, prepare = async () => {}) {
    for (let calls = 0; ; calls++) {
      const lake = new Lake(newLocation(kind, aws));
      const proposals = [];
      for (const dataset of datasets) {
        await lake.write('old', { dataset, partitions: [1, 2] });
        proposals.push(await lake.propose('new', { dataset, partitions: [2, 3], overwrite: true }));
      }
      await prepare(lake, proposals);
      const actor = new Actor(() => lake.commit(proposals));
      if (!(await actor.step(calls))) return expect(calls).toBeGreaterThan(15);
      await check(lake, proposals, actor, calls);
    }
  }

  test('a crash at any call leaves the old data or the new, and a retry commits once', async () => {
    const found = new Set();
    await atEveryCall(['a'], async (lake, proposals, actor) => {
      await actor.crash();
      const { files, marked } = await lake.seen();
      if (marked) expect([OLD, NEW]).toContainEqual(files);
      expect([OLD, NEW]).toContainEqual(await lake.read());

      const { notes } = await lake.settle();
      found.add(notes.last);
      expect(await lake.seen()).toEqual(finished(notes.last === 'new' ? NEW : OLD, notes.last));

      expect(await lake.commit(proposals)).toBe('committed');
      expect(await lake.seen()).toEqual(finished(NEW, 'new'));
      expect([(await lake.settle()).number, uploadsIn(lake)]).toEqual([2, []]);
    });
    expect([...found]).toEqual(['old', 'new']);
  });

  test('an abort at any call agrees with the commit that it races', async () => {
    const found = new Set();
    await atEveryCall(['a'], async (lake, proposals, actor) => {
      const outcome = await lake.abort(proposals);
      const expected = outcome === 'committed' ? finished(NEW, 'new') : finished(OLD, 'old');
      found.add(outcome);
      expect(await lake.seen()).toEqual(expected);
      expect(await actor.finish()).toBe(outcome === 'committed' ? 'committed' : 'STOPPED');
      expect([await lake.seen(), uploadsIn(lake)]).toEqual([expected, []]);
    });
    expect([...found]).toEqual(['aborted', 'committed']);
  });

  test("a finisher that wakes after a later commit leaves that commit's work alone", async () => {
    await atEveryCall(['a'], async (lake, proposals, late) => {
      await lake.commit(proposals);
      await lake.write('later', { partitions: [1, 2], overwrite: true });
      expect(await late.finish()).toBe('committed');
      expect(await lake.seen()).toEqual(finished(['p=1/part-later', 'p=2/part-later'], 'later'));
      expect(await lake.settle()).toMatchObject({ number: 3, notes: { last: 'later' } });
    });
  });

  test('a commit with a lost upload is voided whole, wherever its finisher crashes', async () => {
    const loseOne = async (lake, [{ add }]) => (await lake.store()).discard(add[1]);
    const check = async (lake, proposals, actor) => {
      await actor.crash();
      expect(await lake.read()).toEqual(OLD);
      expect((await lake.settle()).notes).toEqual({ last: 'old' });
      expect(await lake.seen()).toEqual(finished(OLD, 'old'));
      await expect(lake.commit(proposals)).rejects.toMatchObject({ code: 'CONFLICT' });
      expect([await lake.seen(), uploadsIn(lake)]).toEqual([finished(OLD, 'old'), []]);
    };
    await atEveryCall(['a'], check, loseOne);
  });

  test('after a crash at any call of a fork, settling one branch finishes both or neither', async () => {
    const found = new Set();
    await atEveryCall(['a', 'b'], async (lake, _, actor, calls) => {
      await actor.crash();
      const { last } = (await lake.settle('ab'[calls % 2])).notes;
      found.add(last);
      for (const dataset of 'ab')
        expect(await lake.seen(dataset)).toEqual(finished(last === 'new' ? NEW : OLD, last));
    });
    expect([...found]).toEqual(['old', 'new']);
  });

  test('runs that race, repeat, abort and crash end as if the committed ones had gone in turn', async () => {
    const run = fc.record({
      datasets: fc.constantFrom(['a'], ['a'], ['b'], ['a', 'b'], ['b', 'a']),
      partitions: fc.subarray([1, 2, 3]),
      overwrite: fc.boolean(),
      watermark: fc.boolean(),
      rival: fc.constantFrom('commit', 'abort', 'settle'),
      losesUpload: fc.constantFrom(false, false, false, false, true),
    });
    const turn = fc.record({ actor: fc.nat(), calls: fc.constantFrom(1, 1, 2, 5, 13), crash: fc.nat(40) });
    const turns = fc.array(turn, { minLength: 30, maxLength: 80 });
    const property = fc.asyncProperty(
      fc.array(run, { minLength: 2, maxLength: 3 }),
      turns,
      async (runs, schedule) => {
        const lake = new Lake(newLocation(kind, aws));
        for (const dataset of 'ab') await lake.write('old', { dataset, partitions: [1, 2] });
        const planned = [];
        for (const [index, { datasets, watermark, losesUpload, rival, ...options }] of runs.entries()) {
          const notes = watermark ? { watermark: index } : {};
          const proposals = [];
          for (const dataset of datasets)
            proposals.push(await lake.propose(`run${index}`, { ...options, dataset, notes }));
          const lost = losesUpload && proposals[0].add.at(-1);
          if (lost) await (await lake.store(datasets[0])).discard(lost);
          planned.push({ proposals, rival, lost });
        }
        const actors = planned.flatMap(({ proposals, rival }) => [
          new Actor(() => lake.commit(proposals)),
          new Actor(() =>
            rival === 'settle' ? lake.settle('b').then(() => 'settled') : lake[rival](proposals),
          ),
        ]);
        for (const { actor, calls, crash } of schedule) {
          const chosen = actors[actor % actors.length];
          await (crash === 20 ? chosen.crash() : chosen.step(calls));
        }
        for (const actor of actors) await actor.finish();

        const committed = new Map();
        for (const [index, { proposals, lost }] of planned.entries()) {
          const won = (await lake.abort(proposals)) === 'committed';
          const allowed = [
            'crashed',
            'settled',
            ...(won ? ['committed'] : ['aborted', 'STOPPED', 'CONFLICT']),
          ];
          for (const { outcome } of actors.slice(2 * index, 2 * index + 2))
            expect(allowed).toContain(outcome);
          if (lost) expect(won).toBe(false);
          if (won)
            for (const proposal of proposals) committed.set(`${proposal.location} ${proposal.run}`, proposal);
        }
        const crashed = actors.some(({ outcome }) => outcome === 'crashed');
        for (const dataset of 'ab') await expectSerial(lake, dataset, committed, crashed);
        expect([committed.size, uploadsIn(lake)]).toEqual([0, []]);
      },
    );
    await fc.assert(property, {
      seed: 20_240_309,
      numRuns: Number(process.env.SLUICE_MODEL_RACES ?? RACES[kind]),
      endOnFailure: true,
    });
  });
});

/** Replays the committed runs in the order of the log, taking each out of `committed`. */
async function expectSerial(lake, dataset, committed, crashed) {
  const state = await lake.settle(dataset);
  const store = await lake.store(dataset);
  let [files, last, watermark] = [OLD, 'old', undefined];
  for (const { key } of (await store.list('_sluice/log/')).filter((entry) =>
    entry.key.includes('.commit.'),
  )) {
    const id = `${store.location} ${JSON.parse((await store.get(key)).bytes).run}`;
    const proposal = committed.get(id);
    if (!committed.delete(id)) continue;
    // What it planned on had not moved.
    if (proposal.claims.length > 0) expect(files).toEqual(OLD);
    if ('watermark' in proposal.notes) expect(watermark).toBeUndefined();
    files = [...(proposal.claims.length > 0 ? [] : files), ...proposal.add.map((file) => file.key)];
    [last, watermark] = [proposal.run, proposal.notes.watermark ?? watermark];
  }
  expect(state.notes).toEqual({ last, watermark });
  expect(state.files.every(({ recorded }) => recorded)).toBe(true);
  const seen = await lake.seen(dataset);
  // A late finisher that dies may leave the marker off, or an empty partition, until the next commit.
  const partitions = [...new Set([...seen.partitions, ...finished(files).partitions])].sort();
  const excused = crashed && { marked: seen.marked, partitions };
  expect(seen).toEqual({ ...finished(files, last), ...excused });
}
