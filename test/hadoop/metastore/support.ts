import { afterAll, beforeAll, expect } from 'vitest';
import * as api from '../../../core/catalog/metastore/api.ts';
import { getConnection } from '../../../core/catalog/metastore/connection.ts';
import { MetastorePartitions } from '../../../core/catalog/metastore/partitions.ts';
import { fetchEntry } from '../../../core/catalog/metastore/tables.ts';
import { method } from '../../../core/thrift/client.ts';
import { list, record, string, struct } from '../../../core/thrift/codecs.ts';
import { sluice, sluiceReport } from '../../support/command.ts';
import { uniqueName } from '../../support/databases.ts';
import { getCluster } from '../servers/cluster.ts';
import { startMetastore } from './servers.ts';

/** Starts the metastores side by side for the enclosing suite. Each has a name for a database that it does not have yet. */
export function useMetastores(versions: string[]) {
  const metastores = Object.fromEntries(versions.map((version) => [version, createHandle()]));
  beforeAll(() =>
    Promise.all(
      versions.map(async (version) => Object.assign(metastores[version], await startMetastore(version))),
    ),
  );
  afterAll(() => Promise.all(Object.values(metastores).map(({ stop }) => stop?.())));
  return metastores;
}

function createHandle() {
  const database = uniqueName('lake');
  const options = () => ({
    env: { HADOOP_CONF_DIR: metastore.settings.principal ? getCluster().hdfs.conf : '' },
  });
  const metastore = {
    database,
    options,
    /** Runs a tool that must succeed. */
    run: (...args) => sluiceReport([...args, ...metastore.flags], options()),
    async refusal(...args) {
      const { status, stderr } = await sluice([...args, ...metastore.flags], options());
      expect(status, stderr).not.toBe(0);
      return stderr;
    },
    call: (method, values) => getConnection(metastore.settings).call(method, values),
    table: (name) => fetchEntry(getConnection(metastore.settings), { database, name }),
    async partitions(name) {
      const all = [];
      const partitions = new MetastorePartitions(
        getConnection(metastore.settings),
        await metastore.table(name),
      );
      for await (const page of partitions.pages()) all.push(...page);
      return all;
    },
    /** Changes a table as another engine would. */
    async alter(name, change) {
      const table = await metastore.table(name);
      change(table);
      await metastore.call(api.ALTER_TABLE, { database, name, table, environment: { properties: {} } });
    },
  };
  return metastore;
}

/** Hive 2 has only bucketed ORC tables of this kind. Later ones have insert-only tables, which need no classes of the query engine. */
export function createTransactional(metastore, version, name) {
  const [texts, parameters] = [list(string), record(string)];
  const sd = struct({
    columns: [1, list(struct({ name: [1, string], type: [2, string] }))],
    input: [3, string],
    output: [4, string],
    serde: [7, struct({})],
    bucketColumns: [8, texts],
  });
  const codec = struct({
    name: [1, string],
    database: [2, string],
    sd: [7, sd],
    parameters: [9, parameters],
    type: [12, string],
  });
  const [input, output] = ['Input', 'Output'].map(
    (way) => `org.apache.hadoop.hive.ql.io.orc.Orc${way}Format`,
  );
  const table = {
    name,
    database: metastore.database,
    sd: { columns: [{ name: 'id', type: 'int' }], input, output, serde: {}, bucketColumns: ['id'] },
    parameters: {
      transactional: 'true',
      ...(version !== '2.3' && { transactional_properties: 'insert_only' }),
    },
    type: 'MANAGED_TABLE',
  };
  if (version !== '4.0') return metastore.call(method('create_table', { table: [1, codec] }), { table });
  const create = method('create_table_req', {
    request: [1, struct({ table: [1, codec], capabilities: [9, texts] })],
  });
  return metastore.call(create, { request: { table, capabilities: ['HIVEMANAGEDINSERTWRITE'] } });
}

/** Gives the arguments by which a table of `db` goes to one of the same name in the metastore's database. */
export function importsInto(db, { database }) {
  const flags = [...db.flags, '--hive-import', '--hive-database', database, '-m', '1'];
  return (name, tool = 'import') => [tool, ...flags, '--table', name];
}
