import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Hdfs, startHdfs } from './hdfs.ts';
import { type Kdc, logIn, startKdc } from './kdc.ts';

/** Whose ticket every test holds. */
export const USER = 'etl';

export interface Cluster {
  kdc: Kdc;
  /** Two NameNodes, Kerberos and TLS. */
  hdfs: Hdfs;
}

export function getCluster(): Cluster {
  return JSON.parse(process.env.SLUICE_TEST_HADOOP);
}

/** Starts the KDC and HDFS. `env` describes them, and lets a new process reach them as `USER`. */
export async function startCluster() {
  const directory = mkdtempSync(join(tmpdir(), 'sluice-hadoop-'));
  const { kdc, stop: stopKdc } = await startKdc(join(directory, 'kdc'));
  const { hdfs, stop: stopHdfs } = await startHdfs(join(directory, 'hdfs'), kdc).catch(async (error) => {
    await stopKdc();
    throw error;
  });
  return {
    env: {
      SLUICE_TEST_HADOOP: JSON.stringify({ kdc, hdfs }),
      NODE_EXTRA_CA_CERTS: hdfs.certificate,
      ...logIn(kdc, USER),
    },
    async stop() {
      await Promise.all([stopHdfs(), stopKdc()]);
      rmSync(directory, { recursive: true, force: true });
    },
  };
}

/** Starts the cluster once for the whole run, unless SLUICE_TEST_HADOOP describes a running one. */
export default async function setUp() {
  if (process.env.SLUICE_TEST_HADOOP) return undefined;
  const { env, stop } = await startCluster();
  Object.assign(process.env, env);
  return stop;
}
