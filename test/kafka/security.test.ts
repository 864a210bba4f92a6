import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { sluice, sluiceReport } from '../support/command.ts';
import { uniqueName } from '../support/databases.ts';
import { filesUnder } from '../support/scratch.ts';
import { KAFKA_ACCOUNT } from './support/cluster.ts';
import { writeScratch } from './support/files.ts';
import { standInForMsk } from './support/front.ts';
import {
  connectKafka,
  createTopic,
  kafka,
  kafkaUrl,
  readTexts,
  readTopic,
  withAdmin,
} from './support/kafka.ts';
import { startSchemaRegistry } from './support/schema-registry.ts';

const TRUST = { 'ssl.truststore.location': kafka.certificate };
const { username, password } = KAFKA_ACCOUNT;
const ROW = '{"id":1}';

const tryConnection = async (...given) => {
  const cluster = await connectKafka(...given);
  return cluster
    .listTopics()
    .then(() => 'connected')
    .finally(cluster.close);
};

test.for([
  ['tls', TRUST],
  ['mutual', { ...TRUST, 'ssl.certificate.location': kafka.certificate, 'ssl.key.location': kafka.key }],
  [
    'mutual',
    { 'ssl.ca.location': kafka.certificate, 'ssl.keystore.location': `${kafka.directory}/server.pem` },
  ],
  ['sasl', { 'security.protocol': 'SASL_PLAINTEXT', 'sasl.mechanism': 'PLAIN' }],
  ['sasltls', { ...TRUST, 'sasl.mechanism': 'SCRAM-SHA-256' }],
  ['sasltls', { ...TRUST, 'security.protocol': 'sasl_ssl', 'sasl.mechanisms': 'SCRAM-SHA-512' }],
])('connects to the listener %s, case %#', async ([listener, parameters]) => {
  const account = listener.startsWith('sasl') ? KAFKA_ACCOUNT : {};
  expect(await tryConnection(kafkaUrl(listener, parameters), account)).toBe('connected');
});

const WRONG = { username, password: 'wrong-pa55word' };
test.for([
  [
    'a certificate that nobody vouches for',
    kafkaUrl('tls', { 'security.protocol': 'SSL' }),
    {},
    /TLS.*self-signed/,
  ],
  [
    "another host's certificate",
    kafkaUrl('tls', TRUST).replaceAll('localhost', '127.0.0.1'),
    {},
    /TLS.*does not match/,
  ],
  ['no client certificate', kafkaUrl('mutual', TRUST), {}, /TLS to|client certificate/],
  ['no TLS where it is needed', kafkaUrl('tls'), {}, /security.protocol/],
  ['TLS where there is none', kafkaUrl('plain', TRUST), {}, /security.protocol|TLS on/],
  ['no login where one is needed', kafkaUrl('sasltls', TRUST), {}, /security.protocol/],
  [
    'a login where none is taken',
    kafkaUrl('tls', { ...TRUST, 'sasl.mechanism': 'PLAIN' }),
    WRONG,
    /takes no login/,
  ],
  [
    'a wrong password',
    kafkaUrl('sasltls', { ...TRUST, 'sasl.mechanism': 'PLAIN' }),
    WRONG,
    /Cannot log in.*password/,
  ],
  [
    'a wrong SCRAM password',
    kafkaUrl('sasltls', { ...TRUST, 'sasl.mechanism': 'SCRAM-SHA-512' }),
    WRONG,
    /Cannot log in/,
  ],
  [
    'no password',
    kafkaUrl('sasltls', { ...TRUST, 'sasl.mechanism': 'PLAIN' }),
    { username },
    /has no password/,
  ],
  [
    'another mechanism',
    kafkaUrl('sasltls', { ...TRUST, 'sasl.mechanism': 'AWS_MSK_IAM' }),
    {},
    /takes only.*SCRAM/,
  ],
])('names the cause of %s, and shows no password', async ([, url, account, cause]) => {
  const error = await tryConnection(url, account).catch((failure) => failure);
  expect(error.message).toMatch(cause);
  expect(JSON.stringify([error.failure, error.stack, error.cause])).not.toContain('pa55word');
});

