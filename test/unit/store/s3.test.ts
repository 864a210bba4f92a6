import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { openStore } from '../../../core/store/registry.ts';
import { fetchRegion } from '../../../core/store/s3/bucket.ts';
import { PROBES } from '../../../core/store/s3/conditions.ts';
import { MAX_PARTS, partBytes } from '../../../core/store/s3/parts.ts';
import { ServiceError, startAws, useAws } from '../../support/aws/index.ts';

const aws = useAws();
afterEach(() => vi.unstubAllEnvs());

const newStore = (quirks?) => openStore(aws.s3.createBucket(undefined, quirks));
const bytes = (text) => Buffer.from(text);
const is = (operation) => (call) => call.operation === operation;
const writeFile = async (store) => {
  const upload = await store.stage('part', 'run');
  await upload.write(Buffer.alloc(6 << 20));
  return store.complete(await upload.finish());
};

// So that the faults below meet the calls that they are meant for, not the probe's.
beforeAll(async () => void (await (await newStore()).put('key', bytes(''), { ifAbsent: true })));

test.each([409, 500, 503, 'lost-reply', 'dropped'])(
  'a conditional put outlasts a fault of %s',
  async (fault) => {
    const store = await newStore();
    aws.atCall(1, fault);
    expect(await store.put('key', bytes('one'), { ifAbsent: true })).toBe(true);
    aws.atCall(1, fault);
    expect(await store.put('key', bytes('one'), { ifAbsent: true })).toBe(false);
    const { etag } = await store.head('key');
    aws.atCall(1, fault);
    expect(await store.put('key', bytes('two'), { ifMatch: etag })).toBe(true);
  },
);

test.each([
  ['UploadPart', 500],
  ['UploadPart', 'lost-reply'],
  ['CompleteMultipartUpload', 409],
  ['CompleteMultipartUpload', 'lost-reply'],
  ['GetObject', 'cut-reply'],
])('a file outlasts %s meeting %s', async (operation, fault) => {
  const store = await newStore();
  aws.atCall(1, fault, is(operation));
  const upload = await store.stage('part', 'run');
  await upload.write(bytes('content'));
  const entry = await store.complete(await upload.finish());
  expect(String(await store.open(entry).read(0, 7))).toBe('content');
});

test('parts go up behind the writer, which waits once they fill their memory', async () => {
  const store = await newStore();
  let [release, held, written] = [undefined, 0, 0];
  const released = new Promise((resolve) => (release = resolve));
  aws.intercept((call) => (is('UploadPart')(call) ? (held++, released) : undefined));
  const upload = await store.stage('part', 'run');
  const writing = (async () => {
    for (; written < 60; written++) await upload.write(Buffer.alloc(1 << 20, written));
  })();
  while (held < 6) await sleep(5);
  expect([held, written]).toEqual([6, 34]);
  release();
  await writing;
  await store.complete(await upload.finish());
  const expected = Buffer.concat(Array.from({ length: 60 }, (_, index) => Buffer.alloc(1 << 20, index)));
  expect(aws.s3.objects(store.location).get('part').equals(expected)).toBe(true);
});

test('parts grow so that 10,000 of them hold terabytes, each within its limit', () => {
  const sizes = Array.from({ length: MAX_PARTS }, (_, index) => partBytes(index + 1));
  expect([sizes[0], sizes.at(-1)]).toEqual([5 * 2 ** 20, 2.5 * 2 ** 30]);
  expect(sizes.reduce((sum, size) => sum + size)).toBeGreaterThan(4.8 * 2 ** 40);
});

test('lists and deletes past one page, retrying or reporting single keys', async () => {
  const store = await newStore();
  await store.put('folder/', bytes(''));
  const objects = aws.s3.buckets.get(store.location.slice(5));
  for (let index = 0; index < 2100; index++) objects.set(`key${index}`, objects.get('folder/'));
  const keys = (await store.list('')).map(({ key }) => key);
  expect(keys).toHaveLength(2100);
  aws.s3.failDelete = (key) => (key === 'key7' ? 'AccessDenied' : undefined);
  await expect(store.delete(['key7'])).rejects.toMatchObject({ code: 'DENIED' });
  let failures = 2;
  aws.s3.failDelete = (key) => (key === 'key7' && failures-- > 0 ? 'InternalError' : undefined);
  await store.delete(keys);
  expect(await store.list('')).toEqual([]);
});

test('a denied upload fails its writer with the permission to grant', async () => {
  const upload = await (await newStore()).stage('part', 'run');
  aws.intercept(() => 403);
  await upload.write(bytes('content'));
  await expect(upload.finish()).rejects.toThrow(/^Cannot write s3:.*access denied. Allow s3:PutObject/);
  await upload.discard();
});

test('a missing bucket is named', async () => {
  await expect((await openStore('s3://missing/a')).get('key')).rejects.toThrow(
    /s3:\/\/missing.*bucket does not exist/,
  );
});

test('missing credentials say what to set', async () => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', undefined);
  await expect((await newStore()).list('')).rejects.toThrow(/no usable AWS credentials.*AWS_PROFILE/);
});

test('no region is needed', async () => {
  vi.stubEnv('AWS_REGION', undefined);
  expect(await (await newStore()).list('')).toEqual([]);
});

