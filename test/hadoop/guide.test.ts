import { expect, test, vi } from 'vitest';
import { ADMIN } from '../../scripts/servers.ts';
import { findPage } from '../built/docs/pages.ts';
import { createShop, runBlocks } from '../built/docs/shop.ts';
import { useDatabase } from '../support/databases.ts';
import { getCluster } from './servers/cluster.ts';

const { hdfs } = getCluster();
const db = useDatabase('postgres');

test("the guide's commands succeed, in order", async () => {
  await createShop(db);
  vi.stubEnv('HADOOP_CONF_DIR', hdfs.conf);
  const blocks = findPage('docs/guides/hadoop.md').blocks.filter(({ kind }) => kind === 'sh hadoop');
  await runBlocks(
    blocks.map(({ code }) => ({ kind: 'sh', code })),
    (code) =>
      code
        .replace(/jdbc:postgresql:\S+/g, db.url)
        .replace(/--username etl/g, `--username ${ADMIN.user}`)
        .replace('swebhdfs://namenode:9871', hdfs.nameNodes[0])
        // The cluster may outlive this run.
        .replace(/shop\/(?=orders|new-)|(?<=\/user\/etl\/)(?=sluice)/g, `${db.name}/`),
  );
  expect(await db.sql('SELECT count(*) FROM orders_copy')).toEqual([['20']]);
});
