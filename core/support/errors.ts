import { spellSettings } from './settings.ts';

export { setting } from './settings.ts';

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

/** What a failure is about, for programs that act on it. */
export interface Subject {
  table?: string;
  /** Set wherever the cause may show one of its values, since a converter may hide those: `*` if it may be any. The way out shows none. */
  column?: string;
  file?: string;
}

/** An error as JSON, for stored results and for crossing threads. It holds no secret. */
export interface Failure {
  code: ErrorCode;
  /** The cause, and then the way out. */
  message: string;
  /** Whether repeating the step may succeed. */
  transient: boolean;
  wayOut?: string;
  subject?: Subject;
  /** For an abort: whoever started the run takes it for failed, even if it turns out to have committed. */
  unattended?: true;
}

export type ErrorDetails = Partial<Pick<Failure, 'transient' | 'wayOut' | 'subject'>> & { cause?: unknown };

/** A failure to show to a user. Its message spells settings as the keys of a job. */
export class SluiceError extends Error {
  readonly code: ErrorCode;
  readonly transient: boolean;
  readonly wayOut?: string;
  readonly subject?: Subject;
  readonly #failure: Failure;

  /** A plain text in place of `details` is the way out. */
  constructor(code: ErrorCode, problem: string, details: string | ErrorDetails = {}) {
    const given: ErrorDetails = typeof details === 'string' ? { wayOut: details } : details;
    const { cause, wayOut, subject, transient = false } = given;
    const message = wayOut ? `${problem} ${wayOut}` : problem;
    super(spellSettings(message), { cause });
    this.code = code;
    this.transient = transient;
    this.wayOut = wayOut && spellSettings(wayOut);
    this.subject = subject;
    this.#failure = { code, message, transient, wayOut, subject };
    // Step Functions picks a retry rule by the error's name.
    this.name = transient ? 'SluiceTransientError' : 'SluiceError';
  }

  /** With its settings not yet spelled. A getter, so that a printed error shows no marker. */
  get failure(): Failure {
    return this.#failure;
  }

  /** A user's module is bundled with a copy of this class. */
  static override [Symbol.hasInstance](error: unknown): boolean {
    if (this !== SluiceError) return super[Symbol.hasInstance](error);
    return error instanceof Error && /^Sluice(Transient)?Error$/.test(error.name) && 'failure' in error;
  }
}

export function toFailure(error: unknown): Failure {
  if (error instanceof SluiceError) return error.failure;
  const message = error instanceof Error ? error.message : String(error);
  return { code: 'INTERNAL', message, transient: false };
}

export function fromFailure({ code, message, ...details }: Failure): SluiceError {
  const problem = details.wayOut ? message.slice(0, -details.wayOut.length - 1) : message;
  return new SluiceError(code, problem, details);
}

/** For use in another message, or by a caller that spells its settings. */
export function getMessage(error: unknown): string {
  return toFailure(error).message;
}

export function isTransient(error: unknown): error is SluiceError {
  return error instanceof SluiceError && error.transient;
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is SluiceError {
  return error instanceof SluiceError && codes.includes(error.code);
}

export function unlessDenied(error: unknown): undefined {
  if (hasCode(error, 'DENIED')) return undefined;
  throw error;
}

/** Users' text in a message: quoted, cut short, and unable to forge a log line or a setting's marker. */
export function quoted(text: string, limit = 120): string {
  return JSON.stringify(text.length > limit ? `${text.slice(0, limit)}…` : text).replaceAll('⟦', '\\u27e6');
}
