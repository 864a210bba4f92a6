import type { Failure } from './errors.ts';

/** The failure with one more sentence between its cause and its way out. */
export function withNote(failure: Failure, note: string | undefined): Failure {
  const { message, wayOut } = failure;
  if (!note || message.includes(note)) return failure;
  const cause = wayOut ? message.slice(0, -wayOut.length - 1) : message;
  return { ...failure, message: [cause, note, wayOut].filter(Boolean).join(' ') };
}
