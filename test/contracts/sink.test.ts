import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { duck, parquetIn } from '../support/duckdb.ts';
import { IcebergReader } from '../support/iceberg.ts';
import { filesUnder } from '../support/scratch.ts';
import { readToy } from '../support/toy/sink.ts';
import { testSink } from './sink.ts';
import { listKinds } from './source-and-sink.ts';

const directory = (name, settings) => ({
  name,
  to: (home) => ({ kind: 'directory', warehouse: join(home.location, 'lake'), ...settings }),
  read: async (_home, location) =>
    filesUnder(location).some((path) => /\/part-[^/]*\.parquet$/.test(path))
      ? duck(`SELECT id, name FROM ${parquetIn(location)} ORDER BY id`)
      : [],
});

const iceberg = (name, settings) => ({
  ...directory(`Iceberg ${name}`, { format: 'iceberg', ...settings }),
  read: async (_home, location) => (await new IcebergReader(location).query('FROM t ORDER BY id')) ?? [],
});

/** Each case keeps all its files under the home, where one listing finds them. `read` gives what a reader sees. */
const CASES = {
  directory: [
    directory('directory that appends', { mode: 'append' }),
    { ...directory('directory that merges', { mergeKey: ['id'] }), deletes: true },
  ],
  iceberg: [
    iceberg('table that appends', {}),
    { ...iceberg('table that merges', { mergeKey: ['id'] }), deletes: true },
  ],
  // It needs a cluster, so test/kafka holds it to the contract.
  kafka: [],
  // Likewise in test/hadoop/cells. The other two are built on `cells`.
  cells: [],
  hbase: [],
  accumulo: [],
  module: [
    {
      name: 'module',
      to: () => ({ kind: 'module', module: resolve('test/support/toy/sink.ts'), options: { name: 'lake' } }),
      read: readToy,
      deletes: true,
    },
  ],
};

test('every kind of sink has a case', () => {
  expect(Object.keys(CASES).sort()).toEqual(listKinds('core/sinks').sort());
});

describe.each(Object.values(CASES).flat())('the sink $name', testSink);
