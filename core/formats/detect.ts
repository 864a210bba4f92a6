import type { ByteSource } from '../batch/bytes.ts';
import type { HiveStorage } from '../batch/hive-storage.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import type { Codec, FileFormat, TextDialect } from './format.ts';
import { sniffCodec } from './hadoop-codecs.ts';
import { readHeader, SEQUENCE_MAGIC } from './sequencefile/header.ts';
import { dialectOfSerDe, SERDE } from './text/serde.ts';

const AVRO_HEADER_BYTES = 1024 * 1024;

/** A file's format by its content. Parquet compresses each column by itself, so its codec is just the usual one. */
export async function detectFormat(file: ByteSource): Promise<Pick<FileFormat, 'name' | 'codec'>> {
  const text = async (start: number, end: number) =>
    (await file.read(start, Math.min(end, file.size))).toString('latin1');
  const magic = file.size < 4 ? '' : await text(0, 4);
  if (magic === SEQUENCE_MAGIC) return { name: 'sequencefile', codec: (await readHeader(file)).codec };
  if (magic === 'Obj\x01') {
    const codec =
      /avro\.codec.(deflate|snappy|zstandard)/s.exec(await text(0, AVRO_HEADER_BYTES))?.[1] ?? 'none';
    return { name: 'avro', codec: codec === 'zstandard' ? 'zstd' : (codec as Codec) };
  }
  // Text can start with these letters too.
  const isParquet =
    /\.parquet$/i.test(file.name) || (magic === 'PAR1' && (await text(file.size - 4, file.size)) === 'PAR1');
  if (isParquet) return { name: 'parquet', codec: 'snappy' };
  return { name: 'text', codec: (await sniffCodec(file)) ?? 'none' };
}

/** How to read and write the files of a catalog table that others made. */
export function formatOfStorage({
  inputFormat,
  serde,
  serdeParameters,
  tableParameters,
}: HiveStorage): FileFormat {
  if (serde.endsWith('.ParquetHiveSerDe')) return { name: 'parquet', codec: 'snappy' };
  if (serde.endsWith('.AvroSerDe')) return { name: 'avro', codec: 'none' };
  const parameters: Record<string, string | undefined> = { ...serdeParameters, ...tableParameters };
  const name = inputFormat.endsWith('.TextInputFormat')
    ? 'text'
    : inputFormat.endsWith('.SequenceFileInputFormat')
      ? 'sequencefile'
      : undefined;
  const dialect =
    serde === SERDE
      ? dialectOfSerDe(parameters)
      : serde.endsWith('.OpenCSVSerde')
        ? csvDialect(parameters)
        : undefined;
  if (!name || !dialect) {
    throw new SluiceError(
      'UNSUPPORTED',
      `The table is stored with ${quoted(serde)} and ${quoted(inputFormat)}.`,
      'Use a table of Parquet, Avro, delimited text or SequenceFiles.',
    );
  }
  const unsupported = [
    Number(parameters['skip.footer.line.count']) > 0 && 'skip.footer.line.count',
    !/^utf-?8$/i.test(parameters['serialization.encoding'] ?? 'utf8') && 'serialization.encoding',
  ].find(Boolean);
  if (unsupported)
    throw new SluiceError(
      'UNSUPPORTED',
      `The table sets ${unsupported}, which is not supported.`,
      'Use a table without it.',
    );
  const headerLines = Number(parameters['skip.header.line.count']);
  return { name, codec: 'none', dialect: headerLines > 0 ? { ...dialect, headerLines } : dialect };
}

/** OpenCSVSerde has no NULL but an empty field. */
function csvDialect({
  separatorChar,
  quoteChar,
  escapeChar,
}: Record<string, string | undefined>): TextDialect {
  return {
    style: 'sqoop',
    fieldSeparator: separatorChar?.[0] ?? ',',
    lineSeparator: '\n',
    quote: quoteChar?.[0] ?? '"',
    escape: escapeChar?.[0] ?? '\\',
    nullString: '\\N',
    nullNonString: '',
  };
}
