import type { ByteSource } from '../batch/bytes.ts';
import { SluiceError } from '../support/errors.ts';
import type { Codec } from '../formats/format.ts';
import type { DataFile, Layout } from './record.ts';

/**
 * The layout by which a file is read exactly as Sluice writes. Undefined for a file that describes itself or that
 * someone else saved, which is read as users' files are.
 */
export async function writtenLayout(file: DataFile, source: ByteSource): Promise<Layout | undefined> {
  const { recorded, ifCopy } = file;
  if (!ifCopy) return recorded?.layout;
  const found = await (await import('../formats/detect.ts')).detectFormat(source);
  if (found.name !== ifCopy.format.name) return undefined;
  if (found.name === 'text' && (await wasEdited(source, found.codec, ifCopy))) return undefined;
  return { ...ifCopy, format: { ...ifCopy.format, ...found } };
}

/** A BOM and a header are what an exact reading could take for data. Whatever else does not fit is an error to it. */
async function wasEdited(source: ByteSource, codec: Codec, { format, fields }: Layout): Promise<boolean> {
  const start = await startOf(source, codec);
  if (start.startsWith('\ufeff')) return true;
  const { lineSeparator = '\n', fieldSeparator = ',' } = format.dialect ?? {};
  const firstRow = start.split(lineSeparator, 1)[0].split(fieldSeparator);
  if (spelling(firstRow) !== spelling(fields.map(({ name }) => name))) return false;
  if (fields.some(({ type }) => type.kind !== 'string' && type.kind !== 'binary')) return true;
  throw new SluiceError(
    'BAD_FILE',
    `${source.name} was copied or replaced since its commit, so its first line, which spells the column names, may be a header or a row.`,
    'If it is a header, remove it. If it is a row, move it to the end of the file.',
  );
}

async function startOf(source: ByteSource, codec: Codec): Promise<string> {
  const { decompressed } = await import('../formats/hadoop-codecs.ts');
  for await (const chunk of decompressed(source, codec)) return Buffer.from(chunk).toString();
  return '';
}

/** The same for any order, letter case and quoting of the names. */
function spelling(names: string[]): string {
  return names
    .map((name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, ''))
    .sort()
    .join();
}
