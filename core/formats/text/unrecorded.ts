// What the start of a file tells, where no commit record vouches for it.
import type { ByteSource } from '../../batch/bytes.ts';
import { setting, quoted, SluiceError } from '../../support/errors.ts';
import { fileError } from '../errors.ts';
import type { FileFormat, Format, TextDialect } from '../format.ts';
import { decompressed, sniffCodec } from '../hadoop-codecs.ts';

const SAMPLE_BYTES = 64 * 1024;
const USUAL_SEPARATORS = ['\x01', '\t', '|', ';', ','];

/** A BOM and a header are what an exact reading could take for data. Whatever else does not fit is an error to it. */
export const wasEdited: Format['wasEdited'] = async (file, format, fields) => {
  const start = await readStart(file, format);
  if (start.startsWith('\ufeff')) return true;
  const { lineSeparator = '\n', fieldSeparator = ',' } = format.dialect ?? {};
  const firstRow = start.split(lineSeparator, 1)[0].split(fieldSeparator);
  if (normalizeNames(firstRow) !== normalizeNames(fields.map(({ name }) => name))) return false;
  if (fields.some(({ type }) => type.kind !== 'string' && type.kind !== 'binary')) return true;
  throw fileError(
    'BAD_FILE',
    file,
    ` was copied or replaced since its commit, so its first line, which spells the column names, may be a header or a row.`,
    'If it is a header, remove it. If it is a row, move it to the end of the file.',
  );
};

async function readStart(file: ByteSource, { codec }: FileFormat): Promise<string> {
  for await (const chunk of decompressed(file, codec)) return Buffer.from(chunk).toString();
  return '';
}

/** The same for any order, letter case and quoting of the names. */
function normalizeNames(names: string[]): string {
  const letters = names.map((name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, ''));
  return letters.sort().join();
}

/** Only a job's settings describe such text, and a forgotten one would mix two separators in a directory. */
export async function requireDialect(file: ByteSource, dialect: TextDialect): Promise<void> {
  if (await sniffCodec(file)) return;
  const sample = (await file.read(0, Math.min(file.size, SAMPLE_BYTES))).toString();
  // The last line may be cut short.
  const lines = sample.split(dialect.lineSeparator).slice(0, -1);
  const isInAll = (separator: string) => lines.length > 0 && lines.every((line) => line.includes(separator));
  const theirs = USUAL_SEPARATORS.find(isInAll);
  if (theirs === undefined || isInAll(dialect.fieldSeparator)) return;
  const wayOut = `Give the ${setting('fields-terminated-by')} that they were written with, or import into another place.`;
  const problem = `The lines of ${file.name} are separated by ${quoted(theirs)}, not by ${quoted(dialect.fieldSeparator)}.`;
  throw new SluiceError('USAGE', problem, { wayOut, subject: { file: file.name } });
}
