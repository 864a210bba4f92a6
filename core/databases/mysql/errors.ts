import { type ErrorCode, messageOf, setting, quoted, SluiceError } from '../../support/errors.ts';
import { hidePassword, networkFailure } from '../connection/network.ts';
import type { MysqlAddress } from './engine.ts';

/** An error that the server sent, as the driver gives it. */
interface ServerError extends Error {
  errno: number;
  sqlMessage: string;
}

interface Meaning {
  errnos: number[];
  code: ErrorCode;
  transient?: boolean;
  advice?: string;
}

const MEANINGS: Meaning[] = [
  { errnos: [1045, 1698], code: 'AUTHENTICATION', advice: 'Check the user name and password.' },
  { errnos: [1129, 1130, 1820, 1862, 3118, 3955, 4150, 4151], code: 'AUTHENTICATION' },
  { errnos: [3159], code: 'CONNECTION', advice: 'Add sslMode=REQUIRED to the URL.' },
  {
    errnos: [1044, 1142, 1143, 1227, 1345, 1370],
    code: 'DENIED',
    advice: "Check the name, and the account's grants.",
  },
  { errnos: [1046], code: 'USAGE', advice: 'End the URL with the name of the database.' },
  { errnos: [1049], code: 'NOT_FOUND', advice: 'See the names with `sluice list-databases`.' },
  { errnos: [1146], code: 'NOT_FOUND', advice: 'See the names with `sluice list-tables`.' },
  // The table was rebuilt after the snapshot began.
  { errnos: [1412], code: 'SNAPSHOT_LOST' },
  // Too many connections.
  {
    errnos: [1040, 1203, 1226],
    code: 'CONNECTION',
    transient: true,
    advice: `A lower ${setting('num-mappers')} needs fewer connections.`,
  },
  // Shutdown, KILL, and the server's own network errors and idle timeouts.
  {
    errnos: [1047, 1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 4031],
    code: 'CONNECTION',
    transient: true,
  },
  // A row that changed after the snapshot, lock wait, deadlock, and a statement to be prepared again.
  { errnos: [1020, 1205, 1213, 1615], code: 'DATABASE', transient: true },
  { errnos: [1792], code: 'DENIED', advice: 'An import only reads. To write, use a URL without readOnly.' },
  {
    errnos: [9006],
    code: 'UNSUPPORTED',
    advice:
      "ProxySQL cannot send one session's statements to several servers. Give this account a first query rule with one destination_hostgroup and apply=1, or connect to the server itself.",
  },
];

export function serverError(errno: number, sqlMessage: string): ServerError {
  return Object.assign(new Error(sqlMessage), { errno, sqlMessage });
}

function isServerError(error: unknown): error is ServerError {
  return error instanceof Error && 'sqlMessage' in error && 'errno' in error && Number(error.errno) > 0;
}

/** The server's number for an error of ours or of the driver's; 0 if the server did not send it. */
export function errnoOf(error: unknown): number {
  const original = error instanceof SluiceError ? error.cause : error;
  return isServerError(original) ? original.errno : 0;
}

/** Any failure of the driver as a SluiceError, with the original as its cause. */
export function toSluiceError(cause: unknown, address: MysqlAddress): SluiceError {
  const message = hidePassword(messageOf(cause), address);
  if (isServerError(cause)) {
    const {
      code = 'DATABASE',
      transient,
      advice = '',
    } = MEANINGS.find(({ errnos }) => errnos.includes(cause.errno)) ?? {};
    const said = `The database answered ${quoted(message, 600)} (error ${cause.errno}). ${advice}`;
    return new SluiceError(code, said.trim(), { transient, cause });
  }
  if (message.includes('LOCAL INFILE'))
    return new SluiceError(
      'UNSUPPORTED',
      'The server asked for a local file, and Sluice sends none. Load files with `sluice export`.',
      { cause },
    );
  const advice = loginAdvice(message);
  return advice ? new SluiceError('AUTHENTICATION', advice, { cause }) : networkFailure(cause, address);
}

/** The driver's own words for these name options that our users do not have. */
function loginAdvice(message: string): string | undefined {
  if (message.includes('allowPublicKeyRetrieval'))
    return 'The server wants the password over TLS. Add sslMode=REQUIRED to the URL, or allowPublicKeyRetrieval=true on a network that you trust.';
  if (message.includes('mysql_clear_password'))
    return 'The server wants the password in clear, which is sent only to a server with a checked certificate. Add sslMode=VERIFY_IDENTITY to the URL.';
  const plugin = /unknown plugin (\w+)/.exec(message)?.[1];
  return (
    plugin &&
    `The account logs in with ${plugin}, which is not supported. Use one with mysql_native_password or caching_sha2_password.`
  );
}
