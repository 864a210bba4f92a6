import pRetry from 'p-retry';
import { getHttpStatus } from '../../support/aws.ts';

/** For the failures that the SDK does not retry itself. */
export const RETRIES = { retries: 6, minTimeout: 25, randomize: true };

/** S3 answers 409 to one of two writes that meet on a key. */
export function retryingRaces<T>(call: () => Promise<T>): Promise<T> {
  return pRetry(call, { ...RETRIES, shouldRetry: ({ error }) => getHttpStatus(error) === 409 });
}
