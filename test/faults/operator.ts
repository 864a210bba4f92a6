// Plays an operator who runs one saved job for a long time, and checks the lake against a model after every step.
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readOnlyAccount } from '../built/import/accounts.ts';
import { contents } from '../built/import/support.ts';
import { sluice, startSluice } from '../support/command.ts';
import { ENGINES, uniqueName, useDatabase } from '../support/databases.ts';
import { duck, parquetIn } from '../support/duckdb.ts';
import { IcebergReader } from '../support/iceberg.ts';
import { filesUnder, scratchDirectory } from '../support/scratch.ts';

const APPEND = ['--incremental', 'append', '--check-column', 'id'];
const IN_CATALOG = ['--hive-import', '--hive-table', 'out', '--warehouse-dir', '.'];
const MERGE = ['--incremental', 'lastmodified', '--check-column', 'changed', '--merge-key', 'id'];
const IN_ICEBERG = [...IN_CATALOG, '--as-iceberg'];
const IN_DIRECTORY = ['--target-dir', 'out'];

export const JOBS = {
  'appended ids': { incremental: APPEND, place: IN_DIRECTORY, key: 'PRIMARY KEY' },
  'appended rows with no key': { incremental: APPEND, place: IN_DIRECTORY, key: '' },
  'a partitioned table': {
    incremental: APPEND,
    place: [...IN_CATALOG, '--partition-by', 'region'],
    key: 'PRIMARY KEY',
  },
  'a merge': {
    incremental: MERGE,
    place: IN_DIRECTORY,
    key: 'PRIMARY KEY',
  },
  'an Iceberg table of rows with no key': { incremental: APPEND, place: IN_ICEBERG, key: '' },
  'a merge into Iceberg': {
    incremental: MERGE,
    place: [...IN_ICEBERG, '--partition-by', 'region'],
    key: 'PRIMARY KEY',
  },
};

class Operator {
  /** The lake's rows after the last step, by id, with the birth that tells a reused id from the old one. */
  lake = new Map();
  /** Rows that the operator has removed or passed over, and which may stay away. */
  waived = new Set();
  columns = ['note'];
  where = [];
  births = 0;
  nextId = 1;
  spareIds = [];
  scale = 2;
  log = [];

  constructor(db, reader, job, seed) {
    const rolls = fc.sample(fc.nat(9999), { seed, numRuns: 5000, unbiased: true });
    let at = 0;
    const cwd = scratchDirectory();
    Object.assign(this, job, {
      db,
      table: uniqueName('t'),
      target: join(cwd, 'out'),
      options: { cwd, env: { SLUICE_HOME: join(cwd, 'home') } },
      login: [...reader.flags.slice(0, 4), '--password-file', 'password'],
      roll: (sides) => rolls[at++ % rolls.length] % sides,
      merges: job.incremental.includes('--merge-key'),
      iceberg: job.place.includes('--as-iceberg') ? new IcebergReader(join(cwd, 'out')) : undefined,
      inCatalog: job.place.includes('--hive-import'),
    });
    writeFileSync(join(cwd, 'password'), 'pw');
  }

  async begin() {
    const stamp = this.db.engine === 'postgres' ? 'timestamp' : 'datetime(6)';
    await this
      .sql(`CREATE TABLE $ (id int ${this.key}, birth varchar(9), region varchar(2), price decimal(10,2),
      changed ${stamp} NULL, note varchar(9))`);
    this.slow = await this.db.client();
    for (let row = 0; row < 12; row++) await this.insert(this.db, `'2020-01-${10 + row}'`);
    await this.save('--create');
    await this.runJob();
  }

  async step(name) {
    this.log.push(name);
    for (let writes = this.roll(4); writes > 0; writes--) await this.write();
    await STEPS[name](this);
    await this.runJob();
  }

  pick(items) {
    return items[this.roll(items.length)];
  }

  sql(text, client = this.db) {
    return client.sql(text.replaceAll('$', this.table));
  }

  async insert(client = this.db, changed = this.pick(['LOCALTIMESTAMP(6)', 'LOCALTIMESTAMP(6)', 'NULL'])) {
    if (this.roll(4) === 0) this.spareIds.push(this.nextId++);
    const id = this.roll(4) === 0 && this.spareIds.length > 0 ? this.spareIds.shift() : this.nextId++;
    const values = `${id}, 'b${this.births++}', '${this.pick(['eu', 'us'])}', ${id}.25, ${changed}`;
    await this.sql(`INSERT INTO $ (id, birth, region, price, changed) VALUES (${values})`, client);
    return id;
  }

  async write() {
    const kind = this.roll(4);
    // MySQL would wait for the open transaction's row in a table with no key.
    const id =
      this.isOpen && !this.key ? undefined : this.pick(await this.sql('SELECT id FROM $ ORDER BY id'))?.[0];
    if (kind < 2 || id === undefined) return this.insert();
    if (kind === 2) return this.sql(`DELETE FROM $ WHERE id = ${id}`);
    if (this.merges) this.waived.delete(id);
    return this.sql(`UPDATE $ SET price = price + 1, changed = LOCALTIMESTAMP(6) WHERE id = ${id}`);
  }

