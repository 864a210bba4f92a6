import { findProgram, startMysql, startPostgres } from '../../scripts/servers.ts';

/** Starts both servers once for the whole run, unless SLUICE_TEST_SERVERS describes running ones. */
export default async function startServers() {
  // Here, since two test files must not install packages at once.
  findProgram('pgbouncer');
  if (process.env.SLUICE_TEST_SERVERS) return undefined;
  const [postgres, mysql] = await Promise.all([startPostgres(), startMysql()]);
  process.env.SLUICE_TEST_SERVERS = JSON.stringify({ postgres, mysql });
  return async () => {
    await Promise.all([postgres.stop(), mysql.stop()]);
  };
}
