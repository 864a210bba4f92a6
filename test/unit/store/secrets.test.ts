import { expect, test } from 'vitest';
import { openCatalog } from '../../../core/catalog/registry.ts';
import { parseDatabaseSecret, readSecret } from '../../../core/support/secrets.ts';
import { ServiceError, useAws } from '../../support/aws/index.ts';

const aws = useAws();

test('reads a secret by name or ARN, and explains a missing or denied one', async () => {
  const arn = aws.secrets.set('db/shop', 'value');
  expect([await readSecret('db/shop'), await readSecret(arn)]).toEqual(['value', 'value']);
  await expect(readSecret('other')).rejects.toMatchObject({ code: 'NOT_FOUND' });
  aws.intercept(() => 403);
  await expect(readSecret(arn)).rejects.toThrow(/Allow secretsmanager:GetSecretValue/);
});

test.each([
  ['Access to KMS is not allowed', () => readSecret('db/shop'), 'secretKeys'],
  [
    'Insufficient Lake Formation permission(s): Required Describe on t',
    async () => (await openCatalog(aws.s3.createBucket())).getTable({ database: 'd', name: 't' }),
    'lakeFormation',
  ],
])('the denial "%s" is kept, with no advice to grant what is granted', async (reason, call, way) => {
  aws.intercept(() => new ServiceError(400, 'AccessDeniedException', reason));
  const { code, message } = await call().catch((error) => error);
  expect([code, message.includes(reason), message.includes(way), message.includes('Allow')]).toEqual([
    'DENIED',
    true,
    true,
    false,
  ]);
});

test.each([
  ['{"username":"u","password":"p","host":"h","port":"5432","dbname":"d"}', { username: 'u', password: 'p' }],
  ['\uFEFF{\r\n "Password": 1234, "port": 3306, "host": null }\r\n', { password: '1234' }],
  ['{plain} text \r\n', { password: '{plain} text ' }],
])('parses the secret %j', (text, expected) => {
  expect(parseDatabaseSecret(text)).toEqual(expected);
});

test.each([
  '{"password":"hunter2",}',
  '{"pass":"hunter2"}',
  '// note\n{"password":"hunter2"}',
  '{"password":["hunter2"]}',
])('refuses %s without quoting it', (text) =>
  expect(() => parseDatabaseSecret(text)).toThrow(/^Cannot use the database secret(?!.*hunter2)/),
);
