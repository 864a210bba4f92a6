/** Stable codes: programs branch on these, never on the message. */
export type ErrorCode =
  | 'USAGE' // the job or command line is wrong
  | 'UNSUPPORTED'
  | 'LIMIT'
  | 'CONNECTION'
  | 'AUTHENTICATION'
  | 'DENIED'
  | 'NOT_FOUND'
  | 'ALREADY_EXISTS'
  | 'DATABASE' // the server refused a statement
  | 'STORE'
  | 'CATALOG'
  | 'CATALOG_PENDING' // rows are committed, and the catalog has yet to take the change
  | 'COMMIT_UNFINISHED' // a dataset's files may be a mix of old and new
  | 'BAD_VALUE' // a value that its type cannot hold
  | 'BAD_FILE'
  | 'SCHEMA_CHANGED'
  | 'SNAPSHOT_LOST'
  | 'SNAPSHOT_UNAVAILABLE'
  | 'CONFLICT' // another run moved what this one planned on
  | 'CHECK_FAILED'
  | 'OUTCOME_UNKNOWN'
  | 'STOPPED'
  | 'INTERNAL';

/** A failure to show to a user as it is: the message names the cause and the way out, and holds no secret. */
export class SluiceError extends Error {
  readonly code: ErrorCode;
  /** Whether repeating the step may succeed. */
  readonly transient: boolean;

  constructor(code: ErrorCode, message: string, options: { transient?: boolean; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.code = code;
    this.transient = options.transient ?? false;
    // Step Functions picks a retry rule by the error's name.
    this.name = this.transient ? 'SluiceTransientError' : 'SluiceError';
  }
}

/** An error as JSON, for stored results and for crossing threads. */
export interface Failure {
  code: ErrorCode;
  message: string;
  transient: boolean;
  /** For an abort: whoever started the run takes it for failed, even if it turns out to have committed. */
  unattended?: true;
}

export function toFailure(error: unknown): Failure {
  if (error instanceof SluiceError)
    return { code: error.code, message: error.message, transient: error.transient };
  return { code: 'INTERNAL', message: messageOf(error), transient: false };
}

export function fromFailure(failure: Failure): SluiceError {
  return new SluiceError(failure.code, failure.message, { transient: failure.transient });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is SluiceError {
  return error instanceof SluiceError && codes.includes(error.code);
}

export function unlessDenied(error: unknown): undefined {
  if (hasCode(error, 'DENIED')) return undefined;
  throw error;
}

/** Users' text in a message: quoted, cut short, and unable to forge a log line. */
export function shown(text: string, limit = 120): string {
  return JSON.stringify(text.length > limit ? `${text.slice(0, limit)}…` : text);
}
