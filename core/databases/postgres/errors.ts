import pg from 'pg';
import { getMessage, setting, SluiceError } from '../../support/errors.ts';
import { networkFailure } from '../connection/network.ts';
import { classifyError, type ErrorClass, serverText } from '../errors.ts';
import type { PostgresAddress } from './address.ts';

const STANDBY_ADVICE =
  'Turn hot_standby_feedback on there, raise its max_standby_streaming_delay, or read from the primary.';

/** By SQLSTATE, or its first characters. */
const CLASSES: ErrorClass[] = [
  [/^28P01/, 'AUTHENTICATION', false, 'Check the username and the password.'],
  [/^28/, 'AUTHENTICATION', false, "Check the username, sslmode in the URL, and the server's pg_hba.conf."],
  [/^3D000/, 'NOT_FOUND', false, 'Check the database name in the URL; list-databases shows them.'],
  [/^(42P01|3F000)/, 'NOT_FOUND', false],
  [/^42501/, 'DENIED', false, 'Grant the privilege to this account, or use another.'],
  [/^53300/, 'CONNECTION', true, `Lower ${setting('num-mappers')}, or try again later.`],
  [/^25006/, 'DENIED', false, 'An import only reads. To write, name a primary, in a URL without readOnly.'],
  [/^(08|57P0[1235]|25P0[34])/, 'CONNECTION', true],
  [/^(40001|40P01|55P03)/, 'DATABASE', true],
  [/^72000/, 'SNAPSHOT_LOST', false],
  [
    /^(22021|22P05)/,
    'BAD_VALUE',
    false,
    `To read text that is not valid in its database's encoding, select it as bytes in a ${setting('query')}, with convert_to(column, getdatabaseencoding()).`,
  ],
];

/** The server's own report behind an error of ours, if there is one. */
export function serverError(error: unknown): pg.DatabaseError | undefined {
  const cause = error instanceof SluiceError ? error.cause : error;
  return cause instanceof pg.DatabaseError ? cause : undefined;
}

/** Any failure of the driver as a SluiceError, with the original as its cause. */
export function toSluiceError(error: unknown, address: PostgresAddress): SluiceError {
  if (!(error instanceof pg.DatabaseError)) return networkFailure(error, address);
  const parts = [error.message, error.detail, error.hint].flatMap((part) => part || []);
  const said = `PostgreSQL says: ${parts.map((part) => serverText(part).replace(/\.?$/, '.')).join(' ')}`;
  if (error.routine === 'check_enable_rls') {
    const wayOut =
      'Use an account with BYPASSRLS, or, to import only the rows that this one sees, add options=-c%20row_security=on to the URL.';
    return new SluiceError('DENIED', `Row-level security could hide rows. ${said}`, { wayOut, cause: error });
  }
  // The class is that of any serialization failure, and the words depend on the server's language.
  if (error.code?.startsWith('40') && /Interrupt/.test(error.routine ?? '')) {
    const code = error.severity === 'FATAL' ? 'CONNECTION' : 'DATABASE';
    const problem = `The standby cancelled the read, to go on replaying its primary's changes. ${said}`;
    return new SluiceError(code, problem, { wayOut: STANDBY_ADVICE, transient: true, cause: error });
  }
  // A data exception shows the value, of whichever column an expression took it from.
  if (/^22(?!021|P05)/.test(error.code ?? ''))
    return new SluiceError('DATABASE', said, { subject: { column: '*' }, cause: error });
  return classifyError(CLASSES, error.code ?? '', said, error);
}

/** The cancellation itself went to the session that held the snapshot. */
export function lostOnStandby(error: SluiceError): SluiceError {
  const problem = `${getMessage(error)} This server is a standby, which ends sessions that hold up its replay.`;
  return new SluiceError(error.code, problem, { wayOut: STANDBY_ADVICE, cause: error.cause });
}
