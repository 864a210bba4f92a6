import { quoted, SluiceError } from '../../core/support/errors.ts';
import type { Codec, FormatName } from '../../core/formats/format.ts';
import type { FlagName } from '../flags/table.ts';
import { type Options, refusal } from '../options.ts';
import { parseDelimiter, unescapeJava } from './text.ts';

/** What Sqoop and Hive call each format, in Sqoop's order of precedence. */
const FORMAT_NAMES: { format: FormatName; flag: FlagName; stored: RegExp; codecKey?: string }[] = [
  { format: 'parquet', flag: 'as-parquetfile', stored: /^parquet(file)?$/i, codecKey: 'parquet.compression' },
  { format: 'orc', flag: 'as-orcfile', stored: /^orc(file)?$/i, codecKey: 'orc.compress' },
  { format: 'avro', flag: 'as-avrodatafile', stored: /^avro(file)?$/i, codecKey: 'avro.output.codec' },
  { format: 'text', flag: 'as-textfile', stored: /^textfile$/i },
  { format: 'sequencefile', flag: 'as-sequencefile', stored: /^sequencefile$/i },
  { format: 'jsonlines', flag: 'as-jsonlines', stored: /^jsonfile$/i },
];

const CODEC_NAMES: [Codec, ...aliases: string[]][] = [
  ['none', 'null', 'uncompressed'],
  ['gzip'],
  ['deflate', 'default', 'zlib'],
  ['snappy'],
  ['zstd', 'zstandard'],
];

export function readFormat(options: Options): FormatName | undefined {
  const [first, ...others] = FORMAT_NAMES.filter(({ flag }) => options.has(flag));
  if (first) options.warnUnused(`beside --${first.flag}`, ...others.map(({ flag }) => flag));
  return first?.format;
}

export function readCompression(options: Options, format?: FormatName): Codec | 'default' | undefined {
  const { properties } = options;
  const byHadoop = properties.get('mapreduce.output.fileoutputformat.compress')?.toLowerCase() === 'true';
  const ownKey = FORMAT_NAMES.find((each) => each.format === format)?.codecKey;
  const own = options.filled('compression-codec') ?? (ownKey && properties.get(ownKey));
  if (own !== undefined) return codecNamed(own);
  if (!byHadoop && !options.has('compress')) return undefined;
  const name = properties.get('mapreduce.output.fileoutputformat.compress.codec');
  if (name !== undefined) return codecNamed(name);
  return options.has('compress') || format === 'parquet' ? 'default' : 'deflate';
}

function codecNamed(name: string): Codec {
  const short = name.trim().replace(/^org\.apache\.hadoop\.io\.compress\.(\w+)Codec$/i, '$1');
  const found = CODEC_NAMES.find((names) => names.includes(short.toLowerCase().replace(/codec$/, '')));
  if (found) return found[0];
  throw refusal(`The codec ${quoted(name)}`, 'Use gzip, deflate, snappy, zstd or none.');
}

/** Reads `--hcatalog-storage-stanza`, and refuses any clause that it does not apply. */
export function parseStanza(stanza: string) {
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
    `\\(\\s*['"](?:parquet\\.compression|orc\\.compress|avro\\.output\\.codec)['"]\\s*=\\s*['"](\\w+)['"]\\s*\\)`,
  );
  take('row format delimited', '');
  const stored = take('stored as', '(\\w+)');
  const format = FORMAT_NAMES.find((each) => each.stored.test(stored ?? ''))?.format;
  if (stored !== undefined && !format) {
    throw new SluiceError(
      'UNSUPPORTED',
      `STORED AS ${stored.toUpperCase()} is refused: Sluice writes Parquet, ORC, text, Avro and SequenceFile. Use --hcatalog-storage-stanza "stored as parquet".`,
    );
  }
  if (rest.trim() !== '') {
    const why = 'It takes STORED AS, ROW FORMAT DELIMITED, LOCATION and a compression property.';
    throw refusal(`${quoted(rest.trim())} in --hcatalog-storage-stanza`, why);
  }
  const delimited = Object.values(text).some((character) => character !== undefined);
  const compression = codec === undefined ? undefined : codecNamed(codec);
  return { format: format ?? (delimited ? 'text' : undefined), compression, location, text };
}
