import { randomUUID } from 'node:crypto';
import { DeleteObjectCommand, PutObjectCommand, type S3Client } from '@aws-sdk/client-s3';
import { isAwsError, getHttpStatus } from '../../support/aws.ts';
import { SluiceError } from '../../support/errors.ts';
import { findOtherEndpoint } from './bucket.ts';
import type { Prefix } from './prefix.ts';
import { retryingRaces } from './retries.ts';
import { TICKETS } from './upload.ts';

/** Among the tickets, as one that names no upload, so that a later run removes what a killed probe leaves. */
export const PROBES = `${TICKETS}probe/`;
const NO_UPLOAD = Buffer.from('null');
const WRONG_ETAG = `"${'0'.repeat(32)}"`;

/** For each endpoint that has been probed, the conditions that it does not honour. */
const answers = new Map<string, string[]>();

/** Refuses a store on which two racing runs would both win. Amazon S3 itself is never probed. */
export function requireConditionalWrites(prefix: Prefix): Promise<void> {
  return prefix.call('write', '', async (s3) => {
    const endpoint = await findOtherEndpoint(s3);
    if (!endpoint) return;
    const broken = answers.get(endpoint) ?? (await probe(s3, prefix.object(PROBES + randomUUID())));
    answers.set(endpoint, broken);
    if (broken.length === 0) return;
    throw new SluiceError(
      'UNSUPPORTED',
      `Cannot write ${prefix.location}: the store at ${endpoint} does not honour ${broken.join(' or ')} on writes, so runs that overlap would lose rows.`,
      'Use a version of the store that has conditional writes, or write to a directory and copy it there.',
    );
  });
}

async function probe(s3: S3Client, object: { Bucket: string; Key: string }): Promise<string[]> {
  const put = (condition: { IfMatch?: string; IfNoneMatch?: '*' }) =>
    retryingRaces(() => s3.send(new PutObjectCommand({ ...object, ...condition, Body: NO_UPLOAD })));
  const outcome = (call: Promise<unknown>): Promise<'written' | 'refused' | 'unknown'> =>
    call.then(
      () => 'written',
      (error: unknown) => {
        if (getHttpStatus(error) === 412) return 'refused';
        if (getHttpStatus(error) === 501 || isAwsError(error, 'NotImplemented')) return 'unknown';
        throw error;
      },
    );
  const { ETag } = await put({});
  try {
    const tries = [put({ IfNoneMatch: '*' }), put({ IfMatch: WRONG_ETAG })].map(outcome);
    // Both must have ended before the delete, even if one fails.
    await Promise.allSettled(tries);
    const [again, wrong] = await Promise.all(tries);
    const matches = wrong === 'refused' && (await outcome(put({ IfMatch: ETag }))) === 'written';
    return [...(again === 'refused' ? [] : ['If-None-Match']), ...(matches ? [] : ['If-Match'])];
  } finally {
    // The answer stands, and a later run removes what is left.
    await s3.send(new DeleteObjectCommand(object)).catch(() => {});
  }
}
