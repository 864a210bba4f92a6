// The home's copy of a job's checkpoint. The job goes on from it where its directory is new or was removed.
import { abortRun, hasCommitted } from '../../../dataset/index.ts';
import type { Selection } from '../../../dataset/record.ts';
import { SluiceError } from '../../../support/errors.ts';
import { putJson } from '../../../store/json.ts';
import { joinLocation } from '../../../store/location.ts';
import type { Store } from '../../../store/store.ts';
import { FORMAT_VERSION, parseVersioned, type Versioned } from '../../../store/versioned.ts';
import { listFiles } from './checkpoint.ts';
import { digest } from '../../../support/digest.ts';
import type { Remembered } from './start.ts';

interface Reached extends Omit<Remembered, 'lists'> {
  /** The last value in the job's own definition. Another one means that the job starts over. */
  start?: string;
}

interface Memory {
  reached?: Reached;
  /** Noted before a commit, so that a crash after it loses nothing. `decision` is the key that says how it ended. */
  pending?: Reached & { run: string; decision: string };
}

/** The memory as it was read. It has no `etag` if there was none. */
type Stored = Memory & { etag?: string };

/** Whether a job with this last value in its definition is the one that got so far. */
export function isFrom(reached: Reached | undefined, lastValue: string | undefined): reached is Reached {
  return reached !== undefined && (reached.start === lastValue || reached.checkpoint.last === lastValue);
}

const COMMANDS = 'checkpoints/commands/';
const COMMANDS_KEPT_MS = 100 * 24 * 3600_000;

/** Stands for the name of a plain command. No job's name has a control character. */
export function commandName({ source, filter }: Selection, checkColumn: string): string {
  return `\n${source} ${filter} ${checkColumn.toLowerCase()}`;
}

/** Removes the checkpoints of the plain commands that have not been run for a long time. */
export async function forgetOldCommands(home: Store): Promise<void> {
  const entries = await home.list(COMMANDS);
  const toCommand = (key: string): string => key.split('/')[2];
  const recent = entries.filter(({ modifiedMs }) => Date.now() - modifiedMs < COMMANDS_KEPT_MS);
  const kept = new Set(recent.map(({ key }) => toCommand(key)));
  await home.delete(entries.map(({ key }) => key).filter((key) => !kept.has(toCommand(key))));
}

export class JobMemory {
  readonly #directory: string;
  readonly #key: string;

  constructor(
    private readonly home: Store,
    job: string,
  ) {
    this.#directory = (job.startsWith('\n') ? COMMANDS : 'checkpoints/') + digest(job);
    this.#key = `${this.#directory}/checkpoint.json`;
  }

  /** Where the job has got to, without waiting for a commit that may be under way. */
  async peek(): Promise<Reached | undefined> {
    return (await this.#read()).reached;
  }

  /** Where the job has got to. A commit to another dataset that was cut short is first finished or called off. */
  async recall(
    location: string,
    settle: boolean,
  ): Promise<{ reached?: Reached & Remembered; etag?: string }> {
    const memory = await this.#read();
    const { pending, etag } = memory;
    if (pending && settle && pending.location !== location) {
      const decision = { store: this.home, key: pending.decision };
      const outcome = await abortRun(decision, pending.run, [pending.location]);
      await this.#replace(memory, outcome === 'committed' ? withoutRun(pending) : memory.reached);
      return this.recall(location, settle);
    }
    // The dataset knows how a commit of its own ended, unless it has been removed since.
    const isCommitted = pending && (await hasCommitted({ store: this.home, key: pending.decision }));
    const reached = isCommitted ? withoutRun(pending) : memory.reached;
    const lists = joinLocation(this.home.location, this.#directory);
    return { reached: reached && { ...reached, lists }, etag };
  }

  /**
   * Notes a commit that is about to be made. A run that began from this memory gives the `etag` that it had then, and
   * fails with CONFLICT if another has got in between.
   */
  async prepare(
    pending: NonNullable<Memory['pending']>,
    readList: (key: string) => Promise<Uint8Array | undefined>,
    expected?: { etag?: string },
  ): Promise<void> {
    const memory = await this.#read();
    if (memory.pending?.run === pending.run) return;
    const overtaken = new SluiceError('CONFLICT', 'Another run of the job committed first.');
    if (expected && expected.etag !== memory.etag) throw overtaken;
    const copied = new Set(locateLists(memory));
    for (const key of listFiles(pending.checkpoint).filter((each) => !copied.has(each))) {
      const bytes = await readList(key);
      if (!bytes) throw overtaken;
      await this.home.put(`${this.#directory}/${key}`, bytes);
    }
    if (!(await this.#replace(memory, memory.reached, pending))) throw overtaken;
  }

  /** Notes that the commit of a run was made. */
  async confirm(run: string): Promise<void> {
    const memory = await this.#read();
    if (memory.pending?.run === run) await this.#replace(memory, withoutRun(memory.pending));
  }

  async forget(): Promise<void> {
    await this.home.delete([this.#key]);
    await this.home.delete((await this.home.list(`${this.#directory}/`)).map(({ key }) => key));
  }

  async #read(): Promise<Stored> {
    const stored = await this.home.get(this.#key);
    if (!stored) return {};
    const location = joinLocation(this.home.location, this.#key);
    return { ...parseVersioned<Memory & Versioned>(stored.bytes, location), etag: stored.etag };
  }

  async #replace(old: Stored, reached?: Reached, pending?: Memory['pending']): Promise<boolean> {
    const next = { formatVersion: FORMAT_VERSION, reached, pending };
    const condition = old.etag === undefined ? { ifAbsent: true } : { ifMatch: old.etag };
    if (!(await putJson(this.home, this.#key, next, condition))) return false;
    const needed = new Set(locateLists(next));
    const outdated = locateLists(old).filter((key) => !needed.has(key));
    await this.home.delete(outdated.map((key) => `${this.#directory}/${key}`));
    return true;
  }
}

function locateLists({ reached, pending }: Memory): string[] {
  return [reached, pending].flatMap((each) => (each ? listFiles(each.checkpoint) : []));
}

function withoutRun({ checkpoint, location, start }: Reached): Reached {
  return { checkpoint, location, start };
}
