// Of a cell's versions, readers see the one with the latest timestamp, in whatever order they came. So every attempt takes
// its timestamps before it reads, and later ones than any attempt before it: what it sends late can then undo nothing.
import { randomUUID } from 'node:crypto';
import { putJson } from '../../store/json.ts';
import { joinLocation } from '../../store/keys.ts';
import type { Store } from '../../store/store.ts';
import { FORMAT_VERSION, parseVersioned, type Versioned } from '../../store/versioned.ts';
import { digest } from '../../support/digest.ts';
import { SluiceError } from '../../support/errors.ts';

/** An attempt owns this many milliseconds: one for each try at a split. */
export const TRIES = 50;

/** A stream is forgotten once so many others have come after it. */
const MOST_STREAMS = 200;

interface Claims {
  /** How often the target was found missing. Each time, its checkpoints begin anew. */
  generation: number;
  /** The first timestamp of the latest attempt, by the stream of rows that it read. */
  latest: Record<string, number>;
}

/** What the home remembers of a target beside its checkpoints. */
export class TargetClaims {
  readonly #key: string;

  constructor(
    private readonly home: Store,
    location: string,
  ) {
    this.#key = `checkpoints/cells/${digest(location)}.json`;
  }

  async read(): Promise<Claims & { etag?: string }> {
    const stored = await this.home.get(this.#key);
    if (!stored) return { generation: 0, latest: {} };
    const name = joinLocation(this.home.location, this.#key);
    return { ...parseVersioned<Claims & Versioned>(stored.bytes, name), etag: stored.etag };
  }

  async beginGeneration(): Promise<number> {
    return (await this.#change(({ generation, latest }) => ({ generation: generation + 1, latest })))
      .generation;
  }

  /** The first of an attempt's timestamps. It is the present time, unless the clock has gone back. */
  async claimTimestamps(stream: string): Promise<number> {
    const claims = await this.#change(({ generation, latest }) => {
      const first = Math.max(Date.now(), ...Object.values(latest).map((taken) => taken + TRIES));
      const kept = Object.entries(latest)
        .sort(([, left], [, right]) => right - left)
        .slice(0, MOST_STREAMS);
      return { generation, latest: { ...Object.fromEntries(kept), [stream]: first } };
    });
    return claims.latest[stream];
  }

  async #change(change: (claims: Claims) => Claims): Promise<Claims> {
    for (;;) {
      const { etag, ...before } = await this.read();
      const claims = change(before);
      // Makes each write's bytes differ, so that the store can tell whose it holds.
      const document = { formatVersion: FORMAT_VERSION, ...claims, writer: randomUUID() };
      if (await putJson(this.home, this.#key, document, etag ? { ifMatch: etag } : { ifAbsent: true }))
        return claims;
    }
  }
}

/**
 * Counts the tries at a split, from 0. A second one may read newer rows, and under the first one's timestamp the delete
 * of a cell would hide the value that it has got since.
 */
export async function countTry(scratch: Store, split: number): Promise<number> {
  for (let count = 0; count < TRIES; count++) {
    const own = randomUUID();
    if (await putJson(scratch, `tries/${split}-${count}`, own, { ifAbsent: true, temporary: true }))
      return count;
  }
  throw new SluiceError('LIMIT', `A split was tried ${TRIES} times.`, 'Run the job again.');
}
