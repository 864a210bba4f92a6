import { describe, expect, onTestFinished, test } from 'vitest';
import { jobFromArguments } from '../../../cli/job-from-arguments.ts';
import { parseLink } from '../../../core/home/links.ts';
import { parseJob } from '../../../core/job/parse.ts';
import { parseKafkaAddress } from '../../../core/kafka/address.ts';
import { openSchemaRegistry } from '../../../core/kafka/schema-registry.ts';
import { startSchemaRegistry } from '../../kafka/support/schema-registry.ts';

const IMPORT = 'import --link shop --table t';
const EXPORT = 'export --connect kafka://h --export-dir d';
const map = (line) => jobFromArguments(line.split(' '));

test('a URL names brokers and properties, and an account or a certificate turns TLS on', () => {
  expect(parseKafkaAddress({ url: 'KAFKA://a,[::1]:9/' })).toMatchObject({
    brokers: [
      { host: 'a', port: 9092 },
      { host: '::1', port: 9 },
    ],
    tls: undefined,
  });
  const msk = 'kafka://b-1.x.c2.kafka.eu-west-3.amazonaws.com:9098?sasl.mechanism=AWS_MSK_IAM';
  expect(parseKafkaAddress({ url: msk })).toMatchObject({
    login: { region: 'eu-west-3' },
    tls: { mode: 'verify-full' },
  });
  const parameters = { 'ssl.ca.location': 'ca.pem', 'ssl.endpoint.identification.algorithm': '' };
  expect(parseKafkaAddress({ url: 'kafka://a', parameters }).tls).toMatchObject({
    mode: 'verify-ca',
    ca: 'ca.pem',
  });
});

test.for([
  ['a:0', /host and port/],
  ['a,', /host and port/],
  ['me:hunter2@a', /cannot hold an account/],
  ['me:hunter2/?@a', /cannot hold an account/],
  ['a?sasl.password=hunter2', /cannot hold an account/],
  ['a?sasl.jaas.config=hunter2', /cannot hold an account/],
  ['a/topic', /only brokers/],
  ['a?isolation.level=read_uncommitted', /"isolation.level" is not supported/],
  ['a?ssl.truststore.type=JKS', /key stores/],
  ['a?sasl.mechanism=GSSAPI', /must be one of/],
  ['a?sasl.mechanism=PLAIN', /no account/],
  ['a?sasl.username=me', /sasl.mechanism is not set/],
  ['a?security.protocol=SASL_SSL', /sasl.mechanism is not set/],
  ['a?security.protocol=SASL_PLAINTEXT&sasl.mechanism=AWS_MSK_IAM', /turns TLS off/],
])('kafka://%s is refused', ([rest, reason]) => {
  const parse = () => parseKafkaAddress({ url: `kafka://${rest}` });
  expect(parse).toThrow(reason);
  expect(parse).not.toThrow('hunter2');
});

test('flags name a topic by a URL or a link', () => {
  expect(map(`${IMPORT} --to kafka://h:1/t?client.id=x --append -z --record-key a,b`).to).toEqual({
    kafka: { connect: 'kafka://h:1?client.id=x', topic: 't', compression: 'snappy', recordKey: ['a', 'b'] },
  });
  const both = map(
    'import --link a --topic s --value-format text --to b/t --to-value-format avro --to-schema-registry r',
  );
  expect([both.from.kafka, both.to.kafka]).toEqual([
    { valueFormat: 'text' },
    { link: 'b', topic: 't', valueFormat: 'avro', schemaRegistry: 'r' },
  ]);
});

test.for([
  [`${IMPORT} --to kafka://h`, /--to takes/],
  [`${IMPORT} --to l/t --hive-import`, /--hive-import is for a target in the lake/],
  [`${IMPORT} --to l/t --as-avrodatafile`, /is for a target in the lake/],
  [`${IMPORT} --to l/t --min-rows 1`, /judge a whole read/],
  [`${IMPORT} --to l/t --null-string x`, /Delimiters are for/],
  [`${IMPORT} --to l/t --compression-codec deflate`, /lz4/],
  [`${IMPORT} --to l/t --value-format avro --schema-registry https://me:pw@r`, /credentials/],
  [`${IMPORT} --record-key id`, /needs --to/],
  [EXPORT, /needs --topic/],
  [`${EXPORT} --topic a,b`, /one topic's name/],
  [`${EXPORT} --topic t --update-key id`, /--record-key/],
  [`${EXPORT} --topic t --replace`, /is for a table/],
  ['export --connect postgres://h/d --export-dir d --topic t', /kafka:\/\//],
])('%s is refused', ([line, reason]) => expect(() => map(line)).toThrow(reason));

test("the source's password cannot reach a topic's or a registry's host", () => {
  const account = { connect: 'kafka://h', username: 'me' };
  const job = {
    tool: 'import',
    from: { link: 'shop', table: 't' },
    to: { kafka: { ...account, topic: 't' } },
  };
  expect(() => parseJob(job)).toThrow('of its own');
  expect(() => parseLink({ name: 'l', connector: 'kafka', ...account })).toThrow('needs a password file');
  expect(() =>
    parseLink({ name: 'l', connector: 'schema-registry', ...account, connect: 'https://r' }),
  ).toThrow('needs a password file');
});

describe('the schema registry', () => {
  const record = (name, ...types) => ({
    type: 'record',
    name,
    fields: types.map((type, at) => ({ name: `f${at}`, type })),
  });
  const open = (name, connection) =>
    openSchemaRegistry(name, { connection: async () => connection, signal: new AbortController().signal });

  test('gives each reference once, after those that it needs, and asks for an id once', async () => {
    const double = await startSchemaRegistry();
    onTestFinished(double.close);
    const refer = (...names) => names.map((name) => ({ name, subject: `s/${name}`, version: 1 }));
    double.register('s/A', record('A', 'int'));
    double.register('s/B', record('B', 'A'), refer('A'));
    const id = double.register('top', record('C', 'B', 'A'), refer('B', 'A'));
    const registry = await open(double.url, { url: `${double.url}/` });
    const [{ type, references }] = await Promise.all([registry.getSchema(id), registry.getSchema(id)]);
    expect([type, references.map((text) => JSON.parse(text).name), double.requests.length]).toEqual([
      'AVRO',
      ['A', 'B'],
      3,
    ]);
    await expect(registry.getSchema(99)).rejects.toMatchObject({ code: 'NOT_FOUND', transient: false });
  });

  test("is sent only a link's password, and never in clear over a network", async () => {
    const account = { username: 'me', password: 'hunter2' };
    const double = await startSchemaRegistry(account);
    onTestFinished(double.close);
    const register = async (name) =>
      (await open(name, { url: double.url, ...account })).register('s', '"int"');
    expect([await register('link'), await register('link')]).toEqual([1, 1]);
    await expect(register(double.url)).rejects.toMatchObject({ code: 'AUTHENTICATION' });
    await expect(open('link', { url: 'http://registry.invalid', ...account })).rejects.toThrow('in clear');
  });
});
