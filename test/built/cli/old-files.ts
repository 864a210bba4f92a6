// Files in the forms that Sqoop and Hive write. Each has one row, whose id is 1.
import { buffer } from 'node:stream/consumers';
import avro from 'avsc';
import { parquetMetadata } from 'hyparquet';
import { ByteWriter } from 'hyparquet-writer';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { writeRows } from '../../support/formats.ts';

const SQL_TYPES = { day: '91', clock: '92', at: '93' };

/** `values` are milliseconds for any of `day`, `clock` and `at`. */
export function sqoopSequenceFile(values) {
  const number = (size, value) =>
    Buffer.from(
      BigInt.asUintN(size * 8, BigInt(value))
        .toString(16)
        .padStart(size * 2, '0'),
      'hex',
    );
  const present = Buffer.of(0);
  const columns = Object.entries(values).flatMap(([name, ms]) => [
    present,
    number(8, ms),
    ...(name === 'at' ? [number(4, 0)] : []),
  ]);
  const record = Buffer.concat([number(8, 0), present, number(4, 1), ...columns]);
  const classes = ['org.apache.hadoop.io.LongWritable', 't'].map(
    (name) => String.fromCharCode(name.length) + name,
  );
  const header = Buffer.concat([Buffer.from(`SEQ\x06${classes.join('')}`), Buffer.alloc(22)]);
  return Buffer.concat([header, number(4, record.length), number(4, 8), record]);
}

export function avroFile(schema, record) {
  return buffer(
    new avro.streams.BlockEncoder({ type: 'record', name: 't', ...schema }).end({ id: 1, ...record }),
  );
}

const optional = (name, type, more = {}) => ({ name, type: ['null', type], default: null, ...more });

export function sqoopAvro(values) {
  const fields = Object.keys(values).map((name) => optional(name, 'long', { sqlType: SQL_TYPES[name] }));
  return avroFile({ fields: [optional('id', 'int', { sqlType: '4' }), ...fields] }, values);
}

export function hiveAvro(at) {
  const fields = [optional('id', 'int'), optional('at', { type: 'long', logicalType: 'timestamp-millis' })];
  return avroFile({ namespace: 'default', fields }, { at });
}

/** No other writer at hand makes INT96, so the pages are Sluice's. The footer is made over into Hive's. */
export async function hiveParquet(at, keys = {}) {
  const fields = [
    { name: 'id', type: { kind: 'int32' } },
    { name: 'at', type: { kind: 'timestamp', utc: true } },
  ];
  const bytes = await writeRows({ name: 'parquet', codec: 'none', legacy: true }, fields, [
    [1, BigInt(at) * 1000n],
  ]);
  const metadata = parquetMetadata(new Uint8Array(bytes).buffer);
  metadata.schema[0].name = 'hive_schema';
  metadata.created_by = 'parquet-mr version 1.8.1';
  metadata.key_value_metadata = Object.entries(keys).map(([key, value]) => ({ key, value }));
  const footer = new ByteWriter();
  writeMetadata(footer, metadata);
  return Buffer.concat([
    bytes.subarray(0, -8 - metadata.metadata_length),
    Buffer.from(footer.getBuffer()),
    Buffer.from('PAR1'),
  ]);
}
