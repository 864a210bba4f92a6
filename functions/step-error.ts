import { type Failure, fromFailure } from '../core/support/errors.ts';

/** What a Catch hands on. For a Lambda, `Cause` is JSON that holds the thrown error's message. */
export interface Caught {
  Error: string;
  Cause?: string;
}

/** Only an error's name and message cross Step Functions, so the message is the failure as JSON. Lambda logs the rest, so no cause is kept. */
export function toStepError(failure: Failure): Error {
  return Object.assign(new Error(JSON.stringify(failure)), { name: fromFailure(failure).name });
}

export function caughtFailure(caught: Caught): Failure {
  const text = errorMessageIn(caught.Cause ?? '');
  if (caught.Error.startsWith('Sluice')) return JSON.parse(text) as Failure;
  const reported = `${caught.Error}: ${text}`;
  if (caught.Error === 'Lambda.TooManyRequestsException') {
    const message = `Lambda kept throttling the run. Use fewer mappers, or raise the account's concurrency quota. (${reported})`;
    return { code: 'LIMIT', message, transient: true };
  }
  if (/Timed?out|OutOfMemory|ExitError|Lambda\.Unknown/.test(caught.Error)) {
    const message = `A step ran out of time or memory. Raise the construct's timeLimit or workerMemory, or move less in one run. (${reported})`;
    return { code: 'LIMIT', message, transient: true };
  }
  return { code: 'INTERNAL', message: reported, transient: false };
}

function errorMessageIn(cause: string): string {
  try {
    return (JSON.parse(cause) as { errorMessage?: string }).errorMessage ?? cause;
  } catch {
    return cause;
  }
}
