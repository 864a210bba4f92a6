import { FAULTS, RESTART } from '../../faults/trial.ts';
import { describe, expect, test } from 'vitest';
import { SEED, strikeScenario, useTally } from '../../faults/campaign.ts';
import { useAws } from '../../support/aws/index.ts';
import { STORES } from '../../support/aws/places.ts';
import { sluiceReport } from '../../support/command.ts';
import { proxyTo } from '../../support/proxy.ts';
import { KAFKA_ACCOUNT, restartBroker } from '../support/cluster.ts';
import { createTopic, kafka, moveLeader } from '../support/kafka.ts';
import { importer, range, send } from './support.ts';

/** How many calls each kind of fault strikes in each scenario. */
const CALLS = Number(process.env.SLUICE_FAULT_CALLS ?? 1);
/** Enough bytes for two splits. */
const [ROWS, PADDING] = [2000, 'x'.repeat(4500)];

/** A broker as the campaign knows a database. Clients reach it through the proxy. */
function toServer(broker) {
  const { behind, front } = kafka.brokers[broker - 1];
  const url = `kafka://localhost:${front}`;
  const restart = () => restartBroker(kafka, broker);
  return {
    engine: 'kafka',
    broker,
    url,
    flags: ['--connect', url],
    server: { port: behind },
    proxyPort: front,
    connection: KAFKA_ACCOUNT,
    restart,
    scenarios,
  };
}

async function createTopicOn(broker) {
  const topic = await createTopic({ partitions: 2 });
  for (const partition of [0, 1]) await moveLeader(topic, partition, broker);
  return topic;
}

const toRecord = ([id, version]) => ({
  partition: id % 2,
  key: String(id),
  value: version && { id, version, padding: PADDING },
});
const toSums = (rows) =>
  [() => 1, ([id]) => id, ([id]) => id * id, ([id, version]) => id * version].map((term) =>
    rows.reduce((sum, row) => sum + term(row), 0),
  );

async function importing({ db, run }, to, forks, [first, second], [before, after]) {
  const topic = await createTopicOn(db.broker);
  const job = {
    tool: 'import',
    from: { connect: db.url, topics: [topic] },
    to,
    forks,
    driver: { mappers: 2 },
  };
  await send(topic, first.map(toRecord));
  await run(job);
  await send(topic, second.map(toRecord), { perBatch: 100 });
  return { job, expected: (times) => toSums(times ? after : before) };
}

const scenarios = {
  async 'Kafka append'(stage) {
    const directory = `${stage.lake.root}/copy`;
    const [first, second] = [range(100, (id) => [id, 1]), range(ROWS, (id) => [id, 2])];
    return {
      targets: [directory],
      ...(await importing(stage, { directory }, undefined, [first, second], [first, [...first, ...second]])),
    };
  },

  async 'Kafka merge into Iceberg, beside a directory'(stage) {
    const { root, database } = stage.lake;
    const to = { format: 'iceberg', warehouse: root, table: { database, name: 'copy' }, mergeKey: ['id'] };
    const forks = [{ name: 'fork', to: { directory: `${root}/fork`, format: 'parquet', mergeKey: ['id'] } }];
    const first = range(100, (id) => [id, 1]);
    const second = [...range(ROWS, (at) => [50 + (at % 700), 2 + at]), ...range(20, (id) => [id * 5, null])];
    const after = [...new Map([...first, ...second])].filter(([, version]) => version);
    return {
      targets: [`${root}/${database}.db/copy`, `${root}/fork`],
      ...(await importing(stage, to, forks, [first, second], [first, after])),
    };
  },
};

describe('the fault campaign', () => {
  const [aws, tally] = [useAws(), useTally()];
  const strike = (name, at, faults, count) => {
    const store = STORES[(at + SEED) % 2];
    const choose = (kinds) => kinds.flatMap((calls) => calls.slice(0, count));
    return strikeScenario(name, {
      aws,
      db: toServer(at + 1),
      store,
      seed: SEED * 10 + at,
      faults,
      choose,
      tally,
    });
  };

  test('an append and a merge keep their promises', { timeout: CALLS * 600_000 }, async () => {
    const broken = await Promise.all(
      Object.keys(scenarios).map((name, at) => strike(name, at, FAULTS, CALLS)),
    );
    expect(broken.flat()).toEqual([]);
  });

  test('an append outlives a crash of the broker', { timeout: CALLS * 300_000 }, async () => {
    expect(await strike('Kafka append', 0, { 'broker restart': RESTART }, CALLS)).toEqual([]);
    expect(tally['broker restart']).toBeGreaterThan(0);
  });
});

test.for([
  ['its leader moves', (topic) => Promise.all([0, 1].map((partition) => moveLeader(topic, partition, 2)))],
  ['its broker restarts', () => restartBroker(kafka, 1)],
])('a read goes on when %s', async ([, change]) => {
  const topic = await createTopicOn(1);
  await send(
    topic,
    range(3 * ROWS, (id) => toRecord([id, 1])),
    { perBatch: 100 },
  );
  let [changed, later] = [undefined, 0];
  // The plan's samples are smaller than this.
  const watch = (_chunk, link) =>
    link.received > 4e6 && !changed ? (changed = change(topic)) : void (changed && later++);
  await Promise.all([1, 2].map((broker) => proxyTo(toServer(broker), watch)));
  const { toArguments, select } = importer(['--topic', topic]);
  await sluiceReport(toArguments(['-m', '2']).with(2, toServer(1).url));
  expect(later).toBeGreaterThan(10);
  expect(await select('count(*), count(DISTINCT id)')).toEqual([[String(3 * ROWS), String(3 * ROWS)]]);
});
