// A server's log of changes, as far as a sync needs it: which keys have changed, and which tables the log cannot vouch for.
import type { BatchConsumer } from '../batch/batch.ts';
import type { ReadCounts } from './sql-client.ts';

/** A place in the log, with all that tells one log from another. Plain JSON, which syncs keep from release to release. */
export type LogPosition = object;

export interface WatchedTable {
  schema: string;
  name: string;
  /** The columns that tell its rows apart. Default: its description's `primaryKey`. */
  key?: string[];
  /** With more keys than this, a scan is the cheaper way. */
  maxKeys: number;
}

export interface TableChanges {
  /** Differs after any change that leaves no row events, as far as the catalog shows it. Absent if the table is gone. */
  fingerprint?: string;
  /** Why the log cannot name all its changed rows, as a sentence for users. */
  scan?: string;
  /** Absent where no row has changed, or where it must be scanned. */
  keys?: { columns: string[]; count: number; encoded: Uint8Array };
}

export interface Changes {
  /** Lies before every transaction that the snapshot does not see. */
  next: LogPosition;
  /** One for each watched table. */
  tables: TableChanges[];
  /** For `findAltered`. Plain JSON. */
  moment: object;
}

export interface LogRequest {
  /** As `prepare` gave it. */
  from: LogPosition;
  tables: WatchedTable[];
  /** Where snapshots are exported, the one to join. */
  snapshot?: string;
  signal: AbortSignal;
}

export interface KeyOutput {
  /** Takes batches of the description's fields. A row may come twice, where the server takes two keys for equal. */
  rows: BatchConsumer;
  /** Takes every logged key, with or without a row, in just the types and bytes that `rows` gives those columns. */
  keys: BatchConsumer;
  signal: AbortSignal;
}

/** It works through its session, and opens one more connection while it reads the log. No message shows a logged value. */
export interface ChangeLog<D> {
  /** Changes nothing. Its one error names each missing setting and grant, with the statement that fixes it. */
  check(options: { unboundedLog: boolean }): Promise<void>;
  /**
   * Called before the snapshot is taken, with the `next` of the last run. It checks as `check` does, and has the server keep
   * its log from now on, if it does not yet. Where the log does not reach back to `from`, `read` has every table scanned.
   */
  prepare(from: LogPosition | undefined, options: { unboundedLog: boolean }): Promise<LogPosition>;
  /** Opens a snapshot in the session, or joins one, and reads the log to its present end. The transaction stays open. */
  read(request: LogRequest): Promise<Changes>;
  /** Where snapshots are not exported: lets go of the table before, and locks this one in the snapshot of `read`. */
  enter?(description: D): Promise<void>;
  /** Reads the rows of some keys, under the description's filter, in the session's open transaction. */
  readKeys(description: D, keys: NonNullable<TableChanges['keys']>, output: KeyOutput): Promise<ReadCounts>;
  /** Outside any transaction: for each table, whether DDL since the snapshot may have made a read of it wrong. */
  findAltered(
    moment: object,
    tables: (WatchedTable & Pick<TableChanges, 'fingerprint'>)[],
  ): Promise<boolean[]>;
  /** Waits until no crash can take back what any snapshot has seen so far. */
  flush(): Promise<void>;
  /** Lets the server drop the log before a position. Gives the bytes that it still holds for us, or that we have yet to read. */
  release(position: LogPosition): Promise<number>;
  /** Has the server keep no more log for us. False if it kept none. */
  drop(): Promise<boolean>;
}

export const TOO_MANY_CHANGES = 'So many of its rows have changed that a scan is quicker.';
