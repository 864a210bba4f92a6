import { createHash } from 'node:crypto';
import { HeadBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { sharedClient, getHttpStatus } from '../../support/aws.ts';
import { getMessage } from '../../support/errors.ts';

/** What S3 tells of a bucket only by refusing a request. */
interface BucketFacts {
  region?: string;
  /** As under Object Lock. Hashing every part would be most of the cost of sending it, so no other bucket gets this. */
  wantsMd5?: boolean;
}

interface HttpRequest {
  protocol: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

/** One for each fact. */
const MAX_RETRIES = 2;
const UPLOADS = ['PutObjectCommand', 'UploadPartCommand'];

const buckets = new Map<string | undefined, BucketFacts>();

const s3 = sharedClient((settings) => {
  const client = new S3Client({
    ...settings,
    forcePathStyle: Boolean(process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL),
    // Some S3-compatible stores reject the SDK's default checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    // With this header the SDK opens a new connection, and waits one more round trip, for every part.
    expectContinueHeader: false,
  });
  client.middlewareStack.add(
    (next, { commandName = '' }) =>
      (call) => {
        const request = call.request as HttpRequest;
        // TLS guards a part's bytes already, and hashing them to sign them would be most of the cost of sending them.
        if (commandName === 'UploadPartCommand' && request.protocol === 'https:')
          request.headers['x-amz-content-sha256'] = 'UNSIGNED-PAYLOAD';
        const { wantsMd5 } = buckets.get((call.input as { Bucket?: string }).Bucket) ?? {};
        if (commandName === 'DeleteObjectsCommand' || (wantsMd5 && UPLOADS.includes(commandName)))
          useMd5(request);
        return next(call);
      },
    { step: 'build', priority: 'low' },
  );
  return client;
});

/** In place of the SDK's CRC, because MD5 is the one checksum that every store knows. */
function useMd5({ headers, body = '' }: HttpRequest): void {
  for (const name of Object.keys(headers)) if (/^x-amz-(sdk-)?checksum-/.test(name)) delete headers[name];
  headers['content-md5'] = createHash('md5').update(body).digest('base64');
}

/**
 * Runs `action` with the bucket's client, and again if a refusal shows how the bucket wants to be called. The SDK can
 * follow a redirect too, but it does so anew for each request, by changing the Region of a client that others are using.
 */
export async function withBucket<T>(bucket: string, action: (client: S3Client) => Promise<T>): Promise<T> {
  for (let retries = 0; ; retries++) {
    const known = buckets.get(bucket) ?? {};
    try {
      return await action(await s3({ region: known.region }));
    } catch (error) {
      const learnt = retries < MAX_RETRIES && readRefusal(error, known);
      if (!learnt) throw error;
      buckets.set(bucket, { ...buckets.get(bucket), ...learnt });
    }
  }
}

function readRefusal(error: unknown, known: BucketFacts): BucketFacts | undefined {
  const status = getHttpStatus(error);
  if (status === 400 && !known.wantsMd5 && /Content-MD5/i.test(getMessage(error))) return { wantsMd5: true };
  const region = findRegion(error);
  return region && region !== known.region && [301, 307, 400].includes(status ?? 0) ? { region } : undefined;
}

function findRegion(error: unknown): string | undefined {
  const { $response, Region } = error as { $response?: Pick<HttpRequest, 'headers'>; Region?: string };
  const region = $response?.headers['x-amz-bucket-region'] ?? Region;
  return /^[a-z\d-]+$/.test(region ?? '') ? region : undefined;
}

/** The Region of a location's bucket, if S3 will say. */
export async function fetchRegion(location: string): Promise<string | undefined> {
  if (!location.startsWith('s3:')) return undefined;
  const [, , Bucket] = location.split('/');
  const region =
    buckets.get(Bucket)?.region ??
    // S3 names the Region even to a caller whom it refuses or redirects.
    (await (await s3()).send(new HeadBucketCommand({ Bucket })).then(
      ({ BucketRegion }) => BucketRegion,
      (error: unknown) => {
        if (findRegion(error) || [403, 404].includes(getHttpStatus(error) ?? 0)) return findRegion(error);
        throw error;
      },
    ));
  buckets.set(Bucket, { ...buckets.get(Bucket), region });
  return region;
}

/** The host of a store that is not Amazon's, however the SDK has been pointed at it. */
export async function findOtherEndpoint(client: S3Client): Promise<string | undefined> {
  const endpoint = await client.config.serviceConfiguredEndpoint?.();
  const url = endpoint ? new URL(endpoint) : undefined;
  return /\.(amazonaws\.com(\.cn)?|api\.aws)$/.test(url?.hostname ?? '') ? undefined : url?.host;
}
