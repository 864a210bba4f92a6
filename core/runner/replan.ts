import { type Failure, hasCode, SluiceError } from '../support/errors.ts';

/** Hints for planning again after a restart, as JSON. Where several tasks give a list, the lists are joined. */
export type Hints = Record<string, unknown>;

/** Trying the step again would not help. What the table has staged is discarded, and it is planned anew. */
export class Replan extends SluiceError {
  readonly hints: Hints;

  constructor({ code, message }: Pick<Failure, 'code' | 'message'>, hints: Hints = {}) {
    super(code, message);
    this.hints = hints;
  }
}

/** Undefined unless the error asks for a new plan, as a lost race does too. */
export function getReplanHints(error: unknown): Hints | undefined {
  if (error instanceof SluiceError && 'hints' in error) return error.hints as Hints;
  return hasCode(error, 'CONFLICT') ? {} : undefined;
}
