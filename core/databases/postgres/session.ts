import pg from 'pg';
import type { BatchConsumer } from '../../batch/batch.ts';
import { hasCode } from '../../support/errors.ts';
import type {
  Activity,
  Description,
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
import { answerTo, watchSilence } from '../connection/silence.ts';
import { limitSql, selectFrom } from '../source-sql.ts';
import type { PostgresAddress } from './engine.ts';
import { queryComments } from '../comments.ts';
import { commentsSql } from './comments.ts';
import { activity, storageId } from './activity.ts';
import { openClient, type Server } from './connect.ts';
import { asPostgres, describe, type PostgresDescription } from './describe.ts';
import { lostOnStandby, toSluiceError } from './errors.ts';
import { quoteName, quoteText } from './quote.ts';
import { read } from './read.ts';
import { listTables, listViews } from './relation.ts';
import { setLocal, transactionModes } from './settings.ts';
import { beginRead, beginSnapshot, readToken } from './snapshot.ts';
import { createProbes } from './split.ts';
import { displaySize, type TypeId } from './types.ts';

const GOODBYE_MS = 500;

type Results = pg.QueryArrayResult<(string | null)[]>[];

interface StatementResult extends QueryResult {
  columns: (QueryResult['columns'][number] & TypeId)[];
}

export class PostgresSession implements Session {
  readonly engine = 'postgres';
  readonly traits = {
    readsUncommitted: false,
    needsPin: false,
    hidesDeniedColumns: false,
    timestampDigits: 6,
    noSharingReason: 'The readers cannot share a snapshot of rows that other servers hold.',
  };
  readonly limitSql = limitSql;
  readonly client: pg.Client;
  readonly address: PostgresAddress;
  readonly server: Server;
  readonly quoteName = quoteName;
  readonly quoteText = quoteText;
  readonly #settings: string[];
  #usable = true;

  constructor(client: pg.Client, address: PostgresAddress, server: Server) {
    this.client = client;
    this.address = address;
    this.server = server;
    this.#settings = [...transactionModes(address), ...server.settings];
    client.on('error', () => void this.close());
  }

  get usable(): boolean {
    return this.#usable;
  }

  get inTransaction(): boolean {
    return this.client.getTransactionStatus() !== 'I';
  }

  /** The result of each statement in `sql`. */
  async run(sql: string, settings = this.#settings): Promise<StatementResult[]> {
    const results = await this.awaiting(answerTo(sql), this.send(sql, settings).answer);
    return results.map(({ fields, rows, rowCount }) => ({
      columns: fields.map(({ name, dataTypeID: oid, dataTypeModifier: modifier }) => ({
        name,
        oid,
        modifier,
        displaySize: displaySize({ oid, modifier }),
      })),
      rows,
      affectedRows: fields.length > 0 ? 0 : (rowCount ?? 0),
    }));
  }

  /** Queues `sql`. Where it starts a transaction, `settings` go before it in the same message. */
  send(sql: string, settings = this.#settings): { query: pg.Query; answer: Promise<Results> } {
    const query = new pg.Query({ text: sql, rowMode: 'array' } as pg.QueryConfig);
    let leading: string[] = [];
    // Decided no sooner, since the server reports a failure before it says whether the transaction is still open.
    query.submit = (connection) => {
      if (!this.inTransaction) leading = settings;
      connection.query(setLocal(leading) + sql);
    };
    const answer = new Promise<Results>((resolve, reject) => {
      query.on('end', (results) => resolve([results].flat().slice(leading.length)));
      query.on('error', (cause) => reject(toSluiceError(cause, this.address)));
    });
    this.client.query(query);
    return { query, answer };
  }

  /** Waits for the server, for no longer than the URL's `socketTimeout`. */
  async awaiting<T>(what: string, answer: Promise<T>): Promise<T> {
    const { address, client } = this;
    const watch = watchSilence({ address, what }, (error) => client.connection.stream.destroy(error));
    try {
      return await answer.finally(watch.end);
    } catch (error) {
      if (hasCode(error, 'CONNECTION')) await this.close();
      throw error;
    }
  }

  async query(sql: string): Promise<QueryResult> {
    const results = await this.run(sql);
    return results[results.length - 1];
  }

  async listDatabases(): Promise<string[]> {
    const { rows } = await this.query('SELECT datname FROM pg_database ORDER BY datname');
    return rows.map(([name]) => name ?? '');
  }

  listTables(schema?: string): ReturnType<Session['listTables']> {
    return listTables(this, schema);
  }

  listViews(schema?: string): Promise<string[]> {
    return listViews(this, schema);
  }

  readComments(description: Description): Promise<Map<string, string>> {
    return queryComments(this, commentsSql(asPostgres(description)));
  }

  activity(): Promise<Activity> {
    return activity(this);
  }

  storageId(description: Description): Promise<string | undefined> {
    return storageId(this, asPostgres(description).oid);
  }

  describe(source: SqlSource): Promise<PostgresDescription> {
    return describe(this, source);
  }

  planSplits(description: Description, request: SplitRequest): Promise<Split[]> {
    const probes = createProbes(this, asPostgres(description));
    return planSplits(this, description, this.server.embedded ? { ...request, count: 1 } : request, probes);
  }

  selectSql(description: Description, condition?: string): string {
    const list = asPostgres(description).selected.map(({ sql }) => sql);
    return this.probeSql(description, list.join(', '), condition);
  }

  columnSql(_description: Description, column: string): string {
    return quoteName(column);
  }

  probeSql(description: Description, list: string, condition?: string): string {
    return selectFrom('postgres', description.source, asPostgres(description).from, list, condition);
  }

  async snapshotSharing(description: Description): Promise<'exported' | 'none'> {
    return this.server.embedded || asPostgres(description).hasForeignRows ? 'none' : 'exported';
  }

  beginRead(description: Description, view: ReadView): Promise<string> {
    return beginRead(this, asPostgres(description), view).catch((error: unknown) => {
      throw this.server.standby && hasCode(error, 'SNAPSHOT_LOST') ? lostOnStandby(error) : error;
    });
  }

  beginSnapshot(id?: string): Promise<void> {
    return beginSnapshot(this, id);
  }

  readToken(description: Description): Promise<string> {
    return readToken(this, asPostgres(description));
  }

  async exportSnapshot(): Promise<string> {
    return (await this.query('SELECT pg_export_snapshot()')).rows[0][0] ?? '';
  }

  async read(description: Description, options: ReadOptions, consume: BatchConsumer): Promise<ReadCounts> {
    try {
      return await read(this, asPostgres(description), options, consume);
    } catch (error) {
      this.client.connection.stream.destroy();
      await this.close();
      throw error;
    }
  }

  async endRead(): Promise<void> {
    await this.query('ROLLBACK');
  }

  async close(): Promise<void> {
    if (!this.#usable) return;
    this.#usable = false;
    const timer = setTimeout(() => this.client.connection.stream.destroy(), GOODBYE_MS);
    await this.client.end();
    clearTimeout(timer);
  }
}

export async function connect(address: PostgresAddress): Promise<Session> {
  try {
    const { client, server } = await openClient(address);
    return new PostgresSession(client, address, server);
  } catch (error) {
    const [next, ...otherHosts] = address.otherHosts;
    if (!next || !hasCode(error, 'CONNECTION')) throw error;
    return connect({ ...address, ...next, otherHosts });
  }
}
