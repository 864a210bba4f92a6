import { setTimeout as sleep } from 'node:timers/promises';
import type { Session } from '../../databases/database.ts';
import type { SqlPlan, SqlRun } from './plan.ts';
import { isLost } from './review.ts';
import { type Export, holders, Snapshots, type Transaction } from './snapshot.ts';

const KEEP_ALIVE_MS = 30_000;

/** Takes a snapshot, or takes it over from those who have it, and keeps it until the signal fires. */
export async function holdSnapshot(
  run: SqlRun,
  { sharing, description }: Pick<SqlPlan, 'sharing' | 'description'>,
  onHeld: () => void,
): Promise<void> {
  const { home, sessions, signal } = run.context;
  const snapshots = new Snapshots(run);
  const isolation = snapshots.chooseIsolation(sharing);
  const open = async (session: Session, exported?: Export): Promise<string | undefined> => {
    if (sharing.kind === 'cohort') return void (await session.beginSnapshot!(exported?.id));
    return session.beginRead(
      description,
      exported ? { kind: 'exported', ...exported, isolation } : { kind: 'own', isolation },
    );
  };
  const take = async (): Promise<Transaction> => {
    if (await home.head(snapshots.key(sharing, 'first'))) return snapshots.join(sharing, 'holder', open);
    let isFirst = false;
    const own = await snapshots.begin(async (session) => {
      const token = await open(session);
      const id = await session.exportSnapshot();
      isFirst = (await snapshots.putFirst(sharing, 'first', { id, token })).id === id;
      return token;
    });
    return isFirst ? own : own.end().then(take);
  };

  let held: Transaction | undefined;
  try {
    held = await take();
    const holder = { ...held, name: sharing.name, isLent: false };
    holders.set(sessions, holder);
    onHeld();
    while (await sleep(KEEP_ALIVE_MS, true, { signal }).catch(() => false)) {
      if (!holder.isLent) await holder.session.query('SELECT 1');
    }
  } catch (error) {
    if (!isLost(sharing, error)) throw error;
    // Readers wait for the first holder's word.
    await snapshots.putFirst(sharing, 'first', { failure: error.failure });
  } finally {
    if (holders.get(sessions)?.session === held?.session) holders.delete(sessions);
    await held?.end();
  }
}
