import type pg from 'pg';
import { columnList, type Load } from '../loader.ts';
import { createTextEncoder, sendRows } from '../wire/load-text.ts';
import type { Client } from './client.ts';
import { dialect } from './dialect.ts';
import { copyTextRenderer, createCopyBinaryEncoder } from './load-encoders.ts';

/** The part of the driver's connection that its published types leave out. */
interface CopyConnection {
  endCopyFrom(): void;
  sendCopyFail(message: string): void;
}

const COPY_DATA = 0x64;
const BINARY_HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');
const BINARY_TRAILER = Buffer.from([0xff, 0xff]);

/** Runs a `COPY FROM STDIN`, whose bytes go to the socket uncopied, and gives the rows stored. */
export async function copyIn(client: Client, { table, columns, rows }: Load): Promise<number> {
  const binary = columns.every((column) => column.transfer === 'binary');
  const types = columns.map(({ type }) => type);
  const encode = binary ? createCopyBinaryEncoder(types) : createTextEncoder(types.map(copyTextRenderer));
  const sql = `COPY ${table} (${columnList(dialect, columns)}) FROM STDIN${binary ? ' (FORMAT binary)' : ''}`;
  const connection = client.driver.connection as pg.Connection & CopyConnection;
  const { query, answer } = client.send(sql);
  const ready = new Promise((handleCopyInResponse) => Object.assign(query, { handleCopyInResponse }));
  await client.awaiting('the start of COPY', Promise.race([answer, ready]));
  const send = async (bytes: Uint8Array): Promise<void> => {
    const header = Buffer.of(COPY_DATA, 0, 0, 0, 0);
    header.writeInt32BE(bytes.length + 4, 1);
    connection.stream.write(header);
    // A failed write is left for the answer to explain.
    const written = new Promise<void>((resolve) =>
      connection.stream.write(bytes, (error) => error || resolve()),
    );
    await client.awaiting('COPY to take more rows', Promise.race([answer, written]));
  };
  try {
    if (binary) await send(BINARY_HEADER);
    await sendRows(rows, encode, send);
    if (binary) await send(BINARY_TRAILER);
  } catch (error) {
    connection.sendCopyFail('The client gave up.');
    await client.awaiting('the end of COPY', answer).catch(() => {});
    throw error;
  }
  connection.endCopyFrom();
  const [{ rowCount }] = await client.awaiting('the end of COPY', answer);
  return rowCount ?? 0;
}
