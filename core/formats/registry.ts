import type { ByteSource } from '../batch/bytes.ts';
import type { HiveStorage } from '../batch/hive-storage.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { avro } from './avro/traits.ts';
import type { FileFormat, Format, FormatName, FormatTraits } from './format.ts';
import { parquet } from './parquet/traits.ts';
import { sequencefile } from './sequencefile/traits.ts';
import { text } from './text/traits.ts';

/** In the order in which they are offered a file. Text takes any, so it stays last. */
export const FORMATS: Record<FormatName, FormatTraits> = { sequencefile, avro, parquet, text };
export const DEFAULT_FORMAT: FormatName = 'parquet';

const NAMES = Object.keys(FORMATS) as FormatName[];

/** On demand, so that a run pays the start-up time of its own format only. */
export async function loadFormat(name: FormatName): Promise<Format> {
  return (await FORMATS[name].load()).format;
}

export async function detectFormat(file: ByteSource): Promise<Pick<FileFormat, 'name' | 'codec'>> {
  const magic = file.size < 4 ? '' : (await file.read(0, 4)).toString('latin1');
  for (const name of NAMES) {
    const codec = FORMATS[name].claims(magic, file.name) && (await (await loadFormat(name)).recognize(file));
    if (codec) return { name, codec };
  }
  throw new Error(`No format takes ${file.name}.`);
}

/** How to read and write the files of a catalog table that others made. */
export async function detectTableFormat(storage: HiveStorage): Promise<FileFormat> {
  const { serde, inputFormat } = storage;
  const name = NAMES.find((each) => FORMATS[each].hiveClasses.test(`${serde} ${inputFormat}`));
  if (!name) {
    const problem = `The table is stored with ${quoted(serde)} and ${quoted(inputFormat)}.`;
    throw new SluiceError('UNSUPPORTED', problem, `Use a table in one of the formats ${NAMES.join(', ')}.`);
  }
  const { codecs, parseDialect } = await loadFormat(name);
  return { name, codec: codecs[0], dialect: parseDialect?.(storage) };
}

/** The format of a target's files. */
export function getFileFormat(format: FormatName | 'iceberg' | undefined): FormatName | undefined {
  return format === 'iceberg' ? 'parquet' : format;
}
