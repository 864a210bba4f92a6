import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { S3 } from '@aws-sdk/client-s3';
import pRetry from 'p-retry';
import { afterAll, beforeAll } from 'vitest';
import { freePort } from '../../scripts/servers.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { gatewayProgram } from './install.ts';

/** Runs an S3 server that checks signatures, and points this process and its children at it. */
export function useGateway() {
  const root = scratchDirectory();
  let child, s3;
  beforeAll(async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY } = process.env;
    const general = [
      '--quiet',
      '--keep-alive',
      '--port',
      address,
      '--access',
      AWS_ACCESS_KEY_ID,
      '--secret',
      AWS_SECRET_ACCESS_KEY,
    ];
    const storage = ['posix', '--versioning-dir', scratchDirectory(), root];
    child = spawn(gatewayProgram(), [...general, ...storage], {
      stdio: ['ignore', 'ignore', 'inherit'],
      env: {},
    });
    process.env.AWS_ENDPOINT_URL = `http://${address}`;
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    s3 = new S3({ forcePathStyle: true });
    await pRetry(() => s3.listBuckets(), { retries: 300, factor: 1, minTimeout: 100 });
  });
  afterAll(async () => {
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  });
  return {
    async newLocation({ objectLock = false } = {}) {
      const Bucket = `bucket-${randomUUID()}`;
      await s3.createBucket({ Bucket, ObjectLockEnabledForBucket: objectLock || undefined });
      if (objectLock) {
        const Rule = { DefaultRetention: { Mode: 'COMPLIANCE', Days: 1 } };
        await s3.putObjectLockConfiguration({
          Bucket,
          ObjectLockConfiguration: { ObjectLockEnabled: 'Enabled', Rule },
        });
      }
      return `s3://${Bucket}/lake/data`;
    },
    async openUploads(location) {
      const { Uploads = [] } = await s3.listMultipartUploads({ Bucket: location.split('/')[2] });
      return Uploads.map(({ Key }) => Key);
    },
    /** Copies what a location lists into a directory, with a plain client. */
    async download(location) {
      const [, , Bucket, ...names] = location.split('/');
      const [Prefix, directory] = [`${names.join('/')}/`, scratchDirectory()];
      for (const { Key } of (await s3.listObjectsV2({ Bucket, Prefix })).Contents) {
        const path = join(directory, Key.slice(Prefix.length));
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, await (await s3.getObject({ Bucket, Key })).Body.transformToByteArray());
      }
      return directory;
    },
  };
}
