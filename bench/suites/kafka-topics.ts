// The benchmark's two topics: the same orders as JSON and as Avro, written by kcat in batches of the size that Java's producer makes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import { Admin } from '@platformatic/kafka';
import type { KafkaCluster } from '../../test/kafka/support/cluster.ts';
import { scaled } from '../tables.ts';

export const RECORDS = scaled(10_000_000);
export const PARTITIONS = 4;

const TIMESTAMP = { type: 'long', logicalType: 'timestamp-micros' };
const PRICE = { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 };

/** Each field's name, and its type in Avro, in a job and in SQL. */
export const FIELDS = [
  ['order_id', 'long', 'int64', 'BIGINT'],
  ['customer_id', 'long', 'int64', 'BIGINT'],
  ['session', 'string', 'string', 'STRING'],
  ['status', 'string', 'string', 'STRING'],
  ['product', 'string', 'string', 'STRING'],
  ['quantity', 'int', 'int32', 'INT'],
  ['price', PRICE, 'decimal(9,2)', 'DECIMAL(9,2)'],
  ['is_gift', 'boolean', 'boolean', 'BOOLEAN'],
  ['coupon', ['null', 'string'], 'string', 'STRING'],
  ['created_at', TIMESTAMP, 'timestamptz', 'TIMESTAMP'],
] as const;

export const AVRO_SCHEMA = {
  type: 'record',
  name: 'Order',
  fields: FIELDS.map(([name, type]) => ({ name, type })),
};

const STATUSES = ['placed', 'paid', 'packed', 'shipped', 'delivered', 'returned'];
const WORDS = ['red', 'oak', 'linen', 'desk', 'lamp', 'café', 'chair', 'small', 'steel', 'mug', 'wool'];
/** No record has these bytes in it. */
const [AFTER_KEY, AFTER_VALUE] = ['<<key>>', '<<end>>'];

function makeOrder(number: number) {
  const mix = (salt: number): number => {
    const bits = Math.imul(number ^ (number >>> 15) ^ salt, 0x2c1b3c6d);
    return Math.imul(bits ^ (bits >>> 12), 0x297a2d39) >>> 0;
  };
  return {
    order_id: 5_000_000_000 + number,
    customer_id: mix(1) % 2_000_000,
    session: [2, 3, 4]
      .map((salt) =>
        mix(salt << 24)
          .toString(16)
          .padStart(8, '0'),
      )
      .join('-'),
    status: STATUSES[(mix(5) >>> 8) % STATUSES.length],
    product: [6, 7, 8].map((salt) => WORDS[(mix(salt << 24) >>> 8) % WORDS.length]).join(' '),
    quantity: 1 + ((mix(9) >>> 8) % 12),
    price: 100 + ((mix(10) >>> 8) % 99_900),
    is_gift: (mix(11) >>> 8) % 10 === 0,
    coupon: (mix(12) >>> 8) % 4 === 0 ? `SAVE${mix(13) % 50}` : null,
    created_at: Date.UTC(2026, 0) + number * 37,
  };
}

/** Gives the topic's name. It is filled once, and kept with the cluster. */
export async function ensureTopic(
  kafka: KafkaCluster,
  format: 'json' | 'avro',
  schemaId: number,
): Promise<string> {
  const topic = `orders-${format}-${RECORDS}`;
  const marker = join(kafka.directory, `${topic}.filled`);
  if (existsSync(marker)) return topic;
  const admin = new Admin({ clientId: 'bench', bootstrapBrokers: kafka.bootstrap.split(',') });
  if ((await admin.listTopics()).includes(topic)) await admin.deleteTopics({ topics: [topic] });
  const configs = [{ name: 'retention.ms', value: '-1' }];
  await admin.createTopics({ topics: [topic], partitions: PARTITIONS, replicas: 1, configs });
  await admin.close();

  const type = avro.Type.forSchema(AVRO_SCHEMA as never);
  const header = Buffer.from([0, 0, 0, 0, schemaId]).toString('latin1');
  const encode = ({ price, created_at: ms, ...rest }: ReturnType<typeof makeOrder>): string => {
    if (format === 'json') return JSON.stringify({ ...rest, price: price / 100, created_at: new Date(ms) });
    const cents = Buffer.from([price >> 16, price >> 8, price]);
    return header + type.toBuffer({ ...rest, price: cents, created_at: ms * 1000 }).toString('latin1');
  };
  const flags = ['-P', '-b', kafka.bootstrap, '-t', topic, '-K', AFTER_KEY, '-D', AFTER_VALUE];
  const settings = ['batch.size=16384', 'linger.ms=100', 'enable.idempotence=true'].flatMap((each) => [
    '-X',
    each,
  ]);
  const kcat = spawn('kcat', [...flags, ...settings], { stdio: ['pipe', 'inherit', 'inherit'] });
  for (let number = 0; number < RECORDS;) {
    let chunk = '';
    for (const end = Math.min(RECORDS, number + 200); number < end; number++) {
      const order = makeOrder(number);
      chunk += `${order.customer_id}${AFTER_KEY}${encode(order)}${AFTER_VALUE}`;
    }
    if (!kcat.stdin.write(chunk, format === 'json' ? 'utf8' : 'latin1')) await once(kcat.stdin, 'drain');
  }
  kcat.stdin.end();
  if ((await once(kcat, 'close'))[0] !== 0) throw new Error(`kcat could not fill ${topic}.`);
  writeFileSync(marker, '');
  return topic;
}
