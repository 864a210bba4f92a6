import { S3Client } from '@aws-sdk/client-s3';
import { afterEach, expect, test, vi } from 'vitest';
import { openStore } from '../../../core/store/registry.ts';
import { useAws } from '../../support/aws/index.ts';

// Everywhere else the double is a custom endpoint. Here it passes for Amazon S3.
vi.mock('../../../core/store/s3/bucket.ts', async (actual) => ({
  ...(await actual()),
  findOtherEndpoint: async () => undefined,
}));

const aws = useAws();
afterEach(() => vi.unstubAllEnvs());

test('Amazon S3 is neither probed nor asked twice', async () => {
  const store = await openStore(aws.s3.createBucket());
  await store.put('key', Buffer.from(''), { ifAbsent: true });
  const entry = await store.complete(await (await store.stage('part', 'run')).finish());
  expect(aws.calls.map(({ operation }) => operation).sort()).toEqual([
    'CompleteMultipartUpload',
    'CreateMultipartUpload',
    'PutObject',
    'PutObject',
    'UploadPart',
  ]);
  expect(entry.etag).toBe((await store.head('part')).etag);
});

test.each([
  [undefined, undefined],
  ['https://bucket.vpce-1.s3.eu-west-1.vpce.amazonaws.com', undefined],
  ['https://s3.cn-north-1.amazonaws.com.cn', undefined],
  ['http://store.example:9000', 'store.example:9000'],
])('the endpoint %s is that of the other store %s', async (endpoint, host) => {
  const { findOtherEndpoint } = await vi.importActual('../../../core/store/s3/bucket.ts');
  vi.stubEnv('AWS_ENDPOINT_URL', endpoint);
  // The client is only asked for its settings, and sends nothing.
  expect(await findOtherEndpoint(new S3Client())).toBe(host);
});