test.each([
  [500, 'STORE'],
  ['dropped', 'CONNECTION'],
])('a lasting fault of %s is transient', async (fault, code) => {
  vi.stubEnv('AWS_MAX_ATTEMPTS', '1');
  aws.intercept(() => fault);
  await expect((await newStore()).list('')).rejects.toMatchObject({ code, transient: true });
});

test.each([{ objectLock: true }, { md5OnDeletes: true }, { region: 'eu-west-1' }])(
  'a bucket with %j works, and refuses only the first calls',
  async (quirks) => {
    const store = await newStore(quirks);
    const files = await Promise.all([writeFile(store.at('a')), writeFile(store.at('b'))]);
    expect(files).toMatchObject([{ size: 6 << 20 }, { size: 6 << 20 }]);
    const before = aws.calls.length;
    await writeFile(store.at('c'));
    expect(await store.put('key', bytes('one'), { ifAbsent: true })).toBe(true);
    await store.delete((await store.list('')).map(({ key }) => key));
    expect(await store.list('')).toEqual([]);
    expect(aws.calls.slice(before).filter(({ status }) => status >= 300)).toEqual([]);
  },
);

test("a bucket's Region is asked for once, and a missing bucket has none", async () => {
  const far = aws.s3.createBucket(undefined, { region: 'eu-west-1' });
  const before = aws.calls.length;
  expect([await fetchRegion(`${far}/a/b`), await fetchRegion(far)]).toEqual(['eu-west-1', 'eu-west-1']);
  expect(aws.calls.length - before).toBe(1);
  expect([await fetchRegion(aws.s3.createBucket()), await fetchRegion('s3://missing')]).toEqual([
    'us-east-1',
    undefined,
  ]);
});

describe('a store at a new endpoint', () => {
  const storeWith = async (quirks) => {
    const other = await startAws();
    onTestFinished(() => other.stop());
    vi.stubEnv('AWS_ENDPOINT_URL', other.endpoint);
    return { other, store: await openStore(other.s3.createBucket(undefined, quirks)) };
  };

  test.each([
    [{ ignores: ['if-none-match'] }, 'If-None-Match'],
    [{ ignores: ['if-match'] }, 'If-Match'],
    [{ lacks: ['if-none-match', 'if-match'] }, 'If-None-Match or If-Match'],
  ])('is refused, and left empty, if it %j', async (quirks, named) => {
    const { other, store } = await storeWith(quirks);
    const refusal = { code: 'UNSUPPORTED', message: expect.stringContaining(`honour ${named} on`) };
    await expect(store.put('key', bytes(''), { ifAbsent: true })).rejects.toMatchObject(refusal);
    await expect(writeFile(store)).rejects.toMatchObject(refusal);
    expect([await store.list(''), other.s3.openUploads()]).toEqual([[], []]);
  });

  test('is swept of a probe that could not clear up, once that is old', async () => {
    const { other, store } = await storeWith({});
    other.atCall(1, 403, is('DeleteObject'));
    await store.put('key', bytes(''), { ifAbsent: true });
    await store.sweep('');
    expect(await store.list(PROBES)).toHaveLength(1);
    for (const object of other.s3.buckets.get(store.location.slice(5)).values()) object.modifiedMs = 0;
    await store.sweep('');
    expect(await store.list('')).toMatchObject([{ key: 'key' }]);
  });

  test('is probed once, not for reads, and again after a probe that failed', async () => {
    const { other, store } = await storeWith({});
    const probes = () =>
      new Set(other.calls.filter(({ key }) => key?.includes(PROBES)).map(({ key }) => key)).size;
    await store.list('');
    expect(probes()).toBe(0);
    other.atCall(1, 403);
    await expect(store.put('a', bytes(''), { ifAbsent: true })).rejects.toMatchObject({ code: 'DENIED' });
    await Promise.all(['a', 'b'].map((key) => store.put(key, bytes(''), { ifAbsent: true })));
    await writeFile(store.at('other'));
    expect(probes()).toBe(2);
  });
});

test.each([
  ['AccessDenied', 403, 'Access Denied', /access denied\. Allow s3:ListBucket/],
  [
    'AccessDenied',
    403,
    'User: arn:u is not authorized to perform: kms:Decrypt on arn:k',
    /\(User.*kms:Decrypt on arn:k\)\. Check that the KMS key/,
  ],
  [
    'AccessDenied',
    403,
    'User: arn:u is not authorized with an explicit deny in a VPC endpoint policy',
    /endpoint policy\)\.$/,
  ],
  ['AllAccessDisabled', 403, 'All access to this object has been disabled', /has been disabled\)\.$/],
  ['KMS.DisabledException', 400, 'arn:k is disabled.', /arn:k is disabled\. Check that the KMS key/],
  [
    'SignatureDoesNotMatch',
    403,
    'Signature expired.\nx-amz-security-token:hunter2',
    /Signature expired\)\. Check or renew them\.$/,
  ],
])("%s keeps AWS's reason: %i %j", async (code, status, message, expected) => {
  aws.intercept(() => new ServiceError(status, code, message));
  await expect((await newStore()).list('')).rejects.toThrow(expected);
});
