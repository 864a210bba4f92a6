import { FAULTS, runInProcess, Trial } from './trial.ts';
import fc from 'fast-check';
import { afterAll, expect, it } from 'vitest';
import { useAws } from '../support/aws/index.ts';
import { STORES } from '../support/aws/places.ts';
import { ENGINES, useDatabase } from '../support/databases.ts';
import { proxyTo } from '../support/proxy.ts';
import { Lake } from './lake.ts';
import { checkPromises, lookAt } from './promises.ts';
import { SCENARIOS } from './scenarios.ts';

export const SEED = Number(process.env.SLUICE_FAULT_SEED ?? 1);

const shuffled = (items, seed) =>
  fc.sample(fc.shuffledSubarray(items, { minLength: items.length }), { seed, numRuns: 1, unbiased: true })[0];

/** Counts the faults that struck, by kind, and prints that when the suite ends. */
export function useTally() {
  const tally = {};
  afterAll(() =>
    console.log(`Seed ${SEED}: ${Object.values(tally).reduce((sum, n) => sum + n, 0)} faults`, tally),
  );
  return tally;
}

/**
 * Runs a scenario once to count its calls, and then once for each chosen fault and call. `choose` gets each kind's
 * shuffled calls. Gives the promises that were broken.
 */
export async function strikeScenario(
  name,
  { aws, db, store, homeStore = store, lake = new Lake(aws, store, homeStore), seed, faults, choose, tally },
) {
  const { url } = await proxyTo(db, (chunk, link) => stage.watch?.(chunk, link));
  const stage = { aws, db, lake, url, watch: undefined, run: (job) => runInProcess(job, lake.home) };
  const scenario = await (SCENARIOS[name] ?? db.scenarios[name])(stage);
  const before = await lookAt(stage, scenario);
  await lake.save();
  stage.reportsBefore = await lake.reports();
  const rehearsal = new Trial(stage, scenario.job);
  expect(await rehearsal.run()).toEqual([{ ok: true }]);

  const kinds = shuffled(Object.keys(faults), seed).map((kind, index) => {
    const calls = Array.from({ length: rehearsal.calls[faults[kind].on] }, (_, call) => call + 1);
    return shuffled(calls, seed * 100 + index).map((nth) => ({ kind, nth }));
  });
  const broken = [];
  for (const { kind, nth } of choose(
    kinds.filter((calls) => calls.length > 0),
    scenario,
    { engine: db.engine, store },
  )) {
    await lake.restore();
    await scenario.reset?.();
    const trial = new Trial(stage, scenario.job, faults[kind], nth);
    const endings = await trial.run();
    if (trial.struck) tally[kind] = (tally[kind] ?? 0) + 1;
    await checkPromises(stage, scenario, before, faults[kind], endings).catch((error) => {
      const found = error.actual === undefined ? '' : JSON.stringify(error.actual).slice(0, 500);
      const ended = JSON.stringify(endings);
      broken.push(
        `${db.engine}, ${store}: ${kind}, call ${nth} (${trial.struck}): ${error.message} ${found} after ${ended}`,
      );
    });
  }
  return broken;
}

/** Declares a test for each scenario, which runs on both engines and both stores at once. */
export function campaign(choose) {
  const aws = useAws();
  const tally = useTally();
  const cells = ENGINES.flatMap((engine) =>
    // One engine's runs keep their own files on S3 as well, as those on Lambda do.
    STORES.map((store) => ({
      db: useDatabase(engine),
      store,
      homeStore: engine === 'mysql' ? store : 'local',
    })),
  );
  it.each(Object.keys(SCENARIOS))('%s keeps its promises', async (name) => {
    const first = SEED * 100 + Object.keys(SCENARIOS).indexOf(name) * cells.length;
    const broken = await Promise.all(
      cells.map((cell, index) =>
        strikeScenario(name, { ...cell, aws, seed: first + index, faults: FAULTS, choose, tally }),
      ),
    );
    expect(broken.flat()).toEqual([]);
  });
}