test("logs in to MSK with a token for the cluster's Region", async () => {
  const logins = await standInForMsk('eu-west-3');
  const url = (region) =>
    kafkaUrl('front', { ...TRUST, 'sasl.mechanism': 'AWS_MSK_IAM', 'aws.region': region });
  const topic = await createTopic({ partitions: 2 });
  await sluiceReport([
    'export',
    '--connect',
    url('eu-west-3'),
    '--topic',
    topic,
    '--export-dir',
    writeScratch(ROW),
  ]);
  expect([await readTexts(topic), new Set(logins)]).toEqual([[[null, ROW]], new Set(['test'])]);
  await expect(tryConnection(url('us-east-1'))).rejects.toMatchObject({
    code: 'AUTHENTICATION',
    message: expect.stringContaining('kafka-cluster:Connect'),
  });
});

test("links hold a cluster's and a registry's accounts, and no password is stored or reaches another host", async () => {
  const registryAccount = { username: 'schemas', password: 'registry-pa55word' };
  const [registry, other] = await Promise.all([startSchemaRegistry(registryAccount), startSchemaRegistry()]);
  onTestFinished(() => [registry, other].forEach((each) => each.close()));
  const [topic, cluster, schemas] = [await createTopic(), uniqueName('cluster'), uniqueName('schemas')];
  const url = kafkaUrl('sasltls', { ...TRUST, 'sasl.mechanism': 'SCRAM-SHA-512' });
  for (const [name, connect, account] of [
    [cluster, url, KAFKA_ACCOUNT],
    [schemas, registry.url, registryAccount],
  ]) {
    const login = ['--username', account.username, '--password-file', writeScratch(account.password)];
    expect(await sluice(['link', '--create', name, '--connect', connect, ...login])).toMatchObject({
      status: 0,
    });
  }
  const flags = ['--topic', topic, '--export-dir', writeScratch(ROW), '--value-format', 'avro', '--verbose'];
  const byLinks = await sluice(['export', '--link', cluster, '--schema-registry', schemas, ...flags]);
  const properties = `\uFEFF# As a Java client has it\r\nsecurity.protocol=SASL_SSL\r\nacks=all\r\nsasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\r\n  username="${username}" password='${password}';\r\n`;
  const byFile = await sluice([
    'export',
    '--connect',
    url,
    '--connection-param-file',
    writeScratch(properties),
    '--schema-registry',
    other.url,
    ...flags,
  ]);
  expect([byLinks, byFile]).toMatchObject([{ status: 0 }, { status: 0 }]);
  expect((await readTopic(topic)).map(({ value }) => registry.decode(value).id)).toEqual([1, 1]);
  expect(new Set(other.requests.map(({ authorization }) => authorization))).toEqual(new Set([undefined]));
  const stored = filesUnder(process.env.SLUICE_HOME).map((path) => readFileSync(path, 'latin1'));
  expect(JSON.stringify([stored, byLinks, byFile])).not.toContain('pa55word');
});

test('an account needs only the right to write, and is told when it lacks that', async () => {
  const [allowed, denied] = [await createTopic(), await createTopic()];
  const [TOPIC, LITERAL, ALLOW, READ, WRITE] = [2, 3, 3, 3, 4];
  const acl = {
    resourceType: TOPIC,
    resourcePatternType: LITERAL,
    principal: `User:${username}`,
    host: '*',
    permissionType: ALLOW,
  };
  const creations = [
    { ...acl, resourceName: allowed, operation: WRITE },
    { ...acl, resourceName: denied, operation: READ },
  ];
  await withAdmin((admin) => admin.createAcls({ creations }));
  const url = kafkaUrl('sasl', { 'security.protocol': 'SASL_PLAINTEXT', 'sasl.mechanism': 'PLAIN' });
  const send = (topic) =>
    sluice([
      'export',
      '--connect',
      url,
      '--username',
      username,
      '--password',
      password,
      '--topic',
      topic,
      '--export-dir',
      writeScratch(ROW),
    ]);
  expect(await send(allowed)).toMatchObject({ status: 0 });
  expect(await send(denied)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/write to partition 0.*TOPIC_AUTHORIZATION_FAILED/),
  });
});
