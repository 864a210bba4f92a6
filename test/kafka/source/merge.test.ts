import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { poll } from '../../../core/support/poll.ts';
import { writeScratch } from '../support/files.ts';
import { readTopic } from '../support/kafka.ts';
import { startSchemaRegistry } from '../support/schema-registry.ts';
import { importer, range, send, useTopic } from './support.ts';

const put = (id, version, more = {}) => ({ key: String(id), value: { id, version }, ...more });
const remove = (id, more = {}) => ({ key: String(id), value: null, ...more });

describe.concurrent('a merge', () => {
  test.for([
    ['Parquet', ['--merge-key', 'id'], 'select'],
    ['Iceberg', ['--merge-key', '_kafka_key', '--as-iceberg', '--partition-by', 'part'], 'selectIceberg'],
  ])('into %s keeps the last record of each key, over runs and splits', async ([, flags, read]) => {
    const place = await useTopic([], { partitions: 2 });
    const expected = new Map();
    const event = fc.tuple(fc.nat(1500), fc.nat(4), fc.nat(1e6));
    for (const [round, count] of [12_000, 300, 12_000].entries()) {
      const records = fc
        .sample(event, { seed: round, numRuns: count, unbiased: true })
        .map(([id, kind, time], at) => {
          const version = round * 1e5 + at;
          // Within a partition the offset decides, whatever the times say.
          const where = { partition: id % 10 === 0 ? 1 : 0, time };
          if (kind === 0) return (expected.delete(id), remove(id, where));
          expected.set(id, version);
          return put(id, version, {
            ...where,
            value: { id, version, part: version % 3, padding: 'x'.repeat(1000) },
          });
        });
      await send(place.topic, records, { perBatch: 500 });
      expect((await place.run(...flags, '-m', '3')).splits).toBe(count > 1000 ? 3 : 1);
      expect(await place[read]('id::int, version::int')).toEqual([...expected].sort(([a], [b]) => a - b));
    }
  });

  test('goes by time where a key has moved to another partition, also under a cap', async () => {
    const records = [
      put(1, 1, { partition: 1, time: 1 }),
      put(2, 1, { partition: 1, time: 2 }),
      put(3, 1, { partition: 1, time: 3 }),
      put(3, 2, { time: 4 }),
      remove(2, { time: 5 }),
    ];
    const { topic, run, select } = await useTopic(records, { partitions: 2 });
    expect(await run('--merge-key', 'id')).toMatchObject({ rows: 2, rowsRead: 5 });
    const capped = importer(['--topic', topic]);
    while ((await capped.run('--merge-key', 'id', '--max-records', '2')).backlog > 0);
    for (const rows of [await select('id, version'), await capped.select('id, version')])
      expect(rows).toEqual([
        ['1', '1'],
        ['3', '2'],
      ]);
  });

  test('takes the key of a tombstone from an object, a JSON string, a number of Java, or Avro', async () => {
    const registry = await startSchemaRegistry();
    const schema = registry.register('key', {
      type: 'record',
      name: 'Key',
      fields: [{ name: 'id', type: 'long' }],
    });
    const spellings = [
      (id) => ({ id }),
      (id) => `"${id}"`,
      (id) => Buffer.from([0, 0, 0, id]),
      (id) => registry.encode(schema, { id }),
    ];
    for (const spell of spellings) {
      const { topic, run, select } = await useTopic([1, 2].map((id) => put(id, 1, { key: spell(id) })));
      const flags = ['--merge-key', 'id', '--value-format', 'json', '--schema-registry', registry.url];
      await run(...flags);
      await send(topic, [remove(1, { key: spell(1) })]);
      expect(await run(...flags)).toMatchObject({ rows: 0, deleted: 1 });
      expect(await select('id')).toEqual([['2']]);
    }
    registry.close();
  });

  test('deletes no row for a tombstone whose key is something else', async () => {
    const { topic, run, fail, select } = await useTopic([put(1, 1, { key: '2' }), put(2, 1, { key: '7' })]);
    await run('--merge-key', 'id');
    await send(topic, [remove(2)]);
    for (const error of [
      await fail('--merge-key', 'id'),
      await importer(['--topic', topic]).fail('--merge-key', 'id'),
    ])
      expect(error).toMatch(/offset 2 .* tombstone.*--merge-key _kafka_key/);
    await send(topic, [{ value: { version: 5 } }]);
    expect(await run('--merge-key', 'id', '--max-rejected', '2')).toMatchObject({
      quarantined: 2,
      deleted: 0,
    });
    expect(await select('id')).toEqual([['1'], ['2']]);
  });

  test('goes by the converted key, beside a fork that keeps every record', async () => {
    const { topic, root, run, select } = await useTopic([put(1, 1), put(2, 1), put(3, 1), put(4, 1)]);
    const current = {
      name: 'current',
      to: { directory: join(root, 'current'), mergeKey: ['key'] },
      converters: [
        { type: 'rename', columns: { id: 'key' } },
        { type: 'filter', column: 'version', operator: '<', value: 100 },
      ],
      checks: [
        { type: 'not-null', column: 'version' },
        { type: 'range', column: 'version', min: 0, onFail: 'quarantine' },
      ],
    };
    writeFileSync(join(root, 'stages.json'), JSON.stringify({ forks: [current] }));
    const flags = ['--stages', join(root, 'stages.json')];
    await run(...flags);
    await send(topic, [put(1, 100), put(1, 2), put(2, 2), put(2, 100), put(3, 2), put(3, -1), remove(4)]);
    await run(...flags);
    expect(await select('key, version', 'ORDER BY 1', current.to.directory)).toEqual([
      ['1', '2'],
      ['3', '2'],
    ]);
    expect(await select('count(*), count(version)')).toEqual([['11', '10']]);
  });

  test('needs a reload to begin, end or change its key', async () => {
    const { run, fail, select, stages, root } = await useTopic([put(1, 1), put(1, 2)]);
    await run();
    expect(await fail('--merge-key', 'id')).toMatch(/merges by "id", and .* keeps every record.*--reload/);
    expect(await fail('--reload', '--start-at', 'latest')).toContain('--start-at earliest');
    const hashed = [
      '--merge-key',
      'id',
      ...stages({
        converters: [{ type: 'hash', columns: ['id'], secret: `file:${writeScratch('k'.repeat(32))}` }],
      }),
    ];
    await run(...hashed, '--reload');
    expect(await select('version')).toEqual([['2']]);
    expect(await fail(...hashed.slice(2))).toContain('keeps every record');
    expect(await fail(...hashed, '--value-schema', 'id=decimal(9,2)')).toContain('is hashed as decimal(9,2)');
    const forks = [{ name: 'other', to: { directory: join(root, 'other'), mergeKey: ['version'] } }];
    expect(await fail('--merge-key', 'id', '--reload', ...stages({ forks }))).toContain(
      'by different columns',
    );
  });

  test('holds every key against its value, also beside a JSON converter', async () => {
    const records = [
      ...range(40, (id) => put(id, 1, { value: { id, doc: { n: id } } })),
      put(40, 1, { key: '41' }),
      put(41, 1, { key: '99' }),
      remove(41),
    ];
    const { fail, stages } = await useTopic(records);
    const json = stages({ converters: [{ type: 'json', column: 'doc', fields: [{ name: 'n' }] }] });
    expect(await fail('--merge-key', 'id', ...json)).toMatch(/offset 42 .* tombstone/);
  });

  test('takes a key out of a JSON key, and one in braces as it is', async () => {
    const records = [
      ['{a}', 1],
      ['{b}', 1],
      ['{a}', null],
    ];
    const plain = await useTopic(records.map(([id, version]) => ({ key: id, value: version && { id } })));
    await plain.run('--merge-key', 'id');
    const nested = await useTopic(
      records.map(([id, version]) => ({ key: { id }, value: version && { after: { id } } })),
    );
    await nested.run(
      '--merge-key',
      'id',
      ...nested.stages({ converters: [{ type: 'json', column: '_kafka_key', fields: [{ name: 'id' }] }] }),
    );
    expect([await plain.select('id'), await nested.select('id')]).toEqual([[['{b}']], [['{b}']]]);
  });

  test('counts a tombstone that a cast rejects, and applies those after it', async () => {
    const { topic, run, select, stages } = await useTopic([put(1, 0), put(2, 0), put(3, 0)]);
    const flags = [
      '--merge-key',
      '_kafka_key',
      ...stages({ converters: [{ type: 'cast', columns: { _kafka_key: 'int64' }, onFail: 'quarantine' }] }),
    ];
    await run(...flags);
    await send(topic, [remove('abc'), put(1, 1), remove(1), remove(2)]);
    expect(await run(...flags)).toMatchObject({ quarantined: 1, deleted: 2 });
    expect(await select('id')).toEqual([['3']]);
  });

  test('reads a compacted topic, and refuses once a tombstone may be gone', async () => {
    const settings = {
      'cleanup.policy': 'compact',
      'segment.ms': 100,
      'min.cleanable.dirty.ratio': 0,
      'delete.retention.ms': 1,
    };
    const { topic, run, fail, select } = await useTopic(
      range(50, (at) => put(at % 10, at)),
      { settings },
    );
    let version = 100;
    const compactUntil = (isDone) =>
      poll(
        async () => (
          await send(topic, [put(99, version++)]),
          isDone((await readTopic(topic)).map(({ key }) => String(key)))
        ),
        { pauseMs: 200, timeoutMs: 120_000 },
      );
    expect(await compactUntil((keys) => keys.filter((key) => key !== '99').length === 10)).toBe(true);
    const all = importer(['--topic', topic]);
    await Promise.all([run('--merge-key', 'id'), all.run()]);
    expect(await all.select('version::int', 'WHERE id < 99 ORDER BY 1')).toEqual(
      range(10, (at) => [40 + at]),
    );
    await send(topic, [remove(3)]);
    expect(await compactUntil((keys) => !keys.includes('3'))).toBe(true);
    expect(await fail('--merge-key', 'id')).toMatch(/delete.retention.ms.*--reload.*--accept-lost/);
    await run('--merge-key', 'id', '--reload');
    expect((await select('id::int')).flat()).toEqual([0, 1, 2, 4, 5, 6, 7, 8, 9, 99]);
  });
});
