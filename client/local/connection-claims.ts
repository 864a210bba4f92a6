// Keeps this process within the caps of links.
import { randomUUID } from 'node:crypto';
import { SessionPool } from '../../core/databases/connection/session-pool.ts';
import {
  type CappedLink,
  claimConnections,
  releaseClaim,
  renewClaim,
  type Request,
} from '../../core/home/connection-cap.ts';
import { Links } from '../../core/home/links.ts';
import type { Context } from '../../core/runner/context.ts';
import type { Store } from '../../core/store/store.ts';
import { quoted } from '../../core/support/errors.ts';
import { processTag } from '../../core/support/liveness.ts';
import { memoize } from '../../core/support/memoize.ts';
import { poll } from '../../core/support/poll.ts';
import { trace } from '../../core/support/trace.ts';

const RENEW_MS = 20_000;
/** For a process on another machine. It allows for a slow store and for clocks that differ. */
const SILENT_MS = 120_000;
const LONGEST_PAUSE_MS = 1000;

export interface Held {
  connections: number;
  /** Never fails. */
  release(): Promise<void>;
}

/** Waits for some of a link's connections. Undefined if it has no cap, which it may also lose during the wait. */
export async function holdConnections(
  { home, signal }: Pick<Context, 'home' | 'signal'>,
  name: string,
  { least, most }: Pick<Request, 'least' | 'most'>,
  onWait?: () => void,
): Promise<Held | undefined> {
  let link = await findCapped(home, name);
  if (!link) return undefined;
  const request: Request = { id: randomUUID(), owner: processTag(), sinceMs: Date.now(), least, most };
  // A claim that cannot be removed runs out by itself.
  const withdraw = () => releaseClaim(home, { name }, request.id).catch(() => {});
  let looks = 0;
  const look = async (): Promise<number | false> => {
    if (looks++ > 0) link = await findCapped(home, name);
    const times = { waitUntilMs: Date.now() + LONGEST_PAUSE_MS, holdUntilMs: Date.now() + SILENT_MS };
    const held = link ? await claimConnections(home, link, request, times) : 0;
    if (held > 0 || !link) return held;
    if (looks === 1) trace(() => `waiting for connections of link ${quoted(name)}`);
    onWait?.();
    return false;
  };
  const pauseMs = (waitedMs: number): number => Math.min(LONGEST_PAUSE_MS, 50 + waitedMs / 20);
  let held = 0;
  try {
    held = await poll(look, { pauseMs, signal });
  } finally {
    if (held === 0) await withdraw();
  }
  if (held === 0) return undefined;

  let renewing = Promise.resolve();
  const renew = () => renewClaim(home, { name }, { ...request, held, untilMs: Date.now() + SILENT_MS });
  const timer = setInterval(() => (renewing = renewing.then(renew).catch(() => {})), RENEW_MS).unref();
  return {
    connections: held,
    async release() {
      clearInterval(timer);
      await renewing.then(withdraw);
    },
  };
}

/** For work that is no run, and has one connection at a time. It holds that from its first use until its sessions close. */
export function withOwnClaims(context: Context): Context {
  const claims: (Held | undefined)[] = [];
  const hold = memoize(async (link: string) => {
    claims.push(await holdConnections(context, link, { least: 1, most: 1 }));
  });
  return {
    ...context,
    async connection(access) {
      if (access.link !== undefined) await hold(access.link);
      return context.connection(access);
    },
    sessions: new SessionPool(async () => {
      for (const held of claims.splice(0)) await held?.release();
    }),
  };
}

async function findCapped(home: Store, name: string): Promise<CappedLink | undefined> {
  const link = await new Links(home).get(name);
  return 'maxConnections' in link && link.maxConnections
    ? { name, maxConnections: link.maxConnections }
    : undefined;
}
