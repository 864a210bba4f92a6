import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { KAFKA_CODECS } from '../../core/kafka/codecs.ts';
import { sluice, sluiceReport } from '../support/command.ts';
import { uniqueName, useDatabase } from '../support/databases.ts';
import { duck, parquetIn } from '../support/duckdb.ts';
import { filesUnder, scratchDirectory } from '../support/scratch.ts';
import { writeScratch } from './support/files.ts';
import {
  connectKafka,
  createTopic,
  deleteTopic,
  kafkaTool,
  kafkaUrl,
  readTexts,
  readTopic,
} from './support/kafka.ts';
import { startSchemaRegistry } from './support/schema-registry.ts';

const db = useDatabase('postgres');
const to = (topic) => ['--to', kafkaUrl('plain', {}, topic)];
const send = (table, topic, ...flags) =>
  sluiceReport(['import', ...db.flags, '--table', table, ...to(topic), ...flags]);
const refusal = async (...args) => {
  const { status, stderr } = await sluice(args);
  expect(status, stderr).not.toBe(0);
  return stderr;
};
async function createItems(rows) {
  const table = uniqueName('items');
  await db.sql(`CREATE TABLE ${table} (id int PRIMARY KEY, name text);
    INSERT INTO ${table} SELECT n, 'item ' || n FROM ${db.series(rows)}; ANALYZE ${table}`);
  return table;
}
const item = (id, name = `item ${id}`) => [String(id), JSON.stringify({ id, name })];

let registry;
beforeAll(async () => {
  registry = await startSchemaRegistry();
  await db.sql(`CREATE TABLE kinds (id bigint PRIMARY KEY, price numeric(30,4), at timestamptz, day date, note text, raw bytea, tags int[]);
    INSERT INTO kinds VALUES (9007199254740993, 12345678901234567890.1234, '2024-03-09 07:05:00.000001+00', '2024-03-09', E'é,"\\n', '\\x00ff', '{1,NULL}'),
      (2, NULL, NULL, NULL, NULL, NULL, NULL)`);
});
afterAll(() => registry.close());

describe('values', () => {
  test('are exact JSON by default, keyed by the primary key, and the report says how they are delivered', async () => {
    const topic = await createTopic();
    expect(await send('kinds', topic)).toMatchObject({
      rows: 2,
      topic,
      location: kafkaUrl('plain', {}, topic),
      delivery: 'at-least-once',
      notices: [expect.stringContaining('at least once')],
    });
    expect((await readTexts(topic)).sort()).toEqual([
      ['2', '{"id":2,"price":null,"at":null,"day":null,"note":null,"raw":null,"tags":null}'],
      [
        '9007199254740993',
        '{"id":9007199254740993,"price":12345678901234567890.1234,"at":"2024-03-09T07:05:00.000001Z","day":"2024-03-09","note":"é,\\"\\n","raw":"AP8=","tags":[1,null]}',
      ],
    ]);
  });

  test("are Sqoop's text, or one column's bytes, under a key of several columns or of another one", async () => {
    const [text, bytes] = [await createTopic(), await createTopic()];
    await send(
      'kinds',
      text,
      '--columns',
      'id,day,note',
      '--value-format',
      'text',
      '--null-string',
      'NIL',
      '--record-key',
      'ID,day',
    );
    expect((await readTexts(text)).sort()).toEqual([
      ['{"id":2,"day":null}', '2,null,NIL'],
      ['{"id":9007199254740993,"day":"2024-03-09"}', '9007199254740993,2024-03-09,"é,""\n"'],
    ]);
    await send('kinds', bytes, '--columns', 'day,raw', '--value-format', 'bytes', '--record-key', 'day');
    expect((await readTopic(bytes)).map(({ key, value }) => [key && String(key), value])).toEqual([
      ['2024-03-09', Buffer.of(0, 255)],
      [null, null],
    ]);
  });

  test('are Avro under a schema that grows, and one that is not compatible sends nothing', async () => {
    const [topic, table] = [await createTopic(), await createItems(1)];
    const avro = ['--value-format', 'avro', '--schema-registry', registry.url];
    await send(table, topic, ...avro, '--dry-run');
    expect(registry.subjects.has(`${topic}-value`)).toBe(false);
    await send(table, topic, ...avro);
    await db.sql(
      `ALTER TABLE ${table} ADD price numeric(6,2) DEFAULT -1.5, ADD at timestamptz DEFAULT '1970-01-01 00:00:01+00'`,
    );
    await send(table, topic, ...avro);
    await db.sql(`ALTER TABLE ${table} ALTER name TYPE int USING 1`);
    expect(await refusal('import', ...db.flags, '--table', table, ...to(topic), ...avro)).toMatch(
      /HTTP 409.*incompatible/,
    );
    expect((await readTopic(topic)).map(({ value }) => ({ ...registry.decode(value) }))).toEqual([
      { id: 1, name: 'item 1' },
      { id: 1, name: 'item 1', price: Buffer.of(0xff, 0x6a), at: 1_000_000 },
    ]);
    expect(registry.subjects.get(`${topic}-value`)).toHaveLength(2);
  });
});

