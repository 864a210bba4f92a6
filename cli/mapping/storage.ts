import { quoted, SluiceError } from '../../core/support/errors.ts';
import type { Codec, FormatName, TextOptions } from '../../core/formats/format.ts';
import type { Options } from '../options.ts';
import { parseDelimiter, unescapeJava } from './text.ts';

// In Sqoop's order of precedence.
const FORMAT_FLAGS = [
  ['as-parquetfile', 'parquet'],
  ['as-avrodatafile', 'avro'],
  ['as-textfile', 'text'],
  ['as-sequencefile', 'sequencefile'],
] as const;

const CODECS = new Map<string, Codec>([
  ['none', 'none'],
  ['null', 'none'],
  ['uncompressed', 'none'],
  ['gzip', 'gzip'],
  ['deflate', 'deflate'],
  ['default', 'deflate'],
  ['snappy', 'snappy'],
  ['zstd', 'zstd'],
  ['zstandard', 'zstd'],
]);

const STORED_AS = new Map<string, FormatName>([
  ['parquet', 'parquet'],
  ['parquetfile', 'parquet'],
  ['textfile', 'text'],
  ['avro', 'avro'],
  ['avrofile', 'avro'],
  ['sequencefile', 'sequencefile'],
]);

export function readFormat(options: Options): FormatName | undefined {
  const [first, ...others] = FORMAT_FLAGS.filter(([flag]) => options.has(flag));
  if (first) options.warnUnused(`beside --${first[0]}`, ...others.map(([flag]) => flag));
  return first?.[1];
}

export function readCompression(options: Options, format?: FormatName): Codec | 'default' | undefined {
  const { properties } = options;
  const byHadoop = properties.get('mapreduce.output.fileoutputformat.compress')?.toLowerCase() === 'true';
  const name =
    options.filled('compression-codec') ??
    (format === 'parquet' ? properties.get('parquet.compression') : undefined) ??
    (format === 'avro' ? properties.get('avro.output.codec') : undefined) ??
    (byHadoop || options.has('compress')
      ? properties.get('mapreduce.output.fileoutputformat.compress.codec')
      : undefined);
  if (name !== undefined) return codecNamed(name);
  if (options.has('compress')) return 'default';
  if (byHadoop) return format === 'parquet' ? 'default' : 'deflate';
  return undefined;
}

function codecNamed(name: string): Codec {
  const short = name.trim().replace(/^org\.apache\.hadoop\.io\.compress\.(\w+)Codec$/i, '$1');
  const codec = CODECS.get(short.toLowerCase().replace(/codec$/, ''));
  if (codec) return codec;
  throw new SluiceError(
    'UNSUPPORTED',
    `The codec ${quoted(name)} is refused. Use gzip, deflate, snappy, zstd or none.`,
  );
}

export interface Stanza {
  format?: FormatName;
  compression?: Codec;
  location?: string;
  text: TextOptions;
}

/** Reads `--hcatalog-storage-stanza`, and refuses any clause that it does not apply. */
export function parseStanza(stanza: string): Stanza {
  let rest = stanza.replace(/;\s*$/, '');
  const take = (words: string, value = `(?:'(.*?)'|"(.*?)")`): string | undefined => {
    const match = new RegExp(`\\b${words.replaceAll(' ', '\\s+')}\\s*${value}`, 'is').exec(rest);
    if (match) rest = rest.replace(match[0], ' ');
    return match?.slice(1).find((group) => group !== undefined);
  };
  const delimiter = (words: string): string | undefined => {
    const text = take(words);
    return text === undefined ? undefined : parseDelimiter(words.toUpperCase(), text);
  };
  const location = take('location');
  const nullToken = take('null defined as');
  const text = {
    fieldSeparator: delimiter('fields terminated by'),
    escape: delimiter('escaped by'),
    lineSeparator: delimiter('lines terminated by'),
    nullString: nullToken && unescapeJava(nullToken),
    nullNonString: nullToken && unescapeJava(nullToken),
  };
  const codec = take(
    'tblproperties',
    `\\(\\s*['"](?:parquet\\.compression|avro\\.output\\.codec)['"]\\s*=\\s*['"](\\w+)['"]\\s*\\)`,
  );
  take('row format delimited', '');
  const stored = take('stored as', '(\\w+)');
  const format = STORED_AS.get(stored?.toLowerCase() ?? '');
  if (stored !== undefined && !format) {
    throw new SluiceError(
      'UNSUPPORTED',
      `STORED AS ${stored.toUpperCase()} is refused: Sluice writes Parquet, text, Avro and SequenceFile. Use --hcatalog-storage-stanza "stored as parquet".`,
    );
  }
  if (rest.trim() !== '') {
    throw new SluiceError(
      'UNSUPPORTED',
      `${quoted(rest.trim())} in --hcatalog-storage-stanza is refused. It takes STORED AS, ROW FORMAT DELIMITED, LOCATION and a compression property.`,
    );
  }
  const delimited = Object.values(text).some((character) => character !== undefined);
  return {
    format: format ?? (delimited ? 'text' : undefined),
    compression: codec === undefined ? undefined : codecNamed(codec),
    location,
    text,
  };
}
