import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { scratchDirectory } from '../scratch.ts';

export const keyArn = (name) => `arn:aws:kms:us-east-1:123456789012:key/${name}`;

/** Writes a config file that has every key, and gives its path. */
export function configWithEveryOption(overrides = {}) {
  const directory = scratchDirectory();
  writeFileSync(join(directory, 'ca.pem'), rootCertificates[0]);
  writeFileSync(join(directory, 'mask.ts'), 'export default (row: object) => row;');
  const importOf = (table) => [
    'import',
    '--link',
    'shop',
    '--table',
    table,
    '--hive-import',
    '--hive-database',
    'sales',
  ];
  const config = {
    name: 'lake',
    bucket: 'company-lake',
    prefix: 'raw',
    encryptionKeyArn: keyArn('lake'),
    catalogDatabases: ['staging'],
    catalogs: [
      { address: 'https://catalog.example.com:8181/api', warehouse: 'main', secret: 'lake/catalog' },
      { address: 'arn:aws:s3tables:us-east-1:123456789012:bucket/tables' },
    ],
    catalogKeyArn: keyArn('catalog'),
    lakeFormation: { databases: ['Sales'], locations: ['s3://company-lake/raw/'] },
    secretKeyArns: [keyArn('secrets')],
    vpc: {
      id: 'vpc-0123456789abcdef0',
      subnetIds: ['subnet-0123456789abcdef0', 'subnet-0123456789abcdef1'],
      routeTableIds: ['rtb-0123456789abcdef0', 'rtb-0123456789abcdef0'],
      endpoints: ['s3', 'secretsmanager', 'glue', 'events'],
    },
    caFile: 'ca.pem',
    modules: { mask: 'mask.ts' },
    secrets: { pepper: 'arn:aws:secretsmanager:us-east-1:123456789012:secret:pepper-AbCdEf' },
    workerMemoryMb: 3008,
    alarmTopicArn: 'arn:aws:sns:us-east-1:123456789012:alarms',
    eventBusArn: 'arn:aws:events:us-east-1:123456789012:event-bus/lake',
    links: {
      shop: {
        engine: 'postgresql',
        host: 'shop.example.com',
        port: 5433,
        database: 'shop',
        secret: 'shop/reader',
        parameters: { currentSchema: 'sales' },
        maxConnections: 12,
        securityGroupId: 'sg-0123456789abcdef0',
      },
      crm: {
        engine: 'mysql',
        host: 'crm.example.com',
        database: 'crm',
        username: 'reader',
        iamResourceId: 'db-ABC123',
      },
    },
    kafka: {
      events: { brokers: 'b1.example.com:9096,b2.example.com:9096', secret: 'events/login', username: 'etl' },
      msk: {
        brokers: 'b-1.example.com:9098',
        port: 9098,
        iam: {
          clusterArn: 'arn:aws:kafka:us-east-1:123456789012:cluster/events/0a1b-2',
          readTopics: ['clicks-*'],
          writeTopics: ['orders'],
          consumerGroups: ['lake'],
        },
        parameters: { 'client.id': 'lake' },
      },
    },
    schemaRegistries: {
      schemas: { schemaRegistry: 'https://schemas.example.com:8081', secret: 'schemas/login' },
    },
    buckets: {
      inbox: { bucket: 'partner', prefix: 'in', readOnly: true, encryptionKeyArn: keyArn('inbox') },
      outbox: { bucket: 'partner', prefix: 'out', encryptionKeyArn: keyArn('outbox') },
    },
    jobs: {
      nightly: {
        job: [...importOf('orders'), '--where', "day = '${date}'"],
        schedule: 'cron(0 2 * * ? *)',
        timeZone: 'Europe/Berlin',
      },
      often: { job: importOf('carts'), schedule: 'rate(15 minutes)', staleAfterMinutes: 120 },
      odd: { job: importOf('items'), schedule: 'rate(5 hours)', staleAfterMinutes: false },
      once: {
        job: ['export', '--link', 'crm', '--table', 'leads', '--export-dir', 'leads'],
        schedule: 'at(2099-01-31T02:00:00)',
        alarms: false,
      },
    },
    ...overrides,
  };
  const path = join(directory, 'sluice.json');
  writeFileSync(path, JSON.stringify(config));
  return path;
}
