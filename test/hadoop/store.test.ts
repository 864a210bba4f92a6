import { randomUUID } from 'node:crypto';
import { beforeAll, describe } from 'vitest';
import { loadHadoopSettings } from '../../core/hadoop/settings.ts';
import { testStoreContract } from '../contracts/store.ts';
import { getCluster } from './servers/cluster.ts';

const { hdfs } = getCluster();

beforeAll(() => loadHadoopSettings({ files: [`${hdfs.conf}/hdfs-site.xml`], properties: new Map() }));

describe.each([
  ['NameNodes', hdfs.url],
  ['HttpFS', hdfs.httpFs],
])('the store on %s, with Kerberos and TLS', (_, root) => {
  testStoreContract({ newLocation: () => `${root}/tmp/${randomUUID()}`, openUploads: () => [] });
});
