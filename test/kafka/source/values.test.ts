import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { sluiceReport } from '../../support/command.ts';
import { duck } from '../../support/duckdb.ts';
import { filesUnder } from '../../support/scratch.ts';
import { writeScratch } from '../support/files.ts';
import { createTopic, kafkaTool, kafkaUrl, kcat, readTopic } from '../support/kafka.ts';
import { startSchemaRegistry } from '../support/schema-registry.ts';
import { importer, range, send, useTopic, values } from './support.ts';

const registry = await startSchemaRegistry();
afterAll(() => registry.close());
const AVRO = ['--schema-registry', registry.url];
const record = (fields) => ({
  type: 'record',
  name: 'Order',
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});
const quarantined = (target, what) =>
  duck(
    `SELECT ${what} FROM read_parquet('${target}/_sluice/quarantine/*/unreadable-*') ORDER BY _kafka_offset`,
  );

const stages = (content) => ['--stages', writeScratch(content)];

describe.concurrent('JSON', () => {
  test('values are exact', async () => {
    const { run, select, types } = await useTopic(
      values(
        '{"big": 9223372036854775807, "money": 12345678901234567890.123456789012345678, "huge": 1234567890123456789012345678901234567890.5, "tiny": 1.2345678901234568e-300, "mixed": 1, "nested": {"a": [1, 2.50]}, "zip": "007", "never": null}',
        '\uFEFF {"BIG": -9007199254740993, "money": 1, "huge": 2, "tiny": 0.10000000000000001, "mixed": "two", "nested": [], "zip": "\\ud83d\\ude00\\n"}\r',
      ),
    );
    await run();
    expect(await select('big, money, huge, tiny, mixed, nested, zip', 'ORDER BY _kafka_offset')).toEqual([
      [
        '9223372036854775807',
        '12345678901234567890.123456789012345678',
        '1234567890123456789012345678901234567890.5',
        1.2345678901234568e-300,
        '1',
        '{"a": [1, 2.50]}',
        '007',
      ],
      ['-9007199254740993', '1.000000000000000000', '2', 0.1, 'two', '[]', '😀\n'],
    ]);
    expect(await types()).not.toHaveProperty('never');
  });

  test('a field or a type that comes late in a run, or in a later run, gets its column', async () => {
    const odd = { 1500: { late: 'here' }, 1600: { amount: 0.5 }, 1700: { flag: 1 } };
    const { topic, run, selectIceberg } = await useTopic(
      range(3000, (id) => ({ value: { id, amount: id, flag: true, ...odd[id] } })),
    );
    await run('--as-iceberg');
    await send(topic, values({ id: 3000, later: [1], e: 1, E: 2, _kafka_offset: 'own', '': 0 }));
    await run('--as-iceberg');
    expect(
      await selectIceberg(
        'count(*), max(late), min(amount) FILTER (id > 0), min(flag), max(later), max(e), max(E_2), max(_value_kafka_offset), max(_value)',
      ),
    ).toEqual([['3001', 'here', '0.500000000000000000', '1', '[1]', '1', '2', 'own', '0']]);
  });

  test('a stored column refuses what it would change, and names the record', async () => {
    const { topic, run, fail, select } = await useTopic(values({ id: 1, amount: 10 }));
    await run();
    await send(topic, values({ id: 2, amount: 10.5 }, { id: 3, amount: '007' }));
    expect(await fail()).toMatch(
      /offset 1 of partition 0 of the topic .*"amount" \(int64\): the value "10.5" is not a whole number.*--value-schema.*--max-rejected/,
    );
    expect(await fail('--max-rejected', '1')).toMatch(/offset 2 .*"007" is a string/);
    await run('--reload', '--value-schema', 'amount=decimal(9,2)');
    await send(topic, values({ id: 4, amount: 1 }));
    await run();
    expect(await select('amount', 'ORDER BY id')).toEqual([['10.00'], ['10.50'], ['7.00'], ['1.00']]);
  });

  test('given types read times, lists and bytes, and --columns leaves the rest out', async () => {
    const { run, fail, select, types } = await useTopic(
      values({
        at: 1709967900123,
        secs: -1.5,
        iso: '2024-03-09T08:05:00+01:00',
        tags: [1, null],
        blob: 'AAH/',
        other: 1,
      }),
    );
    const schema = [
      '--value-schema',
      'at=epoch-millis,secs=epoch-seconds,iso=timestamptz,tags=list<int32>,blob=binary,absent=date',
    ];
    expect(await fail('--columns', 'typo')).toContain('"typo"');
    expect(await fail('--value-schema', 'at=timestamp')).toContain('epoch-millis');
    await run(...schema, '--columns', 'at,secs,ISO,tags,blob,absent,_kafka_offset');
    expect(await select('epoch_us("at"), epoch_us(secs), epoch(iso), tags, hex(blob), absent')).toEqual([
      ['1709967900123000', '-1500000', 1709967900, [1, null], '0001FF', null],
    ]);
    expect(Object.keys(await types())).toEqual([
      'at',
      'secs',
      'iso',
      'tags',
      'blob',
      'absent',
      '_kafka_offset',
    ]);
  });

  test('records that do not parse fail the run, or are quarantined whole', async () => {
    const bad = [
      '{"id": 1',
      '[1]',
      Buffer.from('{"id": "\xff"}', 'latin1'),
      '{"id": 1, "id": 2}',
      Buffer.from([0, 0, 0, 0, 1, 2]),
    ];
    const { root, target, run, fail, select } = await useTopic(values({ id: 1 }, ...bad, ' ', { id: -2 }));
    expect(await fail()).toMatch(/offset 1 of partition 0 .* ends before its JSON object does/);
    expect(filesUnder(root)).toEqual([]);
    const checks = stages({ checks: [{ type: 'range', column: 'id', min: 0, onFail: 'quarantine' }] });
    expect(await run('--max-rejected', '6', ...checks)).toMatchObject({
      rows: 2,
      quarantined: 6,
      rowsRead: 8,
    });
    expect(await select('id', 'ORDER BY _kafka_offset')).toEqual([['1'], [null]]);
    expect(await quarantined(target, 'hex(_kafka_value)')).toEqual(
      bad.map((value) => [Buffer.from(value).toString('hex').toUpperCase()]),
    );
    expect((await run()).rowsRead).toBe(0);
  });

  test('a masked value shows in no error, quarantine, key or header', async () => {
    const secret = 'ann@example.com';
    const headers = new Map([[Buffer.from('from'), Buffer.from(secret)]]);
    const { root, run, fail, types } = await useTopic([
      { key: secret, value: { id: 1, email: secret }, headers },
      { key: secret, value: `{"email": "${secret}` },
    ]);
    const masks = stages({ converters: [{ type: 'redact', columns: ['email'] }] });
    expect(await fail(...masks)).toMatch(/^(?!.*example).*offset 1 of partition 0/s);
    await run(...masks, '--max-rejected', '1');
    expect(Object.keys(await types()).filter((name) => /key|headers/.test(name))).toEqual([]);
    for (const file of filesUnder(root).filter((path) => /\.(pq|parquet)$/.test(path)))
      expect(JSON.stringify(await duck(`FROM read_parquet('${file}')`))).not.toContain('example');
  });
});

