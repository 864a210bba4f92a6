import { type ErrorCode, quoted, SluiceError } from '../support/errors.ts';
import type { Description } from './database.ts';

/** What those of a server's error numbers mean that fit the pattern. */
export type ErrorClass = [numbers: RegExp, code: ErrorCode, transient: boolean, wayOut?: string];

/** The first class that fits decides. */
export function classifyError(classes: ErrorClass[], number: string, problem: string, cause: unknown) {
  const [, code = 'DATABASE', transient, wayOut] = classes.find(([numbers]) => numbers.test(number)) ?? [];
  return new SluiceError(code, problem, { transient, wayOut, cause });
}

/** A server's words for use in a message: cut short, and unable to forge a log line. */
export function serverText(text: string): string {
  return quoted(text, 400).slice(1, -1).replaceAll('\\"', '"');
}

export function schemaChanged({ label, source }: Description, how: string, cause?: unknown): SluiceError {
  const problem = `The definition of ${label} changed during the run. ${how}`;
  const wayOut = 'Run it again.';
  return new SluiceError('SCHEMA_CHANGED', problem, { wayOut, subject: { table: source.table }, cause });
}

export function blockedByAlter(code: ErrorCode, { label, source }: Description, cause: unknown): SluiceError {
  const problem = `Another session is waiting to alter ${label}, and the splits cannot read past it.`;
  const wayOut = 'Run the import again once that change is through.';
  return new SluiceError(code, problem, { wayOut, subject: { table: source.table }, cause });
}

/** `duty` is what the snapshot holder did, such as `held the shared snapshot`. */
export function holderEnded(duty: string, cause?: unknown): SluiceError {
  const problem = `The session that ${duty} has ended, or this connection reached another server.`;
  const wayOut = 'If the host name stands for several replicas, name one.';
  return new SluiceError('SNAPSHOT_LOST', problem, { wayOut, cause });
}
