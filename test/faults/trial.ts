import { watchDisk } from './disk.cjs';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { startSluice } from '../support/command.ts';
import { scratchDirectory } from '../support/scratch.ts';

const ROWS_CHUNK_BYTES = 8000;
const AWS_FAULTS = [500, 503, 409, 403, 'lost-reply', 'cut-reply', 'dropped'];

/**
 * The kinds of fault. `on` is the kind of call that is counted: `aws`, `hdfs`, `disk` (one that changes a file), `change`
 * (one that changes the lake or its catalog), `db` (a message to the server) or `rows` (a large one, either way).
 * `strike` acts at the chosen call, and its answer is the double's, the disk's or the proxy's fault.
 * `child` runs the command in a process of its own. `dies` and `lasts` excuse the run from cleaning up.
 */
export const FAULTS = {
  'SIGKILL at an AWS call': { on: 'aws', child: true, dies: true, strike: (trial) => trial.kill('SIGKILL') },
  'SIGKILL at a disk call': { on: 'disk', child: true, dies: true },
  'SIGKILL at a database call': {
    on: 'db',
    child: true,
    dies: true,
    strike: (trial) => trial.kill('SIGKILL'),
  },
  // From this call on, nothing that the run does has any effect: a kill, without the cost of a process.
  'modelled kill': { on: 'change', dies: true, strike: (trial) => trial.freeze() },
  'Ctrl-C': { on: 'db', child: true, strike: (trial) => trial.kill('SIGINT') },
  stop: { on: 'change', strike: (trial) => trial.stop() },
  ...Object.fromEntries(AWS_FAULTS.map((fault) => [`AWS ${fault}`, { on: 'aws', strike: () => fault }])),
  'full disk': { on: 'disk', lasts: true, strike: (trial) => trial.fillDisk() },
  'connection dropped': { on: 'db', strike: () => 'cut' },
  'connection dropped mid-row': { on: 'rows', strike: () => 'cut' },
  'database reply lost': { on: 'db', strike: (trial, link) => void (link.cutsReply = true) },
  'race from a database call': { on: 'db', strike: (trial) => void trial.race() },
  // On S3 the first run stands still until its rival has ended.
  'race from a change': { on: 'change', strike: (trial) => trial.race().then(() => {}) },
};

export const RESTART = { on: 'db', lasts: true, strike: (trial) => trial.restartDatabase() };

/** Runs a job in this process, through the built client. */
export function runInProcess(job, home, signal?) {
  const { SluiceClient } = createRequire(import.meta.url)(resolve('dist/client.js'));
  return new SluiceClient({ home }).run(job, { signal });
}

const toEnding = (run) =>
  run.then(
    () => ({ ok: true }),
    (error) => ({ ok: false, message: error.message }),
  );

/** One run of a job, with one fault at the nth call of its kind, or with none to count the calls. */
export class Trial {
  readonly calls = { aws: 0, hdfs: 0, disk: 0, change: 0, db: 0, rows: 0 };
  /** Names the call that was struck, if the run came that far. */
  struck;
  readonly #stage;
  readonly #job;
  readonly #fault;
  readonly #nth;
  readonly #stopper = new AbortController();
  readonly #rivals = [];
  #child;
  #restart;
  #frozen = false;
  #full = false;

  constructor(stage, job, fault?, nth?) {
    [this.#stage, this.#job, this.#fault, this.#nth] = [stage, job, fault, nth];
  }

  /** Gives the ending of the run, and of its rival if it had one. */
  async run() {
    const { aws, lake } = this.#stage;
    const unhook = [
      aws.intercept((call) => (lake.owns(call) ? this.#atAws(call) : undefined)),
      ...(lake.proxy ? [lake.proxy.intercept((call) => this.#atHdfs(call))] : []),
      watchDisk(lake.disk, (call) => this.#atDisk(call)),
    ];
    this.#stage.watch = (chunk, link) => this.#atDatabase(chunk, link);
    const own = await (this.#fault?.child
      ? this.#runChild()
      : toEnding(runInProcess(this.#job, lake.home, this.#stopper.signal)));
    this.#stage.watch = undefined;
    for (const undo of unhook) undo();
    await this.#restart;
    return [own, ...(await Promise.all(this.#rivals))];
  }

  kill(signal) {
    this.#child.kill(signal);
  }

  stop() {
    this.#stopper.abort();
  }

  freeze() {
    this.#frozen = true;
    this.stop();
  }

  fillDisk() {
    this.#full = true;
  }

  race() {
    // Not from inside the call that is being watched.
    const rival = Promise.resolve().then(() => toEnding(runInProcess(this.#job, this.#stage.lake.home)));
    this.#rivals.push(rival);
    return rival;
  }

  restartDatabase() {
    this.#restart = this.#stage.db.restart();
  }

  async #runChild() {
    const { disk, home } = this.#stage.lake;
    const file = join(scratchDirectory(), 'job.json');
    writeFileSync(file, JSON.stringify(this.#job));
    const env = this.#fault.on === 'disk' && {
      NODE_OPTIONS: `--require ${JSON.stringify(resolve('test/faults/disk.cjs'))}`,
      KILL_AT_DISK_CALL: JSON.stringify({ root: disk, nth: this.#nth }),
    };
    const { child, done } = startSluice(['run', file, '--meta-connect', home], { env: { ...env } });
    this.#child = child;
    const { status, signal, stderr } = await done;
    if (signal) this.struck ??= 'a disk call';
    // Node gives up its signal handlers as it exits, when the run has already reported its success.
    const reported = signal === 'SIGINT' && /^(Imported|Exported) /m.test(stderr);
    return { ok: status === 0 || reported, message: stderr };
  }

  #count(kinds, name, link?) {
    for (const kind of kinds) this.calls[kind]++;
    if (!kinds.includes(this.#fault?.on) || this.calls[this.#fault.on] !== this.#nth) return undefined;
    this.struck = name;
    return this.#fault.strike(this, link);
  }

  async #atAws({ operation, keys = [] }) {
    const changes = !/^(Get|Head|List|BatchGet)/.test(operation) && !keys[0]?.startsWith('home/');
    const fault = await this.#count(changes ? ['aws', 'change'] : ['aws'], `${operation} ${keys[0] ?? ''}`);
    return this.#frozen ? 403 : fault;
  }

  async #atHdfs({ method, op, path }) {
    const changes = method !== 'GET' && !path.includes('/home/');
    const fault = await this.#count(changes ? ['hdfs', 'change'] : ['hdfs'], `${op} ${path}`);
    return this.#frozen ? 'denied' : fault;
  }

  #atDisk({ name, path, takesSpace }) {
    this.#count(path.startsWith(this.#stage.lake.root) ? ['disk', 'change'] : ['disk'], `${name} ${path}`);
    if (this.#frozen) return 'EIO';
    return this.#full && takesSpace ? 'ENOSPC' : undefined;
  }

  #atDatabase(chunk, link) {
    if (this.#frozen || (link.cutsReply && !link.toServer)) return 'cut';
    const kinds = [...(link.toServer ? ['db'] : []), ...(chunk.length > ROWS_CHUNK_BYTES ? ['rows'] : [])];
    return this.#count(kinds, chunk.toString('latin1', 0, 80).replace(/[^ -~]+/g, ' '), link);
  }
}