test("every codec is read by kcat and by Java, and each key is where Java's producer puts it", async () => {
  const [topic, table] = [await createTopic({ partitions: 7, replicas: 2 }), await createItems(60_000)];
  const cluster = await connectKafka();
  const [described] = await cluster.describeTopics([topic]);
  for (const [id, codec] of KAFKA_CODECS.entries()) {
    const [offset] = await cluster.listOffsets([{ topic: described, partition: 0 }], 'latest');
    await send(table, topic, '--where', `id % 5 = ${id}`, '--compression-codec', codec);
    expect((await cluster.fetch(described, 0, offset, 1)).records[22] & 7).toBe(id);
  }
  cluster.close();
  const expected = Array.from({ length: 60_000 }, (_, index) => item(index + 1).join('\t')).sort();
  expect(
    (await readTexts(topic))
      .map((record) => record.join('\t'))
      .sort()
      .join('\n'),
  ).toBe(expected.join('\n'));

  const other = await createTopic({ partitions: 7 });
  const keys = expected.filter((_, index) => index % 50 === 0).join('\n');
  const [read] = await Promise.all([
    kafkaTool('consumer.ConsoleConsumer', [
      '--topic',
      topic,
      '--from-beginning',
      '--max-messages',
      '60000',
      '--formatter-property',
      'print.key=true',
    ]),
    kafkaTool('ConsoleProducer', ['--topic', other, '--reader-property', 'parse.key=true'], keys),
  ]);
  expect(read.trimEnd().split('\n').sort().join('\n')).toBe(expected.join('\n'));
  const ours = new Map((await readTopic(topic)).map(({ key, partition }) => [String(key), partition]));
  const javas = await readTopic(other);
  expect([javas.length, javas.filter(({ key, partition }) => ours.get(String(key)) !== partition)]).toEqual([
    1200,
    [],
  ]);
});

describe('an incremental import', () => {
  const APPEND = ['--incremental', 'append', '--check-column', 'id'];

  test('sends what is new, late ids too, and everything after a reload or to a topic that was made again', async () => {
    const [topic, table] = [await createTopic(), await createItems(2)];
    const run = async (...flags) => (await send(table, topic, ...APPEND, ...flags)).rows;
    await db.sql(`INSERT INTO ${table} VALUES (4, 'item 4')`);
    expect([await run(), await run()]).toEqual([3, 0]);
    await db.sql(`INSERT INTO ${table} VALUES (3, 'item 3'), (5, 'item 5')`);
    expect(await run()).toBe(2);
    expect(await readTexts(topic)).toEqual([1, 2, 4, 3, 5].map((id) => item(id)));
    expect([await run('--reload'), await run()]).toEqual([5, 0]);
    await deleteTopic(topic);
    await createTopic({ name: topic });
    expect(await run()).toBe(5);
  });

  test('as a saved job, keeps its checkpoint where it is until the brokers have taken every row', async () => {
    const topic = await createTopic({ settings: { 'max.message.bytes': 2000 } });
    const [table, job] = [await createItems(500), uniqueName('job')];
    const login = [...db.flags.slice(0, 4), '--password-file', writeScratch(db.connection.password)];
    await sluice([
      'job',
      '--create',
      job,
      '--',
      'import',
      ...login,
      '--table',
      table,
      ...to(topic),
      ...APPEND,
    ]);
    expect(await sluiceReport(['job', '--exec', job])).toMatchObject({ rows: 500, lastValue: '500' });
    await db.sql(`INSERT INTO ${table} VALUES (501, 'item 501'), (502, repeat('x', 3000))`);
    expect(await refusal('job', '--exec', job)).toMatch(
      /record of 3\d{3} bytes.*takes up to 2000.*stay in the target.*max.message.bytes/,
    );
    await db.sql(`UPDATE ${table} SET name = 'item 502' WHERE id = 502`);
    expect(await sluiceReport(['job', '--exec', job])).toMatchObject({ rows: 2, fromValue: '500' });
    expect(new Map(await readTexts(topic))).toEqual(
      new Map(Array.from({ length: 502 }, (_, index) => item(index + 1))),
    );
    expect(await refusal('verify', job)).toContain('cannot be verified');
  });

  test('with a merge key, sends a tombstone for a row that a filter now drops, and keeps rejected rows in the home', async () => {
    const [topic, table] = [await createTopic(), await createItems(2)];
    await db.sql(`ALTER TABLE ${table} ADD at timestamp DEFAULT '2024-01-01'`);
    const stages = writeScratch({
      converters: [{ type: 'filter', column: 'name', operator: '!=', value: 'gone' }],
      checks: [{ type: 'pattern', column: 'name', pattern: 'item.*', onFail: 'quarantine' }],
    });
    const flags = [
      '--incremental',
      'lastmodified',
      '--check-column',
      'at',
      '--merge-key',
      'id',
      '--columns',
      'id,name',
      '--stages',
      stages,
    ];
    await send(table, topic, ...flags);
    await db.sql(
      `UPDATE ${table} SET name = CASE id WHEN 1 THEN 'gone' ELSE 'odd' END, at = now() AT TIME ZONE 'UTC' - interval '4 hours'`,
    );
    const report = await send(table, topic, ...flags);
    expect(report).toMatchObject({ rows: 0, deleted: 1, quarantined: 1 });
    expect(await readTexts(topic)).toEqual([item(1), item(2), ['1', null]]);
    const [rejected] = filesUnder(process.env.SLUICE_HOME).filter((path) => path.endsWith('.pq'));
    expect(await duck(`SELECT id, name FROM read_parquet('${rejected}')`)).toEqual([[2, 'odd']]);
  });

  test("as a fork, goes by the lake's checkpoint", async () => {
    const [topic, table, directory] = [await createTopic(), await createItems(2), scratchDirectory()];
    const fork = {
      name: 'stream',
      to: { kafka: { connect: kafkaUrl(), topic } },
      converters: [{ type: 'redact', columns: ['name'], with: '-' }],
    };
    const flags = [
      '--target-dir',
      directory,
      '--as-parquetfile',
      ...APPEND,
      '--stages',
      writeScratch({ forks: [fork] }),
    ];
    const run = () => sluiceReport(['import', ...db.flags, '--table', table, ...flags]);
    await run();
    await db.sql(`INSERT INTO ${table} VALUES (3, 'item 3')`);
    expect((await run()).branches).toMatchObject([
      { rows: 1, files: 1 },
      { rows: 1, topic, delivery: 'at-least-once' },
    ]);
    expect(await readTexts(topic)).toEqual([1, 2, 3].map((id) => item(id, '-')));
    expect(await duck(`SELECT count(name) FROM ${parquetIn(directory)} WHERE name LIKE 'item%'`)).toEqual([
      ['3'],
    ]);
  });
});