describe.concurrent('records', () => {
  test('a second spelling of a masked field fails the run until it is masked too', async () => {
    const { run, fail, select } = await useTopic(values({ email: 'a', Email: 'b' }));
    const redact = (...columns) => stages({ converters: [{ type: 'redact', columns }] });
    expect(await fail(...redact('email'))).toContain('in clear as "Email_2"');
    await run(...redact('email', 'Email_2'));
    expect(await select('email, Email_2')).toEqual([[null, null]]);
  });

  test('keys, times and headers are columns, and partition the table', async () => {
    const { topic, run, select } = await useTopic([
      { key: 'é', time: Date.UTC(2024, 2, 9, 23, 59, 59, 999), value: { id: 1 } },
    ]);
    await kcat(['-P', '-t', topic, '-H', 'a=1', '-H', 'b"=x', '-H', 'a=2', '-H', 'none'], '{"id": 2}\n');
    await send(topic, [
      { time: 5, value: { id: 3 }, headers: new Map([[Buffer.from('raw'), Buffer.from([0xff])]]) },
    ]);
    await run('--partition-by', 'day=day(_kafka_timestamp),part=_kafka_partition');
    expect(
      await select('_kafka_topic, part, _kafka_offset, _kafka_key, _kafka_headers', 'ORDER BY id'),
    ).toEqual([
      [topic, '0', '0', 'é', null],
      [topic, '0', '1', null, '{"a":["1","2"],"b\\"":"x","none":null}'],
      [topic, '0', '2', null, '{"raw":{"base64":"/w=="}}'],
    ]);
    expect(await select('day, epoch_ms(_kafka_timestamp)', 'WHERE id <> 2 ORDER BY id')).toEqual([
      ['2024-03-09', '1710028799999'],
      ['1970-01-01', '5'],
    ]);
  });

  test("the broker's time counts where the topic says so", async () => {
    const { run, select } = await useTopic(
      [
        { time: 5, value: '{}' },
        { time: 9000, value: '{}' },
      ],
      { settings: { 'message.timestamp.type': 'LogAppendTime' } },
    );
    await run();
    expect(
      await select('count(*), count(DISTINCT _kafka_timestamp), min(year(_kafka_timestamp)) > 2020'),
    ).toEqual([['2', '1', true]]);
  });

  test('text and bytes stay whole, and keys that are no text are bytes', async () => {
    const { topic, run, fail, select } = await useTopic([
      { key: Buffer.from([0, 0, 0, 7]), value: 'a,b' },
      { value: Buffer.from([0xff]) },
    ]);
    expect(await fail('--value-format', 'text')).toMatch(/offset 1 .*--value-format bytes/);
    await run('--value-format', 'bytes');
    expect(await select('hex(value), hex(_kafka_key)')).toEqual([
      ['612C62', '00000007'],
      ['FF', null],
    ]);
    const text = importer(['--topic', topic]);
    await text.run('--value-format', 'text', '--max-records', '1');
    expect(await text.select('value')).toEqual([['a,b']]);
  });

  test("all four codecs are read, as Java's and librdkafka's producers write them", async () => {
    const { topic, run, select } = await useTopic();
    const lines = range(3000, (id) => JSON.stringify({ id, text: `line ${id} `.repeat(10) })).join('\n');
    for (const codec of ['gzip', 'snappy', 'lz4', 'zstd']) {
      await kcat(['-P', '-t', topic, '-z', codec], lines);
      await kafkaTool(
        'ConsoleProducer',
        ['--topic', topic, '--compression-codec', codec, '--batch-size', '200000'],
        lines,
      );
    }
    await run();
    expect(
      await select("count(*), count(DISTINCT id), bool_and(text = repeat('line ' || id || ' ', 10))"),
    ).toEqual([['24000', '3000', true]]);
  });

  test.for(['--as-textfile', '--as-avrodatafile', '--as-sequencefile', '--as-jsonlines'])(
    '%s takes a new column in a later run',
    async (format) => {
      const { topic, root, run } = await useTopic(values({ id: 1, name: 'a,b' }));
      await run(format);
      await send(topic, values({ id: 2, late: true }));
      await run(format);
      const copy = await createTopic();
      await sluiceReport([
        'export',
        '--connect',
        kafkaUrl(),
        '--topic',
        copy,
        '--export-dir',
        join(root, 'target'),
      ]);
      const rows = (await readTopic(copy)).map(({ value }) => JSON.parse(value)).sort((a, b) => a.id - b.id);
      expect(rows).toMatchObject([
        { id: 1, name: 'a,b', late: null },
        { id: 2, name: null, late: true },
      ]);
    },
  );
});

