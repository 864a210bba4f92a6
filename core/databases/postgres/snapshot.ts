import { hasCode, getMessage, quoted, SluiceError } from '../../support/errors.ts';
import type { ReadView, Snapshots } from '../database.ts';
import { blockedByAlter, holderEnded, schemaChanged } from '../errors.ts';
import { selectFrom } from '../source-sql.ts';
import { type Client, parseRows, type StatementResult } from './client.ts';
import { columnType, type PostgresDescription } from './describe.ts';
import { quoteName, quoteText } from './dialect.ts';
import { lostOnStandby, serverError } from './errors.ts';
import { LOCKED_RELATIONS, type LockedRelation, relationsChanged, requireRelations } from './locks.ts';
import { READING_MARK } from './metadata.ts';
import { readOptions } from './settings.ts';

/**
 * A split that queues for its lock behind an ALTER TABLE would wait for ever: the ALTER waits for the snapshot holder,
 * which waits for the split. The server cannot see that cycle.
 */
const SPLIT_LOCK_TIMEOUT = '10s';
const MAX_ATTEMPTS = 5;
const BEGIN = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';

/** A read's token lists the relations that the source consists of. */
export function createSnapshots(client: Client): Snapshots<PostgresDescription> {
  const { server, address } = client;
  /** The relations that the open transaction is meant to read. */
  let expected = new Set<string>();
  const run = (...statements: string[]) => client.run(statements.join('; '));
  const endRead = async (): Promise<void> => void (await run('ROLLBACK'));

  // Set again, because a pooler may hand each transaction to another server process.
  const setUp = [
    ...server.settings,
    `application_name = ${quoteText(address.applicationName + READING_MARK)}`,
    // Off makes the server refuse a statement from which a policy would hide rows.
    ...(readOptions(address).values.has('row_security') ? [] : ['row_security = off']),
  ].map((setting) => `SET LOCAL ${setting}`);

  /** The statements that set a transaction up, take its locks and list them. */
  function locking(description: PostgresDescription): string[] {
    const list = description.fields.map(({ name }) => quoteName(name)).join(', ');
    return [...setUp, `${selectFrom(description, list)} LIMIT 0`, LOCKED_RELATIONS];
  }

  function rehearse(description: PostgresDescription): string[] {
    return ['BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY', ...locking(description), 'ROLLBACK'];
  }

  /**
   * A snapshot is taken before the statement waits for its locks, and a table that is reloaded or swapped meanwhile looks
   * empty in it. LOCK TABLE beforehand would prevent that, but not for queries, materialized views or accounts with column
   * privileges. So a transaction just before must have found the same relations.
   */
  async function beginOwn(description: PostgresDescription): Promise<string> {
    const rehearsal = rehearse(description);
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const results = await run(...rehearsal, BEGIN, ...locking(description));
      const token = toToken(lockedAtStart(description, results));
      if (token === toToken(lockedAtStart(description, results.slice(0, rehearsal.length - 1)))) {
        expected = new Set(JSON.parse(token) as string[]);
        return token;
      }
      await endRead();
    }
    throw relationsChanged(description, 'they kept changing while the snapshot was taken');
  }

  async function join(description: PostgresDescription, id: string, given?: string): Promise<string> {
    const lockTimeout = `SET LOCAL lock_timeout = ${quoteText(server.lockTimeout ?? SPLIT_LOCK_TIMEOUT)}`;
    const results = await run(...beginSql(id), lockTimeout, ...locking(description));
    const locked = lockedAtStart(description, results);
    const token = given ?? toToken(locked);
    expected = new Set(JSON.parse(token) as string[]);
    await requireRelations(client, description, expected, locked);
    return token;
  }

  return {
    endRead,
    snapshotSharing: async ({ hasForeignRows }) => (server.embedded || hasForeignRows ? 'none' : 'exported'),
    exportSnapshot: async () => (await client.value('SELECT pg_export_snapshot()')) ?? '',
    readToken: async (description) =>
      toToken(lockedAtStart(description, (await run(...rehearse(description))).slice(0, -1))),

    async beginSnapshot(id) {
      await run(...beginSql(id), ...setUp).catch((error: unknown) => Promise.reject(ifSnapshotLost(error)));
    },

    async beginRead(description, view) {
      if (view.kind === 'barrier')
        throw new SluiceError('SNAPSHOT_UNAVAILABLE', 'PostgreSQL shares a snapshot only by exporting it.');
      try {
        if (view.kind === 'own') return await beginOwn(description);
        if (view.kind === 'exported') return await join(description, view.id, view.token);
        const locked = parseRows<LockedRelation>(await client.query(LOCKED_RELATIONS));
        await requireRelations(client, description, expected, locked);
        return '';
      } catch (caught) {
        if (client.usable) await endRead().catch(() => client.close());
        const error = explained(caught, description, view);
        throw server.standby && hasCode(error, 'SNAPSHOT_LOST') ? lostOnStandby(error) : error;
      }
    },
  };
}

function beginSql(id: string | undefined): string[] {
  return id === undefined ? [BEGIN] : [BEGIN, `SET TRANSACTION SNAPSHOT ${quoteText(id)}`];
}

/** From the results that end with those of `locking`. */
function lockedAtStart(description: PostgresDescription, results: StatementResult[]): LockedRelation[] {
  const [{ columns }, locked] = results.slice(-2);
  const changed = columns.find(({ oid, modifier }, at) => {
    const described = columnType(description, description.fields[at].name);
    return oid !== described.oid || modifier !== described.modifier;
  });
  if (changed) throw schemaChanged(description, `Column ${quoted(changed.name)} has another type.`);
  return parseRows(locked);
}

function toToken(locked: LockedRelation[]): string {
  return JSON.stringify(locked.map(({ identity }) => identity));
}

function explained(error: unknown, description: PostgresDescription, view: ReadView): unknown {
  const cause = serverError(error);
  if (cause?.code === '42703' || cause?.code === '42P01')
    return schemaChanged(description, getMessage(error), cause);
  if (view.kind !== 'exported') return error;
  if (cause?.code === '55P03') return blockedByAlter('SNAPSHOT_LOST', description, cause);
  return ifSnapshotLost(error);
}

function ifSnapshotLost(error: unknown): unknown {
  const cause = serverError(error);
  // The SQLSTATE for this differs between versions.
  return /Snapshot/.test(cause?.routine ?? '') ? holderEnded('held the shared snapshot', cause) : error;
}
