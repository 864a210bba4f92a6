import type { Report, ToolReport } from '../../core/job/report.ts';
import { alternate, freshOutput, measure, median, REPEATS, sluice } from '../measure.ts';
import { followWithDebezium } from '../peers/debezium.ts';
import { followWithFloors } from '../peers/log-floors.ts';
import { ENGINES, type Source } from '../sources.ts';
import { deploy, execute, withDoubles } from '../stack.ts';
import type { Results } from '../suite.ts';
import { scaled } from '../tables.ts';
import { Lake, listTables, nameRun, type SyncRun } from './sync-lake.ts';
import {
  dropSlots,
  ensureOriginals,
  IDLE,
  LINES,
  MIX,
  openWriter,
  PER_TRANSACTION,
  SALES,
  settle,
  type Synced,
  UUIDS,
  withCopy,
  type Writer,
} from './sync-source.ts';
import { steady } from './sync-steady.ts';

type Part = (results: Results, source: Source, writer: Writer) => Promise<void>;

/** In transactions. */
const [FEW, MANY] = [10_000, 1_000_000].map((changes) => scaled(changes / PER_TRANSACTION));

const SCANNED = { scan: SALES, 'scan-lineitem': LINES, 'scan-uuid': UUIDS };

/** Those that change the fewest rows come first, so that the others too find the table much as it was made. */
const PARTS: Record<string, Part> = {
  idle,
  few,
  ...Object.fromEntries(Object.entries(SCANNED).map(([name, table]) => [name, scan(table)])),
  many,
  worker,
  every: steady,
};

export const SYNC_FILTERS = [...Object.keys(PARTS), ...ENGINES];

/** Filters that name no part leave all parts, and likewise for the engines. */
export async function sync(results: Results, filters: string[]): Promise<void> {
  const choose = <T extends string>(names: readonly T[]): readonly T[] =>
    names.some((name) => filters.includes(name)) ? names.filter((name) => filters.includes(name)) : names;
  const [parts, engines] = [choose(Object.keys(PARTS)), choose(ENGINES)];
  const scanned = Object.entries(SCANNED).flatMap(([name, table]) => (parts.includes(name) ? table : []));
  await ensureOriginals(engines, [SALES, ...scanned]);
  for (const engine of engines)
    await withCopy(engine, async (source) => {
      const writer = await openWriter(source);
      try {
        for (const part of parts) {
          await PARTS[part](results, source, writer);
          dropSlots(source);
          freshOutput('lakes');
        }
      } finally {
        await writer.close();
      }
    });
}

function grouped(count: number): string {
  return count.toLocaleString('en');
}

function describeChanges(transactions: number, { label }: Source): string {
  return `${grouped(transactions * PER_TRANSACTION)} changes to ${grouped(SALES.rows)} rows on ${label}`;
}

async function idle(results: Results, server: Source): Promise<void> {
  const lake = new Lake(server.sibling(IDLE.database), 'log', '*');
  const requireAll = (run: SyncRun, what: string, holds: (table: ToolReport) => unknown): SyncRun => {
    if (listTables(run.printed).filter(holds).length === IDLE.tables.length) return run;
    throw new Error(`Not every table is reported as ${what}`);
  };
  const load = requireAll(await lake.sync(), 'loaded', ({ rows }) => rows === IDLE.rows);
  const run = await median(async () =>
    requireAll(await lake.sync(), 'unchanged', ({ unchanged }) => unchanged),
  );
  for (const name of IDLE.tables.filter((_, at) => at % 25 === 0)) await lake.requireRows({ ...SALES, name });

  results.group(
    `${IDLE.tables.length} tables of ${IDLE.rows} rows on ${server.label}, with \`--changes log\``,
  );
  results.row(nameRun('a run with no changes', run.printed), run);
  results.row('the first run', load);
}

async function few(results: Results, source: Source, writer: Writer): Promise<void> {
  const lake = new Lake(source, 'log', SALES.name);
  await lake.sync();
  const run = await median(() => writer.commit(FEW).then(() => lake.sync()));
  await lake.requireRows(SALES);

  results.group(describeChanges(FEW, source));
  results.row(nameRun('Sluice, from the log into Iceberg', run.printed), run);
}

function scan(table: Synced): Part {
  return async (results, source) => {
    const lake = new Lake(source, 'scan', table.name);
    await lake.sync();
    const restore = lake.save();
    source.sql(`UPDATE ${table.name} ${table.hundredth(0)}`);
    settle(source, table);
    const read = ['import', ...source.flags(), '--table', table.name, '-m', '2', '--as-iceberg'];
    const [full, run] = await alternate([
      () =>
        measure(
          sluice(...read, '--hive-table', table.name, '--warehouse-dir', freshOutput('lakes/imported')),
        ),
      () => {
        restore();
        return lake.sync();
      },
    ]);
    await lake.requireRows(table);

    results.group(`Scanning ${table.name} on ${source.label}`);
    results.row('a full import into Iceberg', full);
    results.row(`a scan that finds ${grouped(listTables(run.printed)[0].replaced ?? 0)} rows updated`, run);
  };
}

async function many(results: Results, source: Source, writer: Writer): Promise<void> {
  const debezium = await followWithDebezium(source, SALES.name);
  const floors = followWithFloors(source, SALES.name);
  // A lake takes the same changes only once, so each round has its own.
  const lakes = Array.from({ length: REPEATS }, () => new Lake(source, 'log', SALES.name));
  for (const lake of lakes) await lake.sync();
  await writer.commit(MANY);
  settle(source, SALES);
  const run = await median((round) => lakes[round].sync());
  await lakes.at(-1)!.requireRows(SALES);

  results.group(describeChanges(MANY, source));
  results.row(nameRun('Sluice, from the log into Iceberg', run.printed), run);
  const decoding = await debezium({
    inserts: MANY * MIX.inserts,
    updates: MANY * MIX.updates,
    deletes: MANY * MIX.deletes,
  });
  results.row('Debezium, only decoding', decoding);
  results.row('Debezium, from its first event to its last', { seconds: decoding.streamSeconds });
  for (const [name, floor] of Object.entries(floors)) results.row(name, await floor());
}

async function worker(results: Results, source: Source, writer: Writer): Promise<void> {
  const cases = [
    [
      'scan',
      'a scan with 1% of the rows updated',
      () => source.sql(`UPDATE ${SALES.name} ${SALES.hundredth(1)}`),
    ],
    ['log', `${grouped(MANY * PER_TRANSACTION)} changes from the log`, () => writer.commit(MANY)],
  ] as const;
  results.group(`The state machine syncs ${SALES.name} from ${source.label} (memory is the largest worker)`);
  for (const [changes, name, change] of cases)
    await withDoubles(async (aws) => {
      const stack = await deploy(aws, [source]);
      try {
        // The command does the first load, so that no worker's peak comes from that.
        const warehouse = `${stack.filesystem}/warehouse`;
        const lake = new Lake(source, changes, SALES.name, warehouse);
        await lake.sync();
        await change();
        settle(source, SALES);
        const { report, ...took } = await execute(stack, {
          tool: 'sync',
          from: { link: source.engine, tables: [SALES.name] },
          to: { warehouse },
          changes,
          driver: { mappers: 2 },
        });
        await lake.requireRows(SALES, aws);
        results.row(nameRun(name, report as Report), took);
      } finally {
        await stack.close();
      }
    });
}