  async commit() {
    if (this.isOpen) await this.slow.sql('COMMIT');
    this.isOpen = false;
  }

  async alter(change) {
    await this.commit();
    await this.sql(`ALTER TABLE $ ${change}`);
  }

  plain(...flags) {
    return ['import', ...this.login, '--table', this.table, '--as-parquetfile', ...this.place, ...flags];
  }

  async succeed(args) {
    const { status, stderr } = await sluice(args, this.options);
    this.log.push(
      `  ${args.slice(args[0] === 'import' ? 12 : 1).join(' ')}: ${stderr.split('\n').slice(0, 3).join(' ')}`,
    );
    expect(status, stderr).toBe(0);
  }

  save(action) {
    return this.succeed(['job', action, 'j', '--', ...this.plain(...this.incremental, ...this.where)]);
  }

  /** Gives the message of a refusal, after checking that it changed nothing. */
  async attempt(...overrides) {
    const before = contents(this.target);
    const { status, stderr } = await sluice(['job', '--exec', 'j', '--', ...overrides], this.options);
    this.log.push(`  ${overrides.join(' ')}: ${stderr.split('\n').slice(0, 3).join(' ')}`);
    if (status === 0) return undefined;
    expect(contents(this.target)).toEqual(before);
    expect(stderr).toMatch(/--reload|target of its own/);
    return stderr;
  }

  /** Runs the job. If it is refused, takes one of the ways out that the message names. */
  async runJob(...overrides) {
    const refusal = await this.attempt(...overrides);
    const value = /give --last-value (\d+)/.exec(refusal ?? '')?.[1];
    if (value !== undefined && this.roll(3) > 0) {
      for (let id = 0; id <= Number(value); id++) this.waived.add(String(id));
      await this.succeed(['job', '--exec', 'j', '--', '--last-value', value]);
    } else if (refusal) return this.reload();
    return this.check();
  }

  async reload() {
    await this.succeed(['job', '--exec', 'j', '--', '--reload']);
    await this.checkReplaced();
  }

  async checkReplaced() {
    this.lake.clear();
    this.waived.clear();
    await this.check();
  }

  dataFiles() {
    return filesUnder(this.target).filter((path) => /part-.*\.parquet$/.test(path));
  }

  /** The lake has each row of the source once, keeps what it had, and has nothing else. */
  async check(alsoAllowed = []) {
    const compared = ['id', 'birth', ...(this.merges ? ['price', ...this.columns] : [])].join(', ');
    const source = await this.sql(`SELECT ${compared} FROM $ WHERE ${this.where[1] ?? '1 = 1'}`);
    const select = (from) => `SELECT COLUMNS(*)::text FROM (SELECT ${compared} FROM ${from})`;
    const reading =
      this.iceberg?.query(select('t')) ??
      (this.dataFiles().length > 0 ? duck(select(parquetIn(this.target))) : []);
    const found = (await reading) ?? [];
    const lake = new Map(found.map((row) => [row[0], row]));
    expect(found.length, 'no row is there twice').toBe(lake.size);
    const owed = source.filter(([id]) => !this.waived.has(id));
    expect(owed.map(([id]) => lake.get(id))).toEqual(owed);
    const births = new Map([...lake].map(([id, [, birth]]) => [id, birth]));
    const current = new Set([...source, ...alsoAllowed].map(([id]) => id));
    const kept = (rows) => new Map([...rows].filter(([id]) => !current.has(id)));
    expect(kept(births), 'the rows that only the lake holds').toEqual(kept(this.lake));
    this.lake = births;
  }

  forget(ids) {
    for (const id of ids) {
      this.lake.delete(id);
      this.waived.add(id);
    }
  }
}

