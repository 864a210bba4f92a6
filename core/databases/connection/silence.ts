import { quoted, SluiceError } from '../../support/errors.ts';
import type { Address } from '../engine.ts';

const FIRST_NOTICE_MS = 10_000;
/** A slow query is silent too, so the notices grow further apart. */
const NOTICE_FACTOR = 3;

/** What a connection is waiting for, in words that follow "Waiting for". */
export interface Awaited {
  address: Pick<Address, 'host' | 'port' | 'socketTimeoutMs'>;
  what: string;
}

/** Says on stderr what a silent server is being waited for, and calls `giveUp` at the URL's `socketTimeout`. */
export function watchSilence({ address, what }: Awaited, giveUp: (error: SluiceError) => void) {
  const limitMs = address.socketTimeoutMs || Infinity;
  let silentMs = 0;
  let timer: NodeJS.Timeout;
  const waitUntil = (noticeMs: number): void => {
    const nextMs = Math.min(noticeMs, limitMs);
    timer = setTimeout(() => {
      silentMs = nextMs;
      const silence = `The database at ${quoted(address.host)}, port ${address.port}, has been silent for ${silentMs / 1000} s`;
      if (silentMs === limitMs) {
        const message = `${silence}, so the wait for ${what} was given up.`;
        const wayOut = 'Raise socketTimeout in the URL if the server is just slow.';
        return giveUp(new SluiceError('CONNECTION', message, { wayOut, transient: true }));
      }
      console.warn(`Waiting for ${what}. ${silence}. socketTimeout in the URL limits this wait.`);
      waitUntil(silentMs * NOTICE_FACTOR);
    }, nextMs - silentMs);
  };
  waitUntil(FIRST_NOTICE_MS);
  return {
    /** Restarts the timer, since the server has sent something. */
    heard(): void {
      if (silentMs === 0) return void timer.refresh();
      clearTimeout(timer);
      silentMs = 0;
      waitUntil(FIRST_NOTICE_MS);
    },
    end: () => clearTimeout(timer),
  };
}

/** Names a statement by its first word alone, since the rest may hold users' values. */
export function answerTo(sql: string): string {
  return `the answer to ${/^\s*([a-z]+)/i.exec(sql)?.[1].toUpperCase() ?? 'a statement'}`;
}
