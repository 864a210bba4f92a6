import type { Socket } from 'node:net';
import mysql, { type Connection, type PrepareStatementInfo, type ResultSetHeader } from 'mysql2';
import { createSocket } from '../connection/socket-tap.ts';
import type { MysqlAddress } from './address.ts';

// Every reach into the private parts of mysql2, whose version is pinned, is in this file.

const COM_STMT_EXECUTE = 0x17;
const STMT_BULK_OPERATIONS = 0x04;
const KEEPALIVE_MS = 30_000;

export type Callback<T> = (error: unknown, value: T) => void;

interface Internals {
  stream: Socket;
  _command: { mariadbExtendedClientFlags: number };
  _handshakePacket: { mariadbExtendedCapabilityFlags?: number };
  /** Set if the server has been told to read the extended flags. */
  _mariadbExtendedMetadata: boolean;
  _bumpSequenceId(packets: number): void;
  write(bytes: Buffer): void;
  addCommand(command: object): void;
}

export function openSocket({ host, port, socketPath }: MysqlAddress): Socket {
  const socket = createSocket().connect(socketPath ? { path: socketPath } : { host, port });
  socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_MS);
  // mysql2 gives TLS no name for an IP address, and Node would then check the certificate against "localhost".
  return Object.assign(socket, { _host: host });
}

/** The driver's socket, or the TLS socket over it. */
export function getSocket(driver: Connection): Socket {
  return (driver as unknown as Internals).stream;
}

export function getStatementId(statement: PrepareStatementInfo): number {
  return (statement as unknown as { id: number }).id;
}

/** The request to run a statement that has no parameters. The driver knows nothing of it, so it must not get the answer. */
export function executePacket(statement: PrepareStatementInfo): Buffer {
  // Length and sequence number; the command; the statement; no cursor; one iteration.
  const packet = Buffer.from([10, 0, 0, 0, COM_STMT_EXECUTE, 0, 0, 0, 0, 0, 1, 0, 0, 0]);
  packet.writeUInt32LE(getStatementId(statement), 5);
  return packet;
}

/** mysql2 lacks MariaDB's bulk execution. This must come before the handshake. Other servers skip the bytes that carry the request. */
export function askForBulkExecution(driver: Connection): void {
  (driver as unknown as Internals)._command.mariadbExtendedClientFlags |= STMT_BULK_OPERATIONS;
}

export function hasBulkExecution(driver: Connection): boolean {
  const { _handshakePacket: offer, _mariadbExtendedMetadata: heard } = driver as unknown as Internals;
  return heard && ((offer.mariadbExtendedCapabilityFlags ?? 0) & STMT_BULK_OPERATIONS) !== 0;
}

/** Sends a whole packet as a command, and has the driver read the answer as it would an INSERT's. */
export function sendCommand(driver: Connection, packet: Buffer, done: Callback<ResultSetHeader>): void {
  const internals = driver as unknown as Internals;
  const { createQuery } = mysql as unknown as {
    createQuery(sql: string, callback: typeof done): { resultsetHeader: unknown };
  };
  const query = createQuery('', done);
  const start = (): unknown => {
    internals._bumpSequenceId(1);
    internals.write(packet);
    return query.resultsetHeader;
  };
  internals.addCommand(Object.assign(query, { start }));
}
