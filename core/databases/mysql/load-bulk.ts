import type { ResultSetHeader } from 'mysql2';
import type { Load } from '../loader.ts';
import { answerTo } from '../connection/silence.ts';
import type { Client } from './client.ts';
import { getErrno } from './errors.ts';
import { failOnWarning } from './load-stream.ts';
import { longestPacket, PacketEncoder } from './load-encoders.ts';
import { quoteName } from './dialect.ts';
import { getStatementId, hasBulkExecution, sendCommand } from './wire.ts';

/*
 * MariaDB runs a prepared INSERT for a whole packet of binary rows, which spares it the scanning and most of the
 * parsing of LOAD DATA.
 */

const TOO_MANY_STATEMENTS = 1461;
const MAX_PACKET_BYTES = 0xfffffe;
/** The types that hold at most 64 kB, and take a parameter as they take LOAD DATA's text. */
const SHORT_TYPE =
  /^((tiny|small|medium|big)?int|decimal|float|double|date|time|(var)?(char|binary)|(tiny)?(text|blob)|enum|set)/;

/** Before 10.11.9 and 11.4.3, an INSERT in a trigger upsets a bulk execution's rows (MDEV-24411). */
export function keepsTriggersApart(version: string): boolean {
  const [major, minor, patch] = version.split('.').map((part) => parseInt(part, 10));
  const release = major * 10_000 + minor * 100 + patch;
  return release >= (major === 10 ? 10_11_09 : 11_04_03);
}

/** Gives the rows stored; undefined, with `rows` never called, if the server or the columns do not allow it. */
export async function executeInBulk(
  client: Client,
  { table, columns, rows }: Load,
  maxPacketBytes: number,
): Promise<number | undefined> {
  const { driver } = client;
  // A row cannot span packets, as it can in LOAD DATA.
  const fits = longestPacket(columns) < Math.min(maxPacketBytes, MAX_PACKET_BYTES);
  if (!fits || !hasBulkExecution(driver) || !columns.every(({ sqlType }) => SHORT_TYPE.test(sqlType)))
    return undefined;
  const sql = `INSERT INTO ${table} (${columns.map(({ name }) => quoteName(name))}) VALUES (${columns.map(() => '?')})`;
  const statement = await client.prepare(sql).catch((error: unknown) => {
    if (getErrno(error) !== TOO_MANY_STATEMENTS) throw error;
  });
  if (!statement) return undefined;

  const encoder = new PacketEncoder(getStatementId(statement), columns);
  let stored = 0;
  let running = Promise.resolve();
  const execute = async (packet: Buffer): Promise<void> => {
    const answer = client.call<ResultSetHeader>((done) => sendCommand(driver, packet, done));
    const header = await client.awaiting(answerTo(sql), answer);
    if (header.warningStatus) await failOnWarning(client);
    stored += header.affectedRows;
  };
  // The next packet is filled while the server works on this one. It is not sent early: after a deadlock has ended
  // the transaction, it would commit by itself.
  const send = async (): Promise<void> => {
    await running;
    running = execute(encoder.take());
    running.catch(() => {});
  };
  try {
    await rows(async (batch) => {
      for (let row = 0; row < batch.rows;) {
        row = encoder.fill(batch, row);
        if (encoder.isFull) await send();
      }
    });
    if (!encoder.isEmpty) await send();
    await running;
    return stored;
  } finally {
    await running.catch(() => {});
    if (client.usable) statement.close();
  }
}
