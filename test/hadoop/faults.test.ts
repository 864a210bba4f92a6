import { FAULTS } from '../faults/trial.ts';
import { beforeAll, expect, it } from 'vitest';
import { SEED, strikeScenario, useTally } from '../faults/campaign.ts';
import { HdfsLake } from '../faults/hdfs-lake.ts';
import { SCENARIOS } from '../faults/scenarios.ts';
import { useAws } from '../support/aws/index.ts';
import { useDatabase } from '../support/databases.ts';
import { getCluster } from './servers/cluster.ts';
import { startProxy } from './servers/proxy.ts';
import { openWeb } from './servers/web.ts';

/** How many calls each kind of fault strikes in every scenario. Unset, a few scenarios share the kinds out. */
const CALLS = Number(process.env.SLUICE_FAULT_CALLS ?? 0);
const FEW = ['overwrite', 'incremental fork', 'merge', 'Iceberg append', 'export'];

const faults = {
  'SIGKILL at an HDFS call': { ...FAULTS['SIGKILL at an AWS call'], on: 'hdfs' },
  ...Object.fromEntries(['modelled kill', 'stop', 'race from a change'].map((kind) => [kind, FAULTS[kind]])),
  ...Object.fromEntries(
    [500, 503, 'standby', 'denied', 'cut-reply', 'dropped'].map((fault) => [
      `HDFS ${fault}`,
      { on: 'hdfs', strike: () => fault },
    ]),
  ),
  'HDFS lost-reply': { on: 'change', strike: () => 'lost-reply' },
};

const { hdfs } = getCluster();
const [aws, tally] = [useAws(), useTally()];
const cells = [
  { store: 'NameNode', url: hdfs.nameNodes[0], db: useDatabase('postgres'), hasHome: CALLS > 0 },
  { store: 'HttpFS', url: hdfs.httpFs, db: useDatabase('mysql'), hasHome: false },
];
let web;
beforeAll(async () => void (web = await openWeb(hdfs)));

function choose(kinds) {
  const isKill = ([{ kind }]) => kind === 'modelled kill';
  if (CALLS > 0) return kinds.flatMap((calls) => calls.slice(0, isKill(calls) ? 4 * CALLS : CALLS));
  return [...kinds.filter(isKill), ...kinds.filter((calls) => !isKill(calls)).slice(0, 2)].map(
    ([call]) => call,
  );
}

it.each(CALLS > 0 ? Object.keys(SCENARIOS) : FEW)(
  '%s keeps its promises on HDFS',
  async (name) => {
    const strike = async ({ url, hasHome, ...cell }, index) => {
      const proxy = await startProxy(hdfs, url);
      const lake = new HdfsLake(aws, web, proxy, { hasHome });
      const seed = SEED * 100 + Object.keys(SCENARIOS).indexOf(name) * cells.length + index;
      return strikeScenario(name, { ...cell, aws, lake, seed, faults, choose, tally }).finally(proxy.close);
    };
    expect((await Promise.all(cells.map(strike))).flat()).toEqual([]);
  },
  CALLS > 0 ? 0 : undefined,
);