/** What may happen between two runs of the job. */
const STEPS = {
  async 'late commit'(operator) {
    if (operator.isOpen) return operator.commit();
    operator.isOpen = true;
    await operator.slow.sql('BEGIN');
    await operator.insert(operator.slow);
    return operator.insert();
  },
  async 'far id'(operator) {
    const { nextId } = operator;
    operator.nextId += 5000 + operator.births * 5000;
    operator.spareIds = [];
    await operator.sql(
      `INSERT INTO $ (id, birth, region, changed) VALUES (${operator.nextId}, 'b${operator.births++}', 'eu', LOCALTIMESTAMP(6))`,
    );
    operator.nextId = nextId;
  },
  async 'new column'(operator) {
    const name = `c${operator.births++}`;
    await operator.alter(`ADD ${name} varchar(9) ${operator.pick(['', "DEFAULT 'x'"])}`);
    operator.columns.push(name);
    // A column that is NULL throughout reaches the files with the next row.
    await operator.insert(operator.db, 'LOCALTIMESTAMP(6)');
    await operator.sql(`UPDATE $ SET region = 'eu' WHERE birth = 'b${operator.births - 1}'`);
  },
  async 'dropped column'(operator) {
    if (operator.columns.length > 0) await operator.alter(`DROP ${operator.columns.shift()}`);
  },
  async 'renamed column'(operator) {
    const [old, name] = [operator.columns.shift(), `c${operator.births++}`];
    if (old === undefined) return;
    await operator.alter(`RENAME COLUMN ${old} TO ${name}`);
    if ((await operator.sql(`SELECT 1 FROM $ WHERE region = 'eu' AND ${name} IS NOT NULL`)).length > 0)
      operator.columns.push(name);
  },
  'finer price'(operator) {
    const type = `decimal(${10 + operator.scale},${++operator.scale})`;
    return operator.alter(
      operator.db.engine === 'postgres' ? `ALTER price TYPE ${type}` : `MODIFY price ${type}`,
    );
  },
  async 'ids start again'(operator) {
    await operator.commit();
    await operator.sql('TRUNCATE TABLE $');
    Object.assign(operator, { nextId: 1, spareIds: [] });
    operator.waived.clear();
    for (let rows = 14 + operator.roll(30); rows > 0; rows--)
      await operator.insert(operator.db, 'LOCALTIMESTAMP(6)');
  },
  async 'other filter for one run'(operator) {
    const refusal = await operator.attempt('--where', "region = 'us'");
    expect(refusal === undefined).toBe(operator.merges);
    if (refusal) return;
    for (const [id, birth] of await operator.sql("SELECT id, birth FROM $ WHERE region = 'us'"))
      operator.lake.set(id, birth);
  },
  async 'filter changed'(operator) {
    operator.where = operator.where.length > 0 ? [] : ['--where', "region = 'eu'"];
    await operator.save('--update');
  },
  reload: (operator) => operator.reload(),
  async 'overwrite by hand'(operator) {
    await operator.succeed(
      operator.plain(operator.inCatalog ? '--hive-overwrite' : '--delete-target-dir', ...operator.where),
    );
    await operator.checkReplaced();
    await operator.insert();
  },
  async 'append by hand'(operator) {
    const id = await operator.insert();
    if (!operator.merges && operator.where.length === 0)
      await operator.succeed(operator.plain('--append', '--where', `id = ${id}`));
  },
  async 'file removed'(operator) {
    const path = operator.pick(operator.dataFiles());
    if (path === undefined) return;
    operator.forget((await duck(`SELECT id::text FROM '${path}'`)).flat());
    rmSync(path);
  },
  async rollback(operator) {
    if (!operator.iceberg) return;
    await operator.runJob();
    await operator.insert(operator.db, 'LOCALTIMESTAMP(6)');
    const to = String(operator.iceberg.snapshot()['snapshot-id']);
    await operator.succeed(['job', '--exec', 'j']);
    await operator.succeed(['table', '--rollback', 'out', '--to', to, '--warehouse-dir', '.']);
  },

  async upkeep(operator) {
    if (operator.iceberg)
      await operator.succeed([
        'table',
        operator.pick(['--compact', '--purge']),
        'out',
        '--warehouse-dir',
        '.',
      ]);
  },

  async 'going back'(operator) {
    const { waived } = operator;
    await operator.runJob('--last-value', '0');
    // Rows in files whose log is lost cannot be known to have gone.
    if (operator.merges || !operator.hasLostLog) waived.clear();
  },
  'dataset removed'(operator) {
    rmSync(operator.target, { recursive: true, force: true });
    if (operator.merges || operator.inCatalog) operator.waived.clear();
    else operator.forget([...operator.lake.keys()]);
    operator.lake.clear();
  },
  'log lost'(operator) {
    operator.hasLostLog = true;
    if (existsSync(operator.target))
      rmSync(join(operator.target, '_sluice'), { recursive: true, force: true });
  },
  async 'killed run'(operator) {
    const startedMs = Date.now();
    await operator.runJob();
    const runMs = Date.now() - startedMs;
    await operator.insert();
    const { child, done } = startSluice(['job', '--exec', 'j'], operator.options);
    await Promise.race([done, sleep(runMs * (0.4 + operator.roll(60) / 100))]);
    child.kill('SIGKILL');
    await done;
  },
};

/** One test for each engine, job and seed that `chosen` gives. Each takes every kind of step `rounds` times. */
export function playOperators(chosen, rounds) {
  describe.each(ENGINES)('%s', (engine) => {
    const db = useDatabase(engine);
    const reader = readOnlyAccount(db);
    it.each(chosen(engine))('an operator keeps %s right (seed %i)', async (job, seed) => {
      const operator = new Operator(db, reader, JOBS[job], seed);
      const all = Array.from({ length: rounds }, () => [...Object.keys(STEPS), 'late commit']).flat();
      const [steps] = fc.sample(fc.shuffledSubarray(all, { minLength: all.length }), { seed, numRuns: 1 });
      try {
        await operator.begin();
        for (const step of steps) await operator.step(step);
      } catch (cause) {
        throw new Error(`The operator's last steps were:\n${operator.log.slice(-24).join('\n')}`, { cause });
      } finally {
        await operator.commit();
      }
    });
  });
}
