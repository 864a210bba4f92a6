// Lease handover: two lanes of holders take turns, so that a lease outlives any one Lambda.
import { hasCode, SluiceError } from '../core/support/errors.ts';
import { RunFiles } from '../core/runner/run-files.ts';
import { holdLease, leaseIsWanted, type StageRef } from '../core/runner/runner.ts';
import { getJson, putJson } from '../core/store/json.ts';
import type { LambdaContext } from './context.ts';
import { logger } from './handler.ts';
import { waitUntil, workUntil } from './watch.ts';

export interface Lane extends StageRef {
  lease: string;
  lane: number;
}

/** Who has the lease, and when that Lambda's time is up. */
interface CurrentHolder {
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
export async function holdUntilHandover(own: Lane, context: LambdaContext): Promise<boolean> {
  const { home, limits } = context;
  const files = new RunFiles(home, own.run);
  const key = files.workKey(`holders/${own.stage}`);
  const wanted = (): Promise<boolean> => leaseIsWanted(own.run, own.lease, context);
  const isNear = (timeMs: number, share: number): boolean => timeMs - Date.now() < limits.taskMs * share;

  // The stage after the lease cannot begin until both lanes have ended, so they look out for it closely.
  let newest = own.stage;
  const quickCheck = async (): Promise<boolean> => {
    const begun = (await files.stage(newest + 1)) !== undefined;
    if (begun) newest++;
    return begun;
  };

  let myTurn = false;
  const mayStopWaiting = async (): Promise<boolean> => {
    const [isWanted, current] = await Promise.all([wanted(), getJson<CurrentHolder>(home, key)]);
    if (!isWanted || isNear(limits.deadlineMs, FRESH)) return true;
    // If the current holder is in this lane, it was killed or nobody relieved it.
    myTurn = current ? current.lane === own.lane || isNear(current.untilMs, HANDOVER) : own.lane === 0;
    return myTurn;
  };
  await waitUntil(context, { check: mayStopWaiting, quickCheck });
  if (!myTurn) return wanted();

  let held = false;
  let announced = false;
  const mayGo = async (): Promise<boolean> => {
    if (held && !announced) {
      const holder: CurrentHolder = { lane: own.lane, untilMs: limits.deadlineMs };
      announced = await putJson(home, key, holder);
      logger.info('Holding the lease', { lane: own.lane });
    }
    if (!(await wanted())) return true;
    return announced && (await getJson<CurrentHolder>(home, key))?.lane !== own.lane;
  };
  const reason = new SluiceError('STOPPED', 'The lease is no longer needed from this holder.');
  let lost = false;
  await workUntil(context, { check: mayGo, quickCheck, reason }, async (holding) => {
    await holdLease(own, holding, () => (held = true)).catch((error: unknown) => {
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
