import { quoted, SluiceError } from '../../support/errors.ts';
import type { ReadView } from '../database.ts';
import { READING_MARK } from './activity.ts';
import { setsOption } from './connect.ts';
import { columnType, type PostgresDescription } from './describe.ts';
import { serverError } from './errors.ts';
import {
  LOCKED_RELATIONS,
  type LockedRelation,
  lockedRelations,
  relationsChanged,
  requireRelations,
} from './locked-relations.ts';
import { quoteName, quoteText } from './quote.ts';
import type { PostgresSession } from './session.ts';

/**
 * A split that queues for its lock behind an ALTER TABLE would wait for ever: the ALTER waits for the session
 * that holds the snapshot, which waits for the split. The server cannot see that cycle.
 */
const SPLIT_LOCK_TIMEOUT = '10s';
const MAX_ATTEMPTS = 5;
const BEGIN = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';

/** The relations that each session's open transaction is meant to read. */
const expectations = new WeakMap<PostgresSession, Set<string>>();

/** The token lists the relations that the source consists of. */
export async function beginRead(
  session: PostgresSession,
  description: PostgresDescription,
  view: ReadView,
): Promise<string> {
  if (view.kind === 'gathered')
    throw new SluiceError(
      'SNAPSHOT_UNAVAILABLE',
      'PostgreSQL sessions share a snapshot only by exporting it.',
    );
  try {
    if (view.kind === 'own') return await beginOwn(session, description);
    if (view.kind === 'exported') return await join(session, description, view);
    const locked = lockedRelations((await session.query(LOCKED_RELATIONS)).rows);
    await requireRelations(session, description, expectations.get(session) ?? new Set(), locked);
    return '';
  } catch (error) {
    if (session.usable) await session.endRead().catch(() => session.close());
    throw explained(error, description, view);
  }
}

/**
 * A snapshot is taken before the statement waits for its locks, and a table that is reloaded or swapped meanwhile looks
 * empty in it. LOCK TABLE beforehand would prevent that, but not for queries, materialized views or accounts with column
 * privileges. So a transaction just before must have found the same relations.
 */
async function beginOwn(session: PostgresSession, description: PostgresDescription): Promise<string> {
  const rehearsal = rehearse(session, description);
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const results = await session.run([...rehearsal, BEGIN, ...locking(session, description)].join('; '));
    const token = tokenOf(lockedAtStart(description, results));
    if (token === tokenOf(lockedAtStart(description, results.slice(0, rehearsal.length - 1)))) {
      expectations.set(session, new Set(JSON.parse(token) as string[]));
      return token;
    }
    await session.endRead();
  }
  throw relationsChanged(description, 'they kept changing while the snapshot was taken');
}

function rehearse(session: PostgresSession, description: PostgresDescription): string[] {
  return ['BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY', ...locking(session, description), 'ROLLBACK'];
}

export async function readToken(session: PostgresSession, description: PostgresDescription): Promise<string> {
  return tokenOf(
    lockedAtStart(description, (await session.run(rehearse(session, description).join('; '))).slice(0, -1)),
  );
}

export async function beginSnapshot(session: PostgresSession, id: string | undefined): Promise<void> {
  const join = id === undefined ? [] : [`SET TRANSACTION SNAPSHOT ${quoteText(id)}`];
  await session.run([BEGIN, ...join, ...setUp(session)].join('; ')).catch((error: unknown) => {
    throw ifSnapshotLost(error);
  });
}

async function join(
  session: PostgresSession,
  description: PostgresDescription,
  view: Extract<ReadView, { kind: 'exported' }>,
): Promise<string> {
  const statements = [
    BEGIN,
    `SET TRANSACTION SNAPSHOT ${quoteText(view.id)}`,
    `SET LOCAL lock_timeout = ${quoteText(session.server.lockTimeout ?? SPLIT_LOCK_TIMEOUT)}`,
    ...locking(session, description),
  ];
  const locked = lockedAtStart(description, await session.run(statements.join('; ')));
  const token = view.token ?? tokenOf(locked);
  const expected = new Set(JSON.parse(token) as string[]);
  expectations.set(session, expected);
  await requireRelations(session, description, expected, locked);
  return token;
}

function setUp(session: PostgresSession): string[] {
  const { server, address } = session;
  // Set again, because a pooler may hand each transaction to another server process.
  const settings = [
    ...server.settings,
    `application_name = ${quoteText(address.applicationName + READING_MARK)}`,
  ];
  // Off makes the server refuse a statement from which a policy would hide rows.
  if (!setsOption(address, 'row_security')) settings.push('row_security = off');
  return settings.map((setting) => `SET LOCAL ${setting}`);
}

/** The statements that set a transaction up, take its locks and list them. */
function locking(session: PostgresSession, description: PostgresDescription): string[] {
  const list = description.fields.map(({ name }) => quoteName(name)).join(', ');
  return [...setUp(session), `${session.probeSql(description, list)} LIMIT 0`, LOCKED_RELATIONS];
}

/** From the results that end with those of `locking`. */
function lockedAtStart(
  description: PostgresDescription,
  results: Awaited<ReturnType<PostgresSession['run']>>,
): LockedRelation[] {
  const [{ columns }, { rows }] = results.slice(-2);
  const changed = columns.find(({ oid, modifier }, at) => {
    const described = columnType(description, description.fields[at].name);
    return oid !== described.oid || modifier !== described.modifier;
  });
  if (changed) throw schemaChanged(description, `column ${quoted(changed.name)} has another type`);
  return lockedRelations(rows);
}

function tokenOf(locked: LockedRelation[]): string {
  return JSON.stringify(locked.map(({ identity }) => identity));
}

function schemaChanged({ label }: PostgresDescription, how: string, cause?: unknown): SluiceError {
  return new SluiceError('SCHEMA_CHANGED', `The definition of ${label} changed during the run: ${how}.`, {
    wayOut: 'Run it again.',
    cause,
  });
}

function explained(error: unknown, description: PostgresDescription, view: ReadView): unknown {
  const cause = serverError(error);
  if (cause?.code === '42703' || cause?.code === '42P01')
    return schemaChanged(description, cause.message, cause);
  if (view.kind !== 'exported' || !cause) return error;
  if (cause.code === '55P03') {
    const problem = `Another session is waiting to alter ${description.label}, and the splits cannot read past it.`;
    return new SluiceError('SNAPSHOT_LOST', problem, {
      wayOut: 'Run the import again once that change is through.',
      cause,
    });
  }
  return ifSnapshotLost(error);
}

function ifSnapshotLost(error: unknown): unknown {
  const cause = serverError(error);
  // The SQLSTATE for this differs between versions.
  if (!/Snapshot/.test(cause?.routine ?? '')) return error;
  const problem =
    'The session that held the shared snapshot has ended, or this connection reached another server.';
  return new SluiceError('SNAPSHOT_LOST', problem, {
    wayOut: 'If the host name stands for several replicas, name one.',
    cause,
  });
}
