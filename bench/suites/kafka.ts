// Topics into Parquet. Every contestant writes the same columns: the fields, and each record's place, time and key.
import { mkdirSync } from 'node:fs';
import { type KafkaCluster, startKafka, stopKafka } from '../../test/kafka/support/cluster.ts';
import { startSchemaRegistry } from '../../test/kafka/support/schema-registry.ts';
import { requireSameRows } from '../compare.ts';
import {
  freshOutput,
  measure,
  type Measurement,
  median,
  node,
  shell,
  sizeMb,
  sluice,
  writing,
} from '../measure.ts';
import { openSpark, type Spark } from '../peers/spark.ts';
import { place } from '../sources.ts';
import type { Results } from '../suite.ts';
import { AVRO_SCHEMA, ensureTopic, FIELDS, PARTITIONS, RECORDS } from './kafka-topics.ts';

const SPARK_PACKAGES = ['spark-sql-kafka-0-10', 'spark-avro'].map(
  (name) => `org.apache.spark:${name}_2.13:4.1.4`,
);
const COLUMNS: [string, string][] = [
  ...FIELDS.map(([name, , , type]): [string, string] => [name, type]),
  ['_kafka_topic', 'STRING'],
  ['_kafka_partition', 'INT'],
  ['_kafka_offset', 'BIGINT'],
  ['_kafka_timestamp', 'TIMESTAMP'],
  ['_kafka_key', 'STRING'],
];

export async function kafka({ group, row }: Results): Promise<void> {
  const cluster = await startKafka({ brokers: 1, directory: place('kafka'), javaOptions: ['-Xmx1g'] });
  const [registry, spark] = [await startSchemaRegistry(), openSpark(SPARK_PACKAGES)];
  try {
    const schemaId = registry.register('orders-value', AVRO_SCHEMA);
    for (const format of ['json', 'avro'] as const) {
      const topic = await ensureTopic(cluster, format, schemaId);
      const typed =
        format === 'avro'
          ? ['--schema-registry', registry.url]
          : ['--value-schema', FIELDS.map(([name, , type]) => `${name}=${type}`).join()];
      const reading = [
        'import',
        '--connect',
        `kafka://${cluster.bootstrap}`,
        '--topic',
        topic,
        '--as-parquetfile',
      ];
      const run = (name: string, flags: string[], repeats?: number) =>
        writing(
          name,
          (directory) => measure(sluice(...reading, '--target-dir', directory, ...flags)),
          repeats,
        );
      group(`${RECORDS.toLocaleString('en')} ${format === 'json' ? 'JSON' : 'Avro'} records from Kafka`);
      row('Sluice', await run('sluice', [...typed, '-m', '2']));
      row('Spark', typeof spark === 'string' ? spark : await sparkImport(spark, cluster, topic, format));
      if (typeof spark !== 'string') await requireSameRecords('spark');
      if (format === 'json') {
        row('kcat into DuckDB', await duckdbPipes(cluster, topic));
        await requireSameRecords('duckdb');
        row('Sluice, types inferred', await run('other', ['-m', '2']));
      }
      row('Sluice, one worker', await run('other', [...typed, '-m', '1'], 1));
      row(
        'Sluice, one worker merging by key',
        await run('other', [...typed, '-m', '1', '--merge-key', '_kafka_key'], 1),
      );
      row(
        'kcat alone',
        await median(() => measure(...inLanes((partition) => kcat(cluster, topic, partition, '%s'))), 1),
      );
    }
  } finally {
    registry.close();
    if (typeof spark !== 'string') spark.stop();
    await stopKafka(cluster);
  }
}

async function sparkImport(
  spark: Spark,
  { bootstrap }: KafkaCluster,
  topic: string,
  format: string,
): Promise<Measurement> {
  const value =
    format === 'json'
      ? `from_json(CAST(value AS STRING), '${FIELDS.map(([name, , , type]) => `${name} ${type}`).join()}')`
      : `from_avro(substring(value, 6), '${JSON.stringify(AVRO_SCHEMA)}', map())`;
  const view = `CREATE OR REPLACE TEMPORARY VIEW records USING kafka OPTIONS (kafka.bootstrap.servers '${bootstrap}', subscribe '${topic}',
    kafka.isolation.level 'read_committed', kafka.max.partition.fetch.bytes '8388608', kafka.max.poll.records '10000', kafka.receive.buffer.bytes '-1')`;
  const select = `SELECT fields.*, topic _kafka_topic, partition _kafka_partition, offset _kafka_offset, timestamp _kafka_timestamp,
    CAST(key AS STRING) _kafka_key FROM (SELECT ${value} fields, * FROM records)`;
  const took = await spark.warm(() => [
    { sql: 'SET spark.sql.parquet.outputTimestampType = TIMESTAMP_MICROS' },
    { sql: view },
    { sql: `INSERT OVERWRITE DIRECTORY '${freshOutput('spark')}' USING parquet ${select}` },
  ]);
  return { ...took, outputMb: sizeMb(place('output', 'spark')) };
}

/** Two partitions are read at a time. */
function inLanes(command: (partition: number) => string): string[] {
  const partitions = [...Array(PARTITIONS).keys()];
  return [0, 1].map(
    (lane) =>
      `(${partitions
        .filter((each) => each % 2 === lane)
        .map(command)
        .join(' && ')})`,
  );
}

/** With its default pause, kcat stands still for a second whenever its queue is full. */
function kcat({ bootstrap }: KafkaCluster, topic: string, partition: number, format: string): string {
  const settings = [
    'fetch.wait.max.ms=10',
    'fetch.message.max.bytes=4194304',
    'queued.min.messages=1000000',
    'queued.max.messages.kbytes=1048576',
  ];
  const flags = [
    '-C',
    '-e',
    '-q',
    '-b',
    bootstrap,
    '-t',
    topic,
    '-p',
    String(partition),
    '-f',
    `${format}\\n`,
  ];
  return shell(['kcat', ...flags, ...settings.flatMap((each) => ['-X', each])]);
}

function duckdbPipes(cluster: KafkaCluster, topic: string): Promise<Measurement> {
  const fields = FIELDS.map(
    ([name, , , type]) => `${name} ${type.replace('TIMESTAMP', 'TIMESTAMPTZ')}`,
  ).join();
  const input = `read_ndjson('/dev/stdin', columns = {o: 'BIGINT', t: 'BIGINT', k: 'STRING', v: 'STRUCT(${fields})'})`;
  return writing('duckdb', (directory) => {
    mkdirSync(directory);
    const pipe = (partition: number): string => {
      const select = `SELECT v.*, '${topic}' _kafka_topic, ${partition} _kafka_partition, o _kafka_offset,
        make_timestamptz(t * 1000) _kafka_timestamp, k _kafka_key FROM ${input}`;
      const records = kcat(cluster, topic, partition, '{"o":%o,"t":%T,"k":"%k","v":%s}');
      return `${records} | ${node('bench/peers/duckdb.mjs', '1', `COPY (${select}) TO '${directory}/part-${partition}.parquet'`)}`;
    };
    return measure(...inLanes(pipe)).then(({ peakMb: _summed, ...took }) => took);
  });
}

function requireSameRecords(peer: string): Promise<void> {
  return requireSameRows(
    { columns: COLUMNS, rows: RECORDS },
    place('output', 'sluice'),
    place('output', peer),
  );
}
