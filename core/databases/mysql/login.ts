import mysql, { type Connection } from 'mysql2';
import { hasCode, SluiceError } from '../../support/errors.ts';
import type { TlsOptions } from '../connection/network.ts';
import type { MysqlAddress } from './address.ts';
import { getErrno, toSluiceError } from './errors.ts';
import { askForBulkExecution, openSocket } from './wire.ts';

const TLS_REQUIRED = 3159;

/** Starts the login. */
export function createDriver(address: MysqlAddress, tls?: TlsOptions, serverPublicKey?: string): Connection {
  const socket = openSocket(address);
  try {
    const driver = mysql.createConnection({
      stream: socket,
      host: address.host,
      port: address.port,
      // Over a socket file MySQL expects the password as it is, not a request for its key.
      socketPath: address.socketPath,
      database: address.database,
      user: address.username,
      password: address.password,
      connectTimeout: address.connectTimeoutMs,
      ssl: tls && { ...tls, verifyIdentity: address.tls.mode === 'verify-full' },
      enableCleartextPlugin: tls && (address.iam || tls.rejectUnauthorized),
      allowPublicKeyRetrieval: address.allowPublicKeyRetrieval,
      serverPublicKey,
      // Even with LOCAL_FILES, the driver opens no file: it sends only a stream that the statement came with.
      flags: ['-IGNORE_SPACE', '-CLIENT_QUERY_ATTRIBUTES'].concat(
        address.allowLocalInfile ? [] : '-LOCAL_FILES',
      ),
      charset: 'utf8mb4_general_ci',
      connectAttributes: { program_name: 'sluice' },
      rowsAsArray: true,
      typeCast: (field) => field.string('utf8'),
      disableEval: true,
      trace: false,
    });
    askForBulkExecution(driver);
    return driver;
  } catch (error) {
    socket.destroy();
    throw toSluiceError(error, address);
  }
}

export function otherWayMayWork(error: unknown, usedTls: boolean): boolean {
  if (usedTls) return hasCode(error, 'CONNECTION') && error.message.startsWith('TLS');
  // A server that insists on TLS for an account only says that access is denied.
  return hasCode(error, 'AUTHENTICATION') || getErrno(error) === TLS_REQUIRED;
}

/** TiDB speaks the protocol, but has no read-only transactions. */
export function refuseOtherProducts(serverVersion: string): void {
  if (!serverVersion.includes('TiDB')) return;
  const problem = 'The server is TiDB, which is not supported: Sluice needs MySQL or MariaDB.';
  throw new SluiceError('UNSUPPORTED', problem, 'Its own Dumpling and IMPORT INTO move files.');
}
