import { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { Format } from '../format.ts';
import { compressInto, HADOOP_CODECS, sniffCodec, SUFFIXES } from '../hadoop-codecs.ts';
import { getDialect } from './dialect.ts';
import { RowEncoder } from './encode.ts';
import { needsDecoding } from './encoding.ts';
import { readText } from './read.ts';
import { cutText } from './sections.ts';
import { parseDialect, describeSerDe } from './serde.ts';
import { requireDialect, wasEdited } from './unrecorded.ts';

const WRITE_BYTES = 512 * 1024;

export const format: Format = {
  codecs: HADOOP_CODECS,
  compressed: 'gzip',
  suffix: (codec) => SUFFIXES[codec],
  recognize: async (file) => (await sniffCodec(file)) ?? 'none',
  wasEdited,
  requireDialect,

  parseDialect,
  hiveStorage: ({ dialect }, fields) => ({
    inputFormat: 'org.apache.hadoop.mapred.TextInputFormat',
    outputFormat: 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat',
    ...describeSerDe(dialect, fields),
    tableParameters: {
      classification: 'csv',
      ...(dialect?.headerLines && { 'skip.header.line.count': String(dialect.headerLines) }),
    },
  }),

  async openWriter(fileFormat, fields, sink) {
    const dialect = getDialect(fileFormat);
    const encoder = new RowEncoder(dialect, fields);
    const stream = await compressInto(sink, fileFormat.codec);
    const out = new ByteBuffer();
    // A table that skips a header would otherwise lose its first rows.
    const header = `${fields.map(({ name }) => name.replace(/[\r\n]/g, ' ')).join(dialect.fieldSeparator)}\n`;
    out.append(Buffer.from(header.repeat(dialect.headerLines ?? 0)));
    return {
      async write(batch) {
        for (let row = 0; row < batch.rows;) {
          if (out.length >= WRITE_BYTES) {
            await stream.write(out.contents());
            out.length = 0;
          }
          row = encoder.encode(batch, row, batch.rows, out, WRITE_BYTES);
        }
      },
      finish: () => stream.end(out.contents()),
    };
  },

  async sections(file, fileFormat, bytes) {
    const dialect = getDialect(fileFormat);
    const isPlain = fileFormat.codec === 'none' && !needsDecoding(dialect.encoding);
    const cuttable = file.size > bytes && isPlain && !(await sniffCodec(file));
    return cuttable ? cutText(file, dialect, bytes) : [{ start: 0, end: file.size }];
  },

  read: readText,
};
