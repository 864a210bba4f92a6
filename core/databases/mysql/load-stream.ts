import { PassThrough } from 'node:stream';
import { appendHex, type Renderer } from '../../batch/text/render.ts';
import type { ColumnType } from '../../batch/types.ts';
import { getValue } from '../../batch/values.ts';
import { createTextEncoder, loadRenderer, sendRows } from '../wire/load-text.ts';
import type { Load, TargetColumn } from '../loader.ts';
import type { Client } from './client.ts';
import { getErrno, serverRefusal } from './errors.ts';
import { quoteName } from './dialect.ts';

const PACKET_BYTES = 128 * 1024;
/** How MySQL, MariaDB and proxies turn LOAD DATA LOCAL down. */
const FORBIDDEN = [1148, 3948, 4166];
const UNSAFE_FOR_STATEMENT_LOG = '1592';

export function mysqlRenderer(type: ColumnType): Renderer {
  if (type.kind === 'binary') return (values, row, out) => appendHex(values, row, out, false);
  // The server reads a double and narrows it, so a float's shortest digits could round twice, or overflow.
  if (type.kind === 'float32')
    return (values, row, out) => out.appendAscii((getValue(values, row) as number).toExponential());
  return loadRenderer(type);
}

/** Binary values travel as hex, since the stream as a whole is UTF-8. */
function loadSql(table: string, columns: readonly TargetColumn[]): string {
  const assignments: string[] = [];
  const fields = columns.map(({ name, type, transfer }, index) => {
    if (type.kind !== 'binary' && transfer !== 'unsigned') return quoteName(name);
    const variable = `@sluice_${index}`;
    const value = type.kind === 'binary' ? `UNHEX(${variable})` : `CAST(${variable} AS DECIMAL(20))`;
    assignments.push(`${quoteName(name)} = ${value}`);
    return variable;
  });
  const set = assignments.length > 0 ? ` SET ${assignments.join(', ')}` : '';
  return `LOAD DATA LOCAL INFILE 'sluice' INTO TABLE ${table} CHARACTER SET utf8mb4 (${fields.join(', ')})${set}`;
}

export async function loadData(
  client: Client,
  { table, columns, rows }: Load,
  maxPacketBytes: number,
): Promise<number | undefined> {
  const stream = new PassThrough();
  let onAsked: () => void;
  const asked = new Promise<'asked'>((resolve) => (onAsked = () => resolve('asked')));
  // Whatever file the server names, this stream is all that it gets.
  const infileStreamFactory = () => (onAsked(), stream);
  const answer = client.send(loadSql(table, columns), { infileStreamFactory });
  try {
    if ((await client.awaiting('the start of LOAD DATA', Promise.race([asked, answer]))) !== 'asked')
      return undefined;
  } catch (error) {
    if (FORBIDDEN.includes(getErrno(error))) return undefined;
    throw error;
  }
  const encode = createTextEncoder(columns.map(({ type }) => mysqlRenderer(type)));
  const packetBytes = Math.min(PACKET_BYTES, maxPacketBytes);
  const send = async (bytes: Buffer): Promise<void> => {
    for (let at = 0; at < bytes.length; at += packetBytes) {
      const packet = Buffer.from(bytes.subarray(at, at + packetBytes));
      const written = new Promise((resolve) => stream.write(packet, resolve));
      await client.awaiting('LOAD DATA to take more rows', Promise.race([answer, written]));
    }
  };
  try {
    await sendRows(rows, encode, send);
  } finally {
    // The protocol cannot cancel a load. What a failed one has sent is rolled back with its transaction.
    stream.end();
    await client.awaiting('the end of LOAD DATA', answer).catch(() => {});
  }
  const { header } = await answer;
  if (header?.warningStatus) await failOnWarning(client);
  return header?.affectedRows ?? 0;
}

/** LOCAL turns errors into warnings: it skips a duplicate, and stores something else for a bad value. */
export async function failOnWarning(client: Client): Promise<void> {
  const warnings = await client.records('SHOW WARNINGS');
  const warning = warnings.find(({ code }) => code !== UNSAFE_FOR_STATEMENT_LOG);
  if (warning) throw serverRefusal(client.address, Number(warning.code), warning.message);
}
