import { type ErrorCode, getMessage, quoted, SluiceError } from '../../support/errors.ts';
import type { Reply } from './http.ts';

const MOST_MESSAGE_CHARACTERS = 400;

/** Servers wrap an exception in another, or give only its message, so these are tried on both. */
const CAUSES = {
  standby: /StandbyException|is not supported in state (standby|observer)|ObserverRetryOnActive/,
  busy: /RetriableException|SafeModeException|is in safe mode|still not started|in startup mode/,
  token: /InvalidToken|token .*(is expired|has expired|can't be found in cache)/i,
  notDirectory: /ParentNotDirectory|is not a directory/,
  missing: /^FileNotFoundException/,
  notEmpty: /PathIsNotEmptyDirectory|is non empty/,
  quota: /QuotaExceeded|QuotaByStorageType|quota .* is exceeded/,
  limit: /PathComponentTooLong|MaxDirectoryItems|Pathname too long|limit of .* is exceeded/,
  denied: /^(AccessControl|Authorization|Security)Exception|Permission denied/,
  invalid: /^(InvalidPath|IllegalArgument|UnsupportedOperation|FileAlreadyExists|QueryParam)/,
};

export type Cause = keyof typeof CAUSES;

const EXPLANATIONS: Partial<Record<Cause, [ErrorCode, string?]>> = {
  token: ['AUTHENTICATION', 'Get a new delegation token.'],
  notDirectory: ['STORE', 'Move that file, or choose another place.'],
  quota: ['STORE', 'Free some space, or have the quota raised: "hdfs dfs -count -q" shows it.'],
  limit: ['LIMIT', 'Use shorter names, or fewer files in one directory.'],
  denied: [
    'DENIED',
    'Have that right granted, or run as another user: with kinit, or else HADOOP_USER_NAME.',
  ],
  invalid: ['STORE'],
};

/** The exception that a server has answered with, as `Name: message`. */
function readException({ body }: Reply): string | undefined {
  try {
    const { exception, message } = JSON.parse(body.toString()).RemoteException;
    return `${exception}: ${String(message ?? '').split(/\n\tat /)[0]}`;
  } catch {
    return undefined;
  }
}

export function findCause(reply: Reply): Cause | undefined {
  if (reply.status < 400) return undefined;
  // Without the paths, whose names could pass for any cause.
  const text = readException(reply)?.replace(/\/[^\s"]*/g, '/') ?? '';
  if (reply.status === 404 && CAUSES.missing.test(text)) return 'missing';
  return (Object.keys(CAUSES) as Cause[]).find((cause) => CAUSES[cause].test(text));
}

/** `action` is such as `read hdfs://lake/orders`. No error shows a request's URL, which may hold a token. */
export function refused(action: string, origin: string, reply: Reply): SluiceError {
  const exception = readException(reply)?.replace(/(delegation|token)=[\w-]+/gi, '$1=…');
  const said = exception ? quoted(exception, MOST_MESSAGE_CHARACTERS) : `HTTP ${reply.status}`;
  const problem = `Cannot ${action}: ${origin} answered ${said}.`;
  const cause = findCause(reply);
  const [code, wayOut] = (cause && EXPLANATIONS[cause]) ?? [];
  if (code) return new SluiceError(code, problem, { wayOut });
  if (exception || reply.status >= 500 || reply.status === 429)
    return new SluiceError('STORE', problem, { transient: true });
  if (reply.status === 401 || reply.status === 403)
    return new SluiceError(
      'AUTHENTICATION',
      problem,
      'Check your ticket with klist, or your delegation token.',
    );
  const check = "Give the port of a NameNode's web UI or of HttpFS, with swebhdfs:// if it has TLS.";
  return new SluiceError('CONNECTION', problem, `It does not seem to serve WebHDFS. ${check}`);
}

export function unreachable(action: string, origin: string, error: unknown, advice: string): SluiceError {
  const { code = '' } = error as NodeJS.ErrnoException;
  const reason = code === 'EPROTO' ? 'it does not speak TLS' : getMessage(error) || code;
  const problem = `Cannot ${action}: the connection to ${origin} failed (${reason}).`;
  if (code === 'EPROTO')
    return new SluiceError('CONNECTION', problem, 'Use webhdfs://, or the port that has TLS.');
  if (code.startsWith('HPE_'))
    return new SluiceError('CONNECTION', problem, 'Use swebhdfs:// for a port that has TLS.');
  if (!/CERT|SELF_SIGNED|LEAF_SIGNATURE/.test(code))
    return new SluiceError('CONNECTION', problem, { wayOut: advice, transient: true });
  const wayOut = /ALTNAME/.test(code)
    ? 'Name the server as its certificate does.'
    : "Set NODE_EXTRA_CA_CERTS to a PEM file with the certificate of the cluster's authority.";
  return new SluiceError('CONNECTION', problem, wayOut);
}
