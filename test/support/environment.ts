import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

for (const name of Object.keys(process.env)) {
  if (/^(AWS_|PG|MYSQL_|SLUICE_FS|SLUICE_INPUT_|SLUICE_WEBHDFS|HADOOP_|HIVE_)/.test(name))
    delete process.env[name];
}

const scratch = mkdtempSync(join(tmpdir(), 'sluice-test-'));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

// No test can reach AWS or a user's own settings: until a double is started, the endpoint is a closed loopback port.
Object.assign(process.env, {
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  AWS_REGION: 'us-east-1',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
  AWS_CONFIG_FILE: join(scratch, 'no-aws-config'),
  AWS_SHARED_CREDENTIALS_FILE: join(scratch, 'no-aws-credentials'),
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  SLUICE_HOME: join(scratch, 'home'),
  SLUICE_TEST_SCRATCH: scratch,
  TZ: 'Pacific/Chatham',
});
