import type { Socket } from 'node:net';
import type { Connection, PrepareStatementInfo } from 'mysql2';
import { createSocket } from '../connection/socket-tap.ts';
import type { MysqlAddress } from './engine.ts';

// Every reach into the private parts of mysql2, whose version is pinned, is in this file or in load-wire.ts.

const COM_STMT_EXECUTE = 0x17;
const KEEPALIVE_MS = 30_000;

export function openSocket({ host, port, socketPath }: MysqlAddress): Socket {
  const socket = createSocket().connect(socketPath ? { path: socketPath } : { host, port });
  socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_MS);
  // mysql2 gives TLS no name for an IP address, and Node would then check the certificate against "localhost".
  return Object.assign(socket, { _host: host });
}

/** The driver's socket, or the TLS socket over it. */
export function streamOf(driver: Connection): Socket {
  return (driver as unknown as { stream: Socket }).stream;
}

export function idOf(statement: PrepareStatementInfo): number {
  return (statement as unknown as { id: number }).id;
}

/** The request to run a statement that has no parameters. The driver knows nothing of it, so it must not get the answer. */
export function executePacket(statement: PrepareStatementInfo): Buffer {
  // Length and sequence number; the command; the statement; no cursor; one iteration.
  const packet = Buffer.from([10, 0, 0, 0, COM_STMT_EXECUTE, 0, 0, 0, 0, 0, 1, 0, 0, 0]);
  packet.writeUInt32LE(idOf(statement), 5);
  return packet;
}
