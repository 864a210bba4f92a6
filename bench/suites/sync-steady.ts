// `--every 1` beside a writer that keeps a steady pace.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Report } from '../../core/job/report.ts';
import { environment, memoryMbOf, middle, NODE_FLAGS } from '../measure.ts';
import type { Source } from '../sources.ts';
import type { Results } from '../suite.ts';
import { Lake, listTables } from './sync-lake.ts';
import { scaled } from '../tables.ts';
import { MIX, PER_TRANSACTION, SALES, type Writer } from './sync-source.ts';

const CHANGES_PER_SECOND = 5000;
const SECONDS = Math.max(scaled(60), 6);
const TRANSACTIONS = (SECONDS * CHANGES_PER_SECOND) / PER_TRANSACTION;

interface Ending {
  endedMs: number;
  seconds: number;
  /** The transactions that the lake has by now. Each inserts the same number of rows, and they commit in order. */
  brought: number;
  isScan: boolean;
  residentMb: number;
  peakMb: number;
}

export async function steady(results: Results, source: Source, writer: Writer): Promise<void> {
  const lake = new Lake(source, 'log', SALES.name);
  await lake.sync();
  const { commitsMs, endings } = await follow(lake, writer);
  await lake.requireRows(SALES);

  // The pace that the writer has kept, which is less than it should be if the machine is too slow.
  const rate = Math.round(((TRANSACTIONS - 1) * PER_TRANSACTION * 1000) / (commitsMs.at(-1)! - commitsMs[0]));
  results.group(
    `\`--every 1\` for ${SECONDS} s, at ${rate.toLocaleString('en')} changes a second on ${source.label}`,
  );
  const lags = commitsMs.map((commitMs, index) => ({
    seconds: (endings.find(({ brought }) => brought > index)!.endedMs - commitMs) / 1000,
  }));
  results.row('lag, median', middle(lags));
  results.row('lag, worst', { seconds: Math.max(...lags.map(({ seconds }) => seconds)) });
  const third = Math.ceil(endings.length / 3);
  const thirds = { first: endings.slice(0, third), last: endings.slice(-third) };
  for (const [name, runs] of Object.entries(thirds)) {
    const resident = runs.reduce((sum, { residentMb }) => sum + residentMb, 0) / runs.length;
    const scans = runs.filter(({ isScan }) => isScan).length;
    results.row(
      `median of the ${name} ${third} runs${scans ? ` (${scans} scanned)` : ''}, which end with ${resident.toFixed(0)} MB on average`,
      { seconds: middle(runs).seconds, peakMb: runs.at(-1)!.peakMb },
    );
  }
}

/** The writer starts once the first run has ended, and the sync is stopped once it has brought all. */
async function follow(lake: Lake, writer: Writer): Promise<{ commitsMs: number[]; endings: Ending[] }> {
  const child = spawn(process.execPath, [...NODE_FLAGS, 'dist/sluice.js', ...lake.flags, '--every', '1'], {
    env: environment(),
    stdio: ['ignore', 'pipe', 'pipe'],
    // It would otherwise wait for ever for a row that it has lost.
    timeout: (SECONDS + 300) * 1000,
  });
  const [closed, log] = [once(child, 'close'), text(child.stderr)];
  const reports = createInterface(child.stdout)[Symbol.asyncIterator]();
  const endings: Ending[] = [];
  const nextReport = async (): Promise<Report> => {
    const { done, value } = await reports.next();
    if (done) throw new Error(`The sync has ended before it had every change:\n${await log}`);
    return JSON.parse(value);
  };
  const listen = async (): Promise<void> => {
    for (let brought = 0; brought < TRANSACTIONS;) {
      const report = await nextReport();
      const [{ added = 0, reason }] = listTables(report);
      brought += added / MIX.inserts;
      endings.push({
        endedMs: performance.now(),
        seconds: report.seconds,
        brought,
        isScan: reason !== undefined,
        residentMb: memoryMbOf(child.pid!, 'VmRSS'),
        peakMb: memoryMbOf(child.pid!, 'VmHWM'),
      });
    }
  };
  try {
    await nextReport();
    const [commitsMs] = await Promise.all([writeSteadily(writer), listen()]);
    return { commitsMs, endings };
  } finally {
    child.kill();
    await closed;
  }
}

/** Gives the time of each commit. */
async function writeSteadily(writer: Writer): Promise<number[]> {
  const [startedMs, commitsMs] = [performance.now(), [] as number[]];
  while (commitsMs.length < TRANSACTIONS) {
    const waitMs = startedMs + (commitsMs.length / TRANSACTIONS) * SECONDS * 1000 - performance.now();
    if (waitMs > 0) await sleep(waitMs);
    await writer.commit(1);
    commitsMs.push(performance.now());
  }
  return commitsMs;
}
