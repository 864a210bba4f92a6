import { type ErrorCode, getMessage, setting, quoted, SluiceError } from '../../support/errors.ts';
import { hidePassword, networkFailure } from '../connection/network.ts';
import { classifyError, type ErrorClass } from '../errors.ts';
import type { MysqlAddress } from './address.ts';

/** An error that the server sent, as the driver gives it. */
interface ServerError extends Error {
  errno: number;
  sqlMessage: string;
  sqlState?: string;
}

const CLASSES: ErrorClass[] = [
  [/^(1045|1698)$/, 'AUTHENTICATION', false, 'Check the user name and password.'],
  [/^(1129|1130|1820|1862|3118|3955|4150|4151)$/, 'AUTHENTICATION', false],
  [/^3159$/, 'CONNECTION', false, 'Add sslMode=REQUIRED to the URL.'],
  [/^(1044|1142|1143|1227|1345|1370)$/, 'DENIED', false, "Check the name, and the account's grants."],
  [/^1046$/, 'USAGE', false, 'End the URL with the name of the database.'],
  [/^1049$/, 'NOT_FOUND', false, 'See the names with `sluice list-databases`.'],
  [/^1146$/, 'NOT_FOUND', false, 'See the names with `sluice list-tables`.'],
  // The table was rebuilt after the snapshot began.
  [/^1412$/, 'SNAPSHOT_LOST', false],
  // Too many connections.
  [/^(1040|1203|1226)$/, 'CONNECTION', true, `A lower ${setting('num-mappers')} needs fewer connections.`],
  // Shutdown, KILL, and the server's own network errors and idle timeouts.
  [/^(1047|1053|1152|1158|1159|1160|1161|1317|1927|4031)$/, 'CONNECTION', true],
  // A row that changed after the snapshot, lock wait, deadlock, and a statement to be prepared again.
  [/^(1020|1205|1213|1615)$/, 'DATABASE', true],
  [/^1792$/, 'DENIED', false, 'An import only reads. To write, use a URL without readOnly.'],
  [
    /^9006$/,
    'UNSUPPORTED',
    false,
    "ProxySQL cannot send one session's statements to several servers. Give this account a first query rule with one destination_hostgroup and apply=1, or connect to the server itself.",
  ],
];

/** For an error that did not come through the driver. */
export function serverRefusal(address: MysqlAddress, errno: number, sqlMessage: string): SluiceError {
  return toSluiceError(Object.assign(new Error(sqlMessage), { errno, sqlMessage }), address);
}

function isServerError(error: unknown): error is ServerError {
  return error instanceof Error && 'sqlMessage' in error && 'errno' in error && Number(error.errno) > 0;
}

/** The server's own report behind an error of ours or of the driver's, if there is one. */
export function serverError(error: unknown): ServerError | undefined {
  const original = error instanceof SluiceError ? error.cause : error;
  return isServerError(original) ? original : undefined;
}

export const getErrno = (error: unknown): number => serverError(error)?.errno ?? 0;

/** Any failure of the driver as a SluiceError, with the original as its cause. */
export function toSluiceError(cause: unknown, address: MysqlAddress): SluiceError {
  const message = hidePassword(getMessage(cause), address);
  if (isServerError(cause)) {
    const problem = `The database answered ${quoted(message, 600)} (error ${cause.errno}).`;
    return classifyError(CLASSES, String(cause.errno), problem, cause);
  }
  const explain = (code: ErrorCode, problem: string, wayOut: string) =>
    new SluiceError(code, problem, { wayOut, cause });
  // The driver's own words for these name options that our users do not have.
  if (message.includes('LOCAL INFILE')) {
    const problem = 'The server asked for a local file, and Sluice sends none.';
    return explain('UNSUPPORTED', problem, 'Load files with `sluice export`.');
  }
  if (message.includes('allowPublicKeyRetrieval')) {
    const wayOut =
      'Add sslMode=REQUIRED to the URL, or allowPublicKeyRetrieval=true on a network that you trust.';
    return explain('AUTHENTICATION', 'The server wants the password over TLS.', wayOut);
  }
  if (message.includes('mysql_clear_password')) {
    const problem =
      'The server wants the password in clear, which is sent only to a server with a checked certificate.';
    return explain('AUTHENTICATION', problem, 'Add sslMode=VERIFY_IDENTITY to the URL.');
  }
  const plugin = /unknown plugin (\w+)/.exec(message)?.[1];
  if (!plugin) return networkFailure(cause, address);
  const wayOut = 'Use one with mysql_native_password or caching_sha2_password.';
  return explain('AUTHENTICATION', `The account logs in with ${plugin}, which is not supported.`, wayOut);
}
