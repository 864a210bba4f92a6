import type { BatchConsumer } from '../../batch/batch.ts';
import type {
  Activity,
  QueryResult,
  ReadCounts,
  ReadOptions,
  ReadView,
  Session,
  SqlSource,
  Split,
  SplitRequest,
} from '../database.ts';
import { planSplits } from '../splits/plan-splits.ts';
import { limitSql, selectFrom } from '../source-sql.ts';
import type { MysqlAddress } from './engine.ts';
import { queryComments } from '../comments.ts';
import { commentsSql } from './comments.ts';
import { activity, storageId } from './activity.ts';
import { Client } from './connect.ts';
import { checkUnchanged, databaseOf, describe, type MysqlDescription, tableNames } from './describe.ts';
import { canLock, transactionalTables } from './lockable.ts';
import { joinPin, releasePin, takePin } from './pin.ts';
import { read, selectSql } from './read.ts';
import { SnapshotBarrier, startTransaction } from './snapshot.ts';
import { seekableKey, SORT_WHOLE_KEYS, splitProbes } from './split.ts';
import { quoteName, quoteText } from './sql.ts';
import { BINARY_CHARSET } from './types.ts';

export class MysqlSession implements Session {
  readonly engine = 'mysql';
  readonly traits = {
    readsUncommitted: true,
    needsPin: true,
    hidesDeniedColumns: true,
    timestampDigits: 0,
    noSharingReason:
      'The readers cannot share a snapshot: that takes the LOCK TABLES privilege on a transactional table.',
  };
  readonly limitSql = limitSql;
  readonly client: Client;
  readonly quoteName = quoteName;
  readonly quoteText = quoteText;
  readonly selectSql = selectSql;
  #reading = false;
  #gathering: SnapshotBarrier | undefined;
  #pin: string | undefined;

  constructor(client: Client) {
    this.client = client;
  }

  get usable(): boolean {
    return this.client.usable;
  }

  async query(sql: string): Promise<QueryResult> {
    const { fields, rows, header } = await this.client.run(sql);
    const columns = fields.map(({ name, columnLength = 0, characterSet }) => ({
      name,
      // Lengths are in bytes, four to a character of utf8mb4.
      displaySize: characterSet === BINARY_CHARSET ? columnLength : Math.ceil(columnLength / 4),
    }));
    return { columns, rows, affectedRows: header?.affectedRows ?? 0 };
  }

  async listDatabases(): Promise<string[]> {
    const rows = await this.client.records('SELECT schema_name FROM information_schema.schemata');
    return rows.map((row) => row.schema_name).sort();
  }

  async listTables(schema?: string): ReturnType<Session['listTables']> {
    const database = databaseOf(this.client, schema);
    const rows = await this.client.records(
      `SELECT table_name, data_length FROM information_schema.tables
       WHERE table_schema = ${quoteText(database)} AND table_type <> 'SEQUENCE' ORDER BY table_name`,
    );
    // The catalog is just as empty for a database that does not exist.
    if (rows.length === 0) await tableNames(this.client, database);
    return rows.map((row) => ({
      name: row.table_name,
      estimatedBytes: Number(row.data_length),
      partOfAnother: false,
    }));
  }

  /** Views are listed as tables. */
  async listViews(): Promise<string[]> {
    return [];
  }

  readComments(description: MysqlDescription): Promise<Map<string, string>> {
    return queryComments(this, commentsSql(description));
  }

  activity(): Promise<Activity> {
    return activity(this.client);
  }

  storageId(description: MysqlDescription): Promise<string | undefined> {
    return storageId(this.client, description);
  }

  describe(source: SqlSource): Promise<MysqlDescription> {
    return describe(this.client, source);
  }

  async planSplits(description: MysqlDescription, request: SplitRequest): Promise<Split[]> {
    const { client } = this;
    const ownTransaction = !this.#reading;
    if (ownTransaction) await client.run('START TRANSACTION READ ONLY');
    try {
      await client.run(SORT_WHOLE_KEYS);
      const keyed = { ...description, primaryKey: seekableKey(description) };
      return await planSplits(this, keyed, request, splitProbes(client, keyed));
    } finally {
      if (client.usable) await client.run('SET max_sort_length = DEFAULT');
      if (client.usable && ownTransaction) await client.run('ROLLBACK');
    }
  }

  columnSql(_: MysqlDescription, column: string): string {
    return quoteName(column);
  }

  probeSql({ dialect, source, from }: MysqlDescription, list: string, condition?: string): string {
    return selectFrom(dialect, source, from, list, condition);
  }

  async snapshotSharing(description: MysqlDescription): Promise<'gathered' | 'single' | 'none'> {
    const tables = await transactionalTables(this.client, description);
    return !tables ? 'none' : (await canLock(this.client, tables)) ? 'gathered' : 'single';
  }

  async beginRead(description: MysqlDescription, view: ReadView): Promise<string | undefined> {
    // The transaction's metadata locks let nothing join or leave its source.
    if (view.kind === 'open') return undefined;
    this.#reading = true;
    try {
      if (view.kind === 'gathered') {
        this.#gathering = new SnapshotBarrier(this.client, view);
        return await this.#gathering.join(description);
      }
      await startTransaction(this.client, view.isolation);
      if (view.kind === 'exported') await joinPin(this.client, description, view.id);
      else
        for (const each of [description, ...(view.others ?? [])])
          await checkUnchanged(this.client, each as MysqlDescription);
      return undefined;
    } catch (error) {
      await this.endRead().catch(() => this.close());
      throw error;
    }
  }

  async exportSnapshot(): Promise<string> {
    return (this.#pin ??= await takePin(this.client));
  }

  read(description: MysqlDescription, options: ReadOptions, consume: BatchConsumer): Promise<ReadCounts> {
    return read(this.client, description, options, consume);
  }

  async endRead(): Promise<void> {
    const [gathering, pin] = [this.#gathering, this.#pin];
    this.#gathering = this.#pin = undefined;
    this.#reading = false;
    if (pin) await releasePin(this.client, pin);
    await this.client.run('ROLLBACK');
    await gathering?.leave();
  }

  async close(): Promise<void> {
    this.client.close();
  }
}

export async function connect(address: MysqlAddress): Promise<MysqlSession> {
  return new MysqlSession(await Client.open(address));
}