describe('an export', () => {
  const exportTo = (topic, ...flags) =>
    sluiceReport(['export', '--connect', kafkaUrl(), '--topic', topic, ...flags]);

  test("sends a key's rows in the order of their commits, whatever their files are called", async () => {
    const [topic, directory] = [await createTopic({ partitions: 3 }), scratchDirectory()];
    for (const [day, rows] of [
      ['c', 3],
      ['b', 100_000],
      ['a', 3],
    ]) {
      const query = `SELECT n AS id, '${day}' AS day, md5(n::text) AS pad FROM ${db.series(rows)}`;
      const flags = ['--target-dir', directory, '--append', '--as-parquetfile', '--partition-by', 'day'];
      await sluiceReport(['import', ...db.flags, '--query', query, ...flags]);
    }
    const report = await exportTo(
      topic,
      '--export-dir',
      directory,
      '--record-key',
      'id',
      '--columns',
      'id,day',
      '--value-format',
      'bytes',
      '-z',
    );
    expect(report).toMatchObject({ rows: 100_006, topic, delivery: 'at-least-once' });
    const records = await readTexts(topic);
    expect(records).toHaveLength(100_006);
    for (const id of ['1', '2', '3'])
      expect(records.filter(([key]) => key === id).map(([, day]) => day)).toEqual(['c', 'b', 'a']);
  });

  test("keys an Iceberg table's rows by its identifier, and gives the records that an import does", async () => {
    const [direct, exported, warehouse] = [await createTopic(), await createTopic(), scratchDirectory()];
    await send('kinds', direct);
    await sluiceReport(['sync', ...db.flags, '--tables', 'kinds', '--warehouse-dir', warehouse]);
    await exportTo(exported, '--hcatalog-table', 'kinds', '--warehouse-dir', warehouse);
    expect((await readTexts(exported)).sort()).toEqual((await readTexts(direct)).sort());
  });

  test("reads others' text and JSON lines", async () => {
    const topic = await createTopic();
    const csv = writeScratch('\uFEFFid,name\r\n1,item 1\r\n');
    const { notices } = await exportTo(
      topic,
      '--export-dir',
      csv,
      '--skip-lines',
      '1',
      '--map-column-java',
      'id=Integer',
    );
    expect(notices).toContainEqual(expect.stringContaining('no key'));
    await exportTo(topic, '--export-dir', writeScratch(`${item(2)[1]}\n`), '--record-key', 'id');
    expect(await readTexts(topic)).toEqual([[null, item(1)[1]], item(2)]);
  });
});

test('refuses a topic that does not exist, and rows with no key for a compacted one', async () => {
  const compacted = await createTopic({ settings: { 'cleanup.policy': 'compact' } });
  const query = ['import', ...db.flags, '--query', 'SELECT 1 AS id, NULL::text AS name'];
  expect(await refusal(...query, ...to(`${compacted}-not`))).toContain('has no topic');
  expect(await refusal(...query, ...to(compacted))).toMatch(/is compacted.*--record-key/);
  expect(await refusal(...query, ...to(compacted), '--record-key', 'nam')).toMatch(/--record-key.*"nam"/);
  expect(await refusal(...query, ...to(compacted), '--record-key', 'name')).toMatch(/INVALID_RECORD.*key/);
  expect(await readTopic(compacted)).toEqual([]);
});
