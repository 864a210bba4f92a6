import { Annotations, Duration, RemovalPolicy } from 'aws-cdk-lib';
import { BlockPublicAccess, Bucket, BucketEncryption, type IBucket } from 'aws-cdk-lib/aws-s3';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';
import { quoted, SluiceError } from '../core/support/errors.ts';
import { acknowledge } from './acknowledge.ts';

// After a run's own time, a commit that a crash left unfinished has this long for the next run to finish it.
const DAYS_TO_FINISH_A_COMMIT = 7;

/** A part of a bucket. */
export class Area {
  /** Empty, or ending in `/`. */
  readonly prefix: string;

  constructor(
    readonly bucket: IBucket,
    prefix = '',
    readonly key = bucket.encryptionKey,
  ) {
    const parts = prefix.split('/').filter((part) => part !== '');
    // IAM would read the first three as patterns.
    if (/[*?]|\$\{(?!Token)|:\/\//.test(prefix) || parts.some((part) => part === '.' || part === '..')) {
      const wayOut = 'Give a plain path, such as "lake/raw".';
      throw new SluiceError('USAGE', `${quoted(prefix)} cannot be a prefix.`, wayOut);
    }
    this.prefix = parts.map((part) => `${part}/`).join('');
  }

  get location(): string {
    return `s3://${this.bucket.bucketName}/${this.prefix}`.slice(0, -1);
  }

  get objectsArn(): string {
    return this.bucket.arnForObjects(`${this.prefix}*`);
  }

  under(path: string): Area {
    return new Area(this.bucket, this.prefix + path, this.key);
  }
}

export function createBucket(scope: Construct, encryptionKey: IKey | undefined): Bucket {
  const bucket = new Bucket(scope, 'Bucket', {
    encryption: encryptionKey ? BucketEncryption.KMS : BucketEncryption.S3_MANAGED,
    encryptionKey,
    bucketKeyEnabled: encryptionKey !== undefined,
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
  });
  acknowledge(bucket, {
    S1: 'Access logs need a second bucket and a policy for it. Pass a bucket that has them.',
  });
  return bucket;
}

/** Uploads that a killed run leaves open are invisible, and billed until they are aborted. */
export function expireAbandonedUploads(scope: Construct, area: Area, runTimeout: Duration): void {
  const { bucket, prefix } = area;
  const days = Math.ceil(runTimeout.toDays({ integral: false })) + DAYS_TO_FINISH_A_COMMIT;
  if (bucket instanceof Bucket) {
    bucket.addLifecycleRule({
      prefix: prefix || undefined,
      abortIncompleteMultipartUploadAfter: Duration.days(days),
    });
  } else {
    Annotations.of(scope).addWarningV2(
      'sluice:abandonedUploads',
      `${bucket.node.path} is not managed by this app. Give it a lifecycle rule that aborts incomplete multipart uploads after ${days} days or more.`,
    );
  }
}
