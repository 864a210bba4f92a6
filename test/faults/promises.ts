import { expect } from 'vitest';
import { SUMS, toSums } from './lake.ts';
import { runInProcess } from './trial.ts';

/** What the targets of an import look like, for comparing with later. */
export async function lookAt({ lake }, { targets = [], catalogTable }) {
  const datasets = [];
  for (const target of targets) datasets.push(await lake.look(target));
  return { datasets, partitions: catalogTable && lake.partitions(catalogTable) };
}

/** Checks the promises after a fault, runs the job again, and checks them again. */
export async function checkPromises(stage, scenario, before, fault, endings) {
  const { lake, reportsBefore } = stage;
  const check = scenario.table ? checkExport : checkImport;
  for (const { message = '' } of endings)
    expect(message, 'no secret').not.toContain(stage.db.connection.password);
  const commits = await check(stage, scenario, before, fault, endings);
  if (!fault.dies && !fault.lasts && !endings[0].ok)
    expect(await lake.leftovers(), 'a failed run cleans up').toEqual([]);

  // An import that committed and never stored its report is not done twice.
  const isRepeat = !scenario.table && commits > 0 && (await lake.reports()) === reportsBefore;
  await lake.passAWeek();
  const rerun = runInProcess(scenario.job, lake.home);
  const refused = scenario.onlyOnce && commits > 0;
  if (refused) await expect(rerun).rejects.toThrow(/exists already/);
  else await rerun;
  await (scenario.table ? checkExported : checkImported)(stage, scenario, isRepeat ? commits : commits + 1);
  // A half-written file of ours goes with the next commit, which a refused or repeated run does not make.
  const left = (await lake.leftovers()).filter(
    (path) =>
      !((refused || isRepeat) && path.startsWith(lake.root) && /\.sluice-(draft\.|\w{64}$)/.test(path)),
  );
  expect(left, 'the rerun clears up').toEqual([]);
  const orphans = await lake.orphans(scenario.catalogTable ? [] : (scenario.targets ?? []));
  expect(
    orphans.filter((path) => !path.includes('/.sluice-')),
    'no file is left that no snapshot names',
  ).toEqual([]);
}

/** Gives the number of runs that passed their commit point. */
async function checkImport(stage, scenario, before, fault, endings) {
  const successes = endings.filter(({ ok }) => ok).length;
  if (endings.length > 1) expect(successes, 'a race has a winner').toBeGreaterThan(0);
  if (scenario.onlyOnce) expect(successes, 'one run creates a target').toBeLessThan(2);
  if (successes > 0) {
    await checkImported(stage, scenario, successes);
    return successes;
  }
  const now = await lookAt(stage, scenario);
  if (now.datasets.every(({ commits }, index) => commits === before.datasets[index].commits)) {
    expect(now, 'nothing changes before the commit point').toEqual(before);
    return 0;
  }
  if (!fault.dies)
    expect(endings[0].message, 'a failure after the commit point says so').toMatch(
      /It is not known|catalog pending/,
    );
  for (const { marked, sums } of now.datasets) {
    if (marked)
      expect([scenario.expected(0), scenario.expected(1)], '_SUCCESS marks no mix').toContainEqual(sums);
  }
  return 1;
}

async function checkImported(stage, scenario, times) {
  const { datasets, partitions } = await lookAt(stage, scenario);
  for (const { marked, sums } of datasets)
    expect({ marked, sums }, 'every row once').toEqual({ marked: true, sums: scenario.expected(times) });
  if (partitions) expect(partitions, 'the catalog follows the files').toEqual(datasets[0].directories);
}

/** Undefined if there is no such table. */
async function readSums(db, table) {
  try {
    // The lock waits for a transaction that the server has yet to end.
    await db.sql(
      db.engine === 'mysql' ? `LOCK TABLES ${table} WRITE; UNLOCK TABLES` : `DO 'BEGIN LOCK ${table}; END'`,
    );
  } catch (error) {
    if (![error.code, error.sqlState].some((state) => /^42[PS]0[12]$/.test(state))) throw error;
    return undefined;
  }
  return toSums(await db.sql(`SELECT ${SUMS} FROM ${table}`));
}

async function checkUntouched({ db }, { untouched = {} }) {
  for (const [table, sums] of Object.entries(untouched))
    expect(await readSums(db, table), "no other table's rows change").toEqual(sums);
}

async function checkExport(stage, scenario, _before, fault, endings) {
  const { table, expected } = scenario;
  const sums = await readSums(stage.db, table);
  await checkUntouched(stage, scenario);
  const successes = endings.filter(({ ok }) => ok).length;
  const inDoubt = fault.dies || /It is not known/.test(endings[0].message ?? '');
  const times = inDoubt && String(sums) === String(expected(1)) ? 1 : successes;
  expect(sums, 'all or nothing, as reported').toEqual(expected(times));
  return times;
}

async function checkExported(stage, scenario, times) {
  expect(await readSums(stage.db, scenario.table), 'every row once').toEqual(scenario.expected(times));
  await checkUntouched(stage, scenario);
}
