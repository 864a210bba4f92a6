import { hasCode, SluiceError } from '../core/support/errors.ts';
import { RunFiles } from '../core/runner/run-files.ts';
import { holdLease, leaseIsWanted, type StageRef } from '../core/runner/runner.ts';
import { getJson, putJson } from '../core/store/json.ts';
import type { LambdaContext } from './context.ts';
import { logger } from './handler.ts';
import { pollUntil, workUntil } from './poll.ts';

export interface Leg extends StageRef {
  lease: string;
  lane: number;
}

/** Who has the lease, and when that Lambda's time is up. */
interface Baton {
  lane: number;
  untilMs: number;
}

// Shares of the time limit. A holder is relieved with HANDOVER left, by one that has at least FRESH left.
const HANDOVER = 0.3;
const FRESH = 0.6;

/**
 * One invocation in one of the two lanes: it stands by until the other lane's holder nears its deadline, and then
 * holds the lease until it is relieved in turn. Answers whether the lane should go on.
 */
export async function runLeg(leg: Leg, context: LambdaContext): Promise<boolean> {
  const { home, limits } = context;
  const files = new RunFiles(home, leg.run);
  const key = files.workKey(`relay/${leg.stage}`);
  const wanted = (): Promise<boolean> => leaseIsWanted(leg.run, leg.lease, context);
  const isNear = (timeMs: number, share: number): boolean => timeMs - Date.now() < limits.taskMs * share;

  // The stage after the lease cannot begin until both lanes have ended, so they look out for it closely.
  let newest = leg.stage;
  const glance = async (): Promise<boolean> => {
    const begun = (await files.stage(newest + 1)) !== undefined;
    if (begun) newest++;
    return begun;
  };

  let myTurn = false;
  const mayStopWaiting = async (): Promise<boolean> => {
    const [isWanted, baton] = await Promise.all([wanted(), getJson<Baton>(home, key)]);
    if (!isWanted || isNear(limits.deadlineMs, FRESH)) return true;
    // A baton in this lane is that of a holder that was killed, or that nobody relieved.
    myTurn = baton ? baton.lane === leg.lane || isNear(baton.untilMs, HANDOVER) : leg.lane === 0;
    return myTurn;
  };
  await pollUntil(context, { ask: mayStopWaiting, glance });
  if (!myTurn) return wanted();

  let held = false;
  let announced = false;
  const mayGo = async (): Promise<boolean> => {
    if (held && !announced) {
      announced = await putJson(home, key, { lane: leg.lane, untilMs: limits.deadlineMs } satisfies Baton);
      logger.info('Holding the lease', { lane: leg.lane });
    }
    if (!(await wanted())) return true;
    return announced && (await getJson<Baton>(home, key))?.lane !== leg.lane;
  };
  const reason = new SluiceError('STOPPED', 'The lease is no longer needed from this holder.');
  let lost = false;
  await workUntil(context, { ask: mayGo, glance, reason }, async (holding) => {
    await holdLease(leg, holding, () => (held = true)).catch((error: unknown) => {
      if (!holding.signal.aborted && !hasCode(error, 'SNAPSHOT_LOST')) throw error;
    });
    lost = !holding.signal.aborted;
  });
  // The tasks find out for themselves that a lease is lost, and the run starts over under a new one.
  if (await wanted()) return !lost;
  // It may have been written after the run's files were cleared away.
  await home.delete([key]);
  return false;
}
