import { startKafka, stopKafka } from './cluster.ts';

/** Starts a cluster once for the whole run, unless SLUICE_TEST_KAFKA describes a running one. */
export default async function start() {
  if (process.env.SLUICE_TEST_KAFKA) return undefined;
  const cluster = await startKafka();
  process.env.SLUICE_TEST_KAFKA = JSON.stringify(cluster);
  return () => stopKafka(cluster);
}