describe.concurrent('Avro', () => {
  test('the versions of a schema make one table', async () => {
    const price = { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 };
    const address = registry.register('address', { ...record({ city: 'string' }), name: 'Address' });
    const first = registry.register(
      'a',
      record({ id: 'int', price, at: { type: 'long', logicalType: 'timestamp-millis' }, gone: 'string' }),
    );
    const second = registry.register(
      'a',
      record({ tags: { type: 'array', items: 'string' }, id: 'long', home: ['null', 'Address'] }),
      [{ name: 'Address', subject: 'address', version: 1 }],
    );
    const third = registry.register('a', record({ id: 'long', note: 'string' }));
    const old = (id) => ({
      key: registry.encode(address, { city: 'Oslo' }),
      value: registry.encode(first, { id, price: Buffer.from([0xff, 0x38]), at: 5, gone: 'x' }),
    });
    const { topic, run, select } = await useTopic([old(0)]);
    await run(...AVRO);
    const late = { value: registry.encode(second, { tags: ['é'], id: 2 ** 40, home: { city: 'Rome' } }) };
    await send(topic, [
      ...range(600, (id) => old(id + 1)),
      late,
      ...range(600, (id) => old(id + 601)),
      { value: registry.encode(third, { id: -1, note: 'n' }) },
    ]);
    await run(...AVRO);
    expect(
      await select(
        'id, price, epoch_ms("at"), gone, tags, home, note, _kafka_key',
        'WHERE id NOT BETWEEN 1 AND 1200 ORDER BY id',
      ),
    ).toEqual([
      ['-1', null, null, null, null, null, 'n', null],
      ['0', '-2.00', '5', 'x', null, null, null, '{"city":"Oslo"}'],
      [String(2 ** 40), null, null, null, ['é'], '{"city":"Rome"}', null, null],
    ]);
    expect(await select('count(*)')).toEqual([['1203']]);
  });

  test('values that do not fit their schema are named, or quarantined', async () => {
    const id = registry.register('b', record({ id: 'int', name: 'string' }));
    const good = registry.encode(id, { id: 1, name: 'abc' });
    const bad = [
      good.subarray(0, -1),
      Buffer.concat([good, good]),
      Buffer.from([...good.subarray(0, -1), 0xff]),
      Buffer.from([0, 0, 0, 9, 9, 2]),
      '{}',
    ];
    const { target, run, fail, select } = await useTopic(values(good, ...bad, good));
    expect(await fail()).toMatch(/offset 0 .*--schema-registry/);
    expect(await fail(...AVRO)).toMatch(/offset 1 of partition 0 .* does not fit its Avro schema/);
    await run(...AVRO, '--max-rejected', '5');
    expect(await select('id, name')).toEqual([
      [1, 'abc'],
      [1, 'abc'],
    ]);
    expect((await quarantined(target, '_reason')).flat()).toEqual(
      ['runs past', 'does not end', 'not UTF-8', 'no schema 2313', 'id of a schema'].map((words) =>
        expect.stringContaining(words),
      ),
    );
  });
});
