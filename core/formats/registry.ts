import type { ByteSource } from '../batch/bytes.ts';
import type { HiveStorage } from '../batch/hive-storage.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { avro } from './avro/traits.ts';
import type { FileFormat, Format, FormatName, FormatTraits } from './format.ts';
import { jsonlines } from './jsonlines/traits.ts';
import { orc } from './orc/traits.ts';
import { parquet } from './parquet/traits.ts';
import { sequencefile } from './sequencefile/traits.ts';
import { text } from './text/traits.ts';

/** In the order in which they are offered a file. Text takes any, so it stays last. */
export const FORMATS: Record<FormatName, FormatTraits> = {
  sequencefile,
  avro,
  parquet,
  orc,
  jsonlines,
  text,
};
export const DEFAULT_FORMAT: FormatName = 'parquet';

const NAMES = Object.keys(FORMATS) as FormatName[];

/** On demand, so that a run pays the start-up time of its own format only. */
export async function loadFormat(name: FormatName): Promise<Format> {
  return (await FORMATS[name].load()).format;
}

/** `expected` is what the settings or the file's surroundings say. It decides only among the formats that are text. */
export async function detectFormat(
  file: ByteSource,
  expected?: FormatName,
): Promise<Pick<FileFormat, 'name' | 'codec'>> {
  const magic = file.size < 4 ? '' : (await file.read(0, 4)).toString('latin1');
  for (const name of NAMES) {
    if (expected && FORMATS[expected].isText && FORMATS[name].isText)
      return { name: expected, codec: (await (await loadFormat('text')).recognize(file))! };
    const codec = FORMATS[name].claims(magic, file.name) && (await (await loadFormat(name)).recognize(file));
    if (codec) return { name, codec };
  }
  throw new Error(`No format takes ${file.name}.`);
}

export function nameTableFormat({ serde, inputFormat }: HiveStorage): FormatName | undefined {
  return NAMES.find((name) => FORMATS[name].hiveClasses.test(`${serde} ${inputFormat}`));
}

/** How to read and write the files of a catalog table that others made. */
export async function detectTableFormat(storage: HiveStorage): Promise<FileFormat> {
  const { serde, inputFormat } = storage;
  const name = nameTableFormat(storage);
  if (!name) {
    const problem = `The table is stored with ${quoted(serde)} and ${quoted(inputFormat)}.`;
    throw new SluiceError('UNSUPPORTED', problem, `Use a table in one of the formats ${NAMES.join(', ')}.`);
  }
  const { codecs, parseCodec, parseDialect, requireReadable } = await loadFormat(name);
  requireReadable?.(storage);
  return { name, codec: parseCodec?.(storage) ?? codecs[0], dialect: parseDialect?.(storage) };
}

/** The format of a target's files. */
export function getFileFormat(format: FormatName | 'iceberg' | undefined): FormatName | undefined {
  return format === 'iceberg' ? 'parquet' : format;
}
