import { type Failure, fromFailure } from '../core/support/errors.ts';
import { namesSetting, spellSettings } from '../core/support/settings.ts';

/** What a Catch hands on. For a Lambda, `Cause` is JSON that holds the thrown error's message. */
export interface Caught {
  Error: string;
  Cause?: string;
}

/**
 * Only an error's name and message cross Step Functions, so the message is the failure as JSON. People read it in the
 * history and the log, so its settings are spelled. The aborter stores the `encoded` one, which any caller can spell.
 */
export function toStepError(failure: Failure): Error {
  const json = JSON.stringify(failure);
  const encoded = namesSetting(failure.message) ? Buffer.from(json).toString('base64') : undefined;
  const message = JSON.stringify({ ...spellSettings(failure), encoded });
  return Object.assign(new Error(message), { name: fromFailure(failure).name });
}

export function caughtFailure(caught: Caught): Failure {
  const text = readErrorMessage(caught.Cause ?? '');
  if (caught.Error.startsWith('Sluice')) {
    const { encoded, ...spelled } = JSON.parse(text) as Failure & { encoded?: string };
    return encoded ? (JSON.parse(Buffer.from(encoded, 'base64').toString()) as Failure) : spelled;
  }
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

function readErrorMessage(cause: string): string {
  try {
    return (JSON.parse(cause) as { errorMessage?: string }).errorMessage ?? cause;
  } catch {
    return cause;
  }
}
