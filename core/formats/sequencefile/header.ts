import type { ByteSource } from '../../batch/bytes.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { quoted } from '../../support/errors.ts';
import { ByteReader } from '../byte-reader.ts';
import { corruptFile, fileError } from '../errors.ts';
import type { Codec } from '../format.ts';
import { appendInt32, appendText, DataInput, Malformed } from './writable.ts';

const SEQUENCE_MAGIC = 'SEQ\x06';
export const SYNC_BYTES = 16;
export const TEXT_CLASS = 'org.apache.hadoop.io.Text';

const CODEC_PACKAGE = 'org.apache.hadoop.io.compress.';
const CODEC_CLASSES = new Map<string, Codec>([
  ['GzipCodec', 'gzip'],
  ['DefaultCodec', 'deflate'],
  ['DeflateCodec', 'deflate'],
  ['SnappyCodec', 'snappy'],
  ['ZStandardCodec', 'zstd'],
]);
const MAX_HEADER_BYTES = 256 * 1024;

interface Header {
  keyClass: string;
  valueClass: string;
  codec: Codec;
  /** Whether records are compressed together, not one by one. */
  blocks: boolean;
  sync: Buffer;
}

export type StoredHeader = Header & { length: number };

export function encodeHeader({ keyClass, valueClass, codec, blocks, sync }: Header): Buffer {
  const out = new ByteBuffer();
  out.appendAscii(SEQUENCE_MAGIC);
  appendText(out, Buffer.from(keyClass));
  appendText(out, Buffer.from(valueClass));
  const codecClass = [...CODEC_CLASSES.keys()].find((name) => CODEC_CLASSES.get(name) === codec);
  out.append(Buffer.of(codecClass ? 1 : 0, blocks ? 1 : 0));
  if (codecClass) appendText(out, Buffer.from(CODEC_PACKAGE + codecClass));
  appendInt32(out, 0); // no metadata
  out.append(sync);
  return out.contents();
}

export async function readHeader(file: ByteSource): Promise<StoredHeader> {
  const input = new DataInput(await new ByteReader(file, 0, 0).take(Math.min(file.size, MAX_HEADER_BYTES)));
  const text = () => input.take(input.vint()).toString();
  try {
    if (input.take(4).toString('latin1') !== SEQUENCE_MAGIC)
      throw new Malformed('is not that of a SequenceFile of version 6');
    const [keyClass, valueClass] = [text(), text()];
    const [compressed, blocks] = [input.byte() !== 0, input.byte() !== 0];
    const codecClass = compressed ? text() : undefined;
    const codec =
      codecClass === undefined ? 'none' : CODEC_CLASSES.get(codecClass.replace(CODEC_PACKAGE, ''));
    if (!codec) {
      const wayOut = 'Use gzip, deflate, snappy or zstd.';
      throw fileError('UNSUPPORTED', file, ` is compressed with ${quoted(codecClass!)}.`, wayOut);
    }
    for (let entry = input.int32() * 2; entry > 0; entry--) text();
    return { keyClass, valueClass, codec, blocks, sync: input.take(SYNC_BYTES), length: input.at };
  } catch (error) {
    throw error instanceof Malformed ? corruptFile(file, `its header ${error.message}`) : error;
  }
}
