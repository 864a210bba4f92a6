import type { S3Client } from '@aws-sdk/client-s3';
import { explainAwsError } from '../../support/aws.ts';
import { checkKey } from '../keys.ts';
import { withBucket } from './bucket.ts';

/** The metadata by which a writer knows its own object after a lost reply. ETags cannot tell: equal bytes share one. */
export const WRITE_ID = 'sluice-write';

const NEEDS = {
  read: 's3:GetObject and s3:ListBucket',
  list: 's3:ListBucket',
  write: 's3:PutObject',
  delete: 's3:DeleteObject',
  'discard the upload of': 's3:AbortMultipartUpload',
};

/** A place in a bucket, and the way to call S3 about its keys. */
export class Prefix {
  readonly bucket: string;
  /** Empty, or ending in `/`. */
  readonly path: string;

  constructor(readonly location: string) {
    const [bucket, ...names] = location.slice('s3://'.length).split('/');
    this.bucket = bucket;
    this.path = names.map((name) => `${name}/`).join('');
  }

  object(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.path + checkKey(key) };
  }

  async call<T>(verb: keyof typeof NEEDS, key: string, action: (client: S3Client) => Promise<T>): Promise<T> {
    try {
      return await withBucket(this.bucket, action);
    } catch (cause) {
      // Our own keys mean nothing to a user.
      const place = key === '' || key.startsWith('_') ? this.location : `${this.location}/${key}`;
      throw explainAwsError(cause, { doing: `${verb} ${place}`, needs: NEEDS[verb], code: 'STORE' });
    }
  }
}
