import { createHash } from 'node:crypto';
import type { Receipts } from '../loader.ts';
import { quoteText } from './dialect.ts';
import type { Client } from './client.ts';

/*
 * The server knows what became of each transaction id. But a crash or a failover can lose the end of the log, and
 * the ids in it are then given to other transactions. So a receipt also says how far the log had come.
 */

/** Aurora has a log of its own, and refuses these functions. */
const unlessAurora = (sql: string) => `CASE WHEN to_regproc('aurora_version') IS NULL THEN ${sql} END`;
/** Where the last recovery ended. Null after a clean start. */
const RECOVERED_TO = unlessAurora('pg_last_wal_replay_lsn()');
const STARTED = 'extract(epoch FROM pg_postmaster_start_time())';

type Receipt = [id: string, logEnd: string | null, recoveredTo: string | null, started: string];

export function lockSql(name: string): string {
  const key = createHash('sha256').update(`sluice ${name}`).digest().readBigInt64BE();
  return `SELECT pg_advisory_xact_lock('${key}'::int8)`;
}

export function createReceipts(client: Client): Receipts {
  return {
    lock: async (name) => void (await client.query(lockSql(name))),

    async issue() {
      const logEnd = unlessAurora('pg_current_wal_insert_lsn()');
      const { rows } = await client.query(`SELECT txid_current(), ${logEnd}, ${RECOVERED_TO}, ${STARTED}`);
      return JSON.stringify(rows[0]);
    },

    async check(receipt) {
      const [id, logEnd, recoveredThen, startedThen] = JSON.parse(receipt) as Receipt;
      const idSql = `${quoteText(id)}::int8`;
      // Asking about an id that has not been given out yet is an error.
      const { rows } = await client.query(
        `SELECT CASE WHEN ${idSql} < txid_current() THEN txid_status(${idSql}) ELSE 'aborted' END,
           ${RECOVERED_TO} <= ${logEnd === null ? 'NULL' : quoteText(logEnd)}::pg_lsn, ${RECOVERED_TO}, ${STARTED}`,
      );
      const [status, endedBeforeCommit, recoveredTo, started] = rows[0];
      const recovered = recoveredTo !== null && recoveredTo !== recoveredThen;
      if (recovered && endedBeforeCommit === 't') return 'lost';
      // After any other restart, nothing shows that this is still the same history.
      if (status === null || (!recovered && started !== startedThen)) return 'unknown';
      return status === 'committed' ? 'committed' : 'lost';
    },
  };
}
