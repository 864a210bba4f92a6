// Readers that we did not write.
import { Readable } from 'node:stream';
import avsc from 'avsc';
import { decompress } from 'fzstd';
import { uncompressSync } from 'snappy';
import { getScalar } from '../../core/batch/types.ts';
import { duckValues, saved } from '../support/formats.ts';
import { TYPES } from '../support/tables.ts';

const exactLong = avsc.types.LongType.__with({
  fromBuffer: (bytes) => bytes.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(value).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === 'bigint',
  compare: (left, right) => Number(left - right),
});
const typeHook = (schema) => ((schema.type ?? schema) === 'long' ? exactLong : undefined);

export async function readWithAvsc(bytes) {
  let schema;
  const decoder = new avsc.streams.BlockDecoder({
    codecs: {
      ...avsc.streams.BlockDecoder.getDefaultCodecs(),
      zstandard: (block, done) => done(null, Buffer.from(decompress(block))),
      snappy: (block, done) => done(null, uncompressSync(block.subarray(0, -4))),
    },
    parseHook: (parsed) => avsc.Type.forSchema((schema = parsed), { typeHook }),
  });
  const records = await Readable.from([bytes]).pipe(decoder).toArray();
  return { schema, records };
}

function asValue(type, value) {
  if (value === null) return null;
  if (type.kind === 'list') return value.map((item) => asValue(type.element, item));
  return type.kind === 'decimal'
    ? BigInt.asIntN(value.length * 8, BigInt(`0x${value.toString('hex')}`))
    : value;
}

const CSV_TYPES = {
  boolean: 'BOOLEAN',
  int8: 'TINYINT',
  int16: 'SMALLINT',
  int32: 'INTEGER',
  int64: 'BIGINT',
  float32: 'FLOAT',
  float64: 'DOUBLE',
  date: 'DATE',
  decimal: 'DECIMAL',
};

const spellCsvType = ({ kind, precision, scale }) =>
  CSV_TYPES[kind] + (precision ? `(${precision},${scale})` : '');

async function readCsv(bytes, fields, codec) {
  const columns = fields.map(({ name, type }) => `${name}: '${spellCsvType(type)}'`);
  const options = `auto_detect = false, header = false, nullstr = 'null', compression = '${codec}'`;
  return duckValues(`FROM read_csv('${saved(bytes)}', columns = {${columns}}, ${options})`);
}

function readJson(bytes, fields, codec) {
  const spell = (type) => {
    if (type.kind === 'list') return `${spell(type.element)}[]`;
    if (type.kind === 'timestamp') return type.utc ? 'TIMESTAMPTZ' : 'TIMESTAMP';
    return type.kind === 'string' ? 'VARCHAR' : spellCsvType(type);
  };
  const columns = fields.map(({ name, type }) => `${name}: '${spell(type)}'`);
  const options = `format = 'newline_delimited', compression = '${codec.replace('none', 'uncompressed')}'`;
  return duckValues(`FROM read_json('${saved(bytes)}', columns = {${columns}}, ${options})`);
}

/** For each format: the types and codecs that its reader knows, and a file's rows as it reads them. */
export const OUTSIDE_READERS = {
  parquet: { types: TYPES, read: (bytes) => duckValues(`FROM '${saved(bytes)}'`) },
  avro: {
    types: TYPES,
    async read(bytes, fields) {
      const { records } = await readWithAvsc(bytes);
      return records.map((record) => fields.map(({ name, type }) => asValue(type, record[name])));
    },
  },
  // The text suite has DuckDB read strings, which need care with its quoting.
  text: {
    types: TYPES.filter(({ kind }) => kind in CSV_TYPES),
    codecs: ['none', 'gzip', 'zstd'],
    read: readCsv,
  },
  // DuckDB knows no Base64 here, and reads a decimal through a double. Spark reads both in test/interop.
  jsonlines: {
    types: TYPES.filter((type) => getScalar(type).kind !== 'binary' && !(getScalar(type).precision > 15)),
    codecs: ['none', 'gzip', 'zstd'],
    read: readJson,
  },
  // npm has no reader of ORC. pyarrow reads random tables of it in test/interop/orc.test.ts.
  orc: null,
  // Only Hadoop reads these. The format's own suite holds its bytes against Sqoop's layout.
  sequencefile: null,
};
