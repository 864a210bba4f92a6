import { murmur2, readRecordsBatch, Reader } from '@platformatic/kafka';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createView } from '../../../core/batch/ops/copy-bytes.ts';
import { KAFKA_CODECS, loadKafkaCodec } from '../../../core/kafka/codecs.ts';
import { choosePartition } from '../../../core/sinks/kafka/partitioner.ts';
import { TopicProducer } from '../../../core/sinks/kafka/producer.ts';
import { cutWaves } from '../../../core/tools/export/waves.ts';

const SEEDED = { seed: 17, numRuns: 60 };
/** Around the lengths at which a varint grows. */
const length = fc.oneof(fc.nat(20), fc.integer({ min: 55, max: 70 }), fc.integer({ min: 8185, max: 8195 }));
const bytes = fc
  .tuple(length, fc.uint8Array({ minLength: 1, maxLength: 9 }))
  .map(([size, fill]) => Buffer.alloc(size, fill));

test.for(KAFKA_CODECS.slice(1))(
  '%s gives back what it took, and refuses a block that is cut or too large',
  async (name) => {
    const { compress, decompress } = await loadKafkaCodec(name);
    const property = fc.property(bytes, fc.integer({ min: 1, max: 40 }), (piece, times) => {
      const plain = Buffer.concat([Buffer.from('ab'), ...Array(times).fill(piece)]);
      const packed = compress(plain);
      expect(decompress(packed, plain.length).equals(plain)).toBe(true);
      for (const [given, limit] of [
        [packed, plain.length - 1],
        [packed.subarray(0, -1), plain.length],
      ])
        expect(() => decompress(given, limit)).toThrow(expect.objectContaining({ code: 'BAD_FILE' }));
    });
    fc.assert(property, SEEDED);
  },
);

test("a key's partition is that of the library's port of Java's hash", () => {
  const property = fc.property(fc.uint8Array(), fc.integer({ min: 1, max: 2 ** 20 }), (key, partitions) => {
    const chosen = choosePartition(createView(Buffer.from([9, ...key])), 1, 1 + key.length, partitions);
    expect(chosen).toBe((murmur2(Buffer.from(key)) & 0x7fffffff) % partitions);
  });
  fc.assert(property, SEEDED);
});

test("batches hold every record in its key's order, within the topic's limit and with no gap in their sequence", async () => {
  const records = fc.array(fc.tuple(fc.option(bytes), fc.option(bytes)), { maxLength: 150, size: 'max' });
  const property = fc.asyncProperty(records, fc.integer({ min: 1, max: 4 }), async (given, partitions) => {
    const logs = Array.from({ length: partitions }, () => []);
    const cluster = {
      initProducer: async () => ({ producerId: 7n, producerEpoch: 0 }),
      async produce(_topic, batches) {
        for (const { partition, records: raw } of batches) {
          const batch = readRecordsBatch(Reader.from(raw));
          expect([batch.firstSequence, batch.lastOffsetDelta + 1]).toEqual([
            logs[partition].length,
            batch.records.length,
          ]);
          expect(raw.length).toBeLessThanOrEqual(30_000);
          expect(
            batch.records
              .map((record) => record.length + (record.length < 64 ? 1 : record.length < 8192 ? 2 : 3))
              .reduce((a, b) => a + b),
          ).toBe(raw.length - 61);
          logs[partition].push(...batch.records.map(({ key, value }) => [key, value]));
        }
      },
    };
    const codec = { ...(await loadKafkaCodec('none')), id: 0 };
    const producer = new TopicProducer(cluster, { name: 't', partitions, mostBytes: 30_000 }, codec);
    const part = (at) => (row, out) => given[row][at] !== null && (out.append(given[row][at]), true);
    await producer.send(given.length, part(0), part(1));
    await producer.flush();
    const spell = (all) =>
      all.map((record) => record.map((each) => each?.toString('base64') ?? '-').join(' '));
    const byKey = (lines) =>
      lines
        .filter((line) => !line.startsWith('-'))
        .sort((a, b) => a.split(' ')[0].localeCompare(b.split(' ')[0]));
    expect(spell(logs.flat()).sort()).toEqual(spell(given).sort());
    expect(byKey(spell(logs.flat()))).toEqual(byKey(spell(given)));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 25 });
});

test('an export sends each file once, and never before or beside one of an earlier commit', () => {
  const file = fc.record({
    commit: fc.option(fc.integer({ min: 1, max: 12 }), { nil: undefined }),
    size: fc.nat(2 ** 25),
  });
  const property = fc.property(
    fc.array(file, { maxLength: 30, size: 'max' }),
    fc.boolean(),
    (files, onStack) => {
      const pieces = files.map((each) => ({ entry: each }));
      const limits = onStack ? { taskMs: 20_000, concurrency: 40, tasks: 1000 } : undefined;
      const waves = cutWaves({ job: {}, context: { limits } }, pieces, files);
      const commitsOf = (sections) => sections.map(({ entry }) => entry.commit ?? 0);
      expect([waves.flat(2).length, new Set(waves.flat(2)).size]).toEqual([files.length, files.length]);
      expect(commitsOf(waves.flat(2))).toEqual(commitsOf(pieces).sort((a, b) => a - b));
      for (const splits of waves.filter((wave) => wave.length > 1))
        expect(new Set(commitsOf(splits.flat())).size).toBe(1);
    },
  );
  fc.assert(property, SEEDED);
});
