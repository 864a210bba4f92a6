// The end of a file: its postscript, its footer, and the statistics of its stripes.
import { crc32 } from 'node:zlib';
import type { ByteSource } from '../../batch/bytes.ts';
import { SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';
import { loadDecompress, MAX_BLOCK_BYTES, tooLarge } from '../compression.ts';
import type { Codec, Section } from '../format.ts';
import { readFailure } from '../named-columns.ts';
import { BLOCK_CODECS, type Compression, COMPRESSIONS, toCodec } from './codecs.ts';
import { Footer, MAGIC, PostScript, type StripeInformation } from './messages.ts';
import { type Chunking, unchunk } from './stream-reader.ts';

const TAIL_BYTES = 64 * 1024;
const SNIFFED_BYTES = 1024;
const DEFAULT_BLOCK_BYTES = 256 * 1024;
/** A chunk's header has 23 bits for its length. */
const LARGEST_BLOCK = 2 ** 23;

export interface Stripe extends Section {
  stated: StripeInformation;
  rows: number;
  firstRow: number;
}

export interface Tail {
  postScript: PostScript;
  footer: Footer;
  compression: Compression;
  /** Absent where nothing is compressed. */
  chunking?: Chunking;
  stripes: Stripe[];
  metadata: Section;
}

/** Text can begin with the magic too, but has no zero byte. A damaged file is claimed, so that its error says so. */
export async function recognize(file: ByteSource): Promise<Codec | undefined> {
  const end = await file.read(Math.max(0, file.size - SNIFFED_BYTES), file.size);
  if (end.toString('latin1', end.length - 7, end.length - 1) === `\xf4\x03\x03${MAGIC}`) {
    try {
      return toCodec(COMPRESSIONS[parsePostScript(end).compression ?? 0]);
    } catch (error) {
      throw readFailure(error, file, 'ORC');
    }
  }
  const isOwn =
    /\.orc$/i.test(file.name) || (await file.read(0, Math.min(file.size, SNIFFED_BYTES))).includes(0);
  return isOwn ? toCodec(undefined) : undefined;
}

export async function readTail(file: ByteSource): Promise<Tail> {
  const lastStart = Math.max(0, file.size - TAIL_BYTES);
  const last = await file.read(lastStart, file.size);
  const postScript = parsePostScript(last);
  const { footerLength = 0, metadataLength = 0, version = [0, 11] } = postScript;
  const footerEnd = file.size - 1 - last[last.length - 1];
  const footerStart = footerEnd - footerLength;
  const metadata = { start: footerStart - metadataLength, end: footerStart };
  const hasMagic = (postScript.magic ?? (await file.read(0, MAGIC.length)).toString()) === MAGIC;
  if (!hasMagic || footerLength === 0 || metadata.start < 0) throw new Error('it has no footer');
  if (version[0] !== 0) throw unsupported(`Version ${version.join('.')} of ORC`, 'Write version 0.12.');
  const compression = COMPRESSIONS[postScript.compression ?? 0];
  const chunking = await loadChunking(compression, postScript);
  const read: ByteSource['read'] = async (start, end) =>
    start < lastStart ? file.read(start, end) : last.subarray(start - lastStart, end - lastStart);
  const footer = Footer.decode(
    await readMessage({ read }, { start: footerStart, end: footerEnd }, chunking, postScript.checksum),
  );
  // Without the keys a reader gets masked values in place of the real ones, and no error.
  if (footer.encryption?.variants)
    throw unsupported('A file with encrypted columns', 'Write it without encryption.');
  return {
    postScript,
    footer,
    compression,
    chunking,
    stripes: placeStripes(footer, metadata.start),
    metadata,
  };
}

export async function readMessage(
  file: Pick<ByteSource, 'read'>,
  { start, end }: Section,
  chunking: Chunking | undefined,
  checksum: number | undefined,
): Promise<Buffer> {
  if (end - start > MAX_BLOCK_BYTES) throw tooLarge('A footer');
  const stored = await file.read(start, end);
  if (checksum !== undefined && crc32(stored) !== checksum) throw new Error('a footer fails its checksum');
  return chunking ? unchunk(stored, chunking) : stored;
}

export function unsupported(subject: string, wayOut: string): SluiceError {
  return new SluiceError('UNSUPPORTED', `${subject} cannot be read.`, wayOut);
}

function parsePostScript(last: Buffer): PostScript {
  const start = last.length - 1 - last[last.length - 1];
  if (!(start >= 0)) throw new Error('it has no footer');
  return PostScript.decode(last.subarray(start, -1));
}

async function loadChunking(
  compression: Compression | undefined,
  postScript: PostScript,
): Promise<Chunking | undefined> {
  if (compression === 'NONE') return undefined;
  if (compression === undefined || compression === 'LZO')
    throw unsupported(
      `The codec ${compression ?? postScript.compression}`,
      'Write it with zlib, snappy, zstd or lz4.',
    );
  const blockBytes = postScript.compressionBlockSize ?? DEFAULT_BLOCK_BYTES;
  if (blockBytes > LARGEST_BLOCK) throw new Error('its blocks are larger than the format allows');
  return { decompress: await loadDecompress(BLOCK_CODECS[compression]), blockBytes };
}

function placeStripes({ stripes = [], numberOfRows = 0 }: Footer, contentEnd: number): Stripe[] {
  let [firstRow, before] = [0, 0];
  if (sumBy(stripes, (stripe) => stripe.numberOfRows ?? 0) !== numberOfRows)
    throw new Error('its stripes do not add up to its rows');
  return stripes.map((stated) => {
    const {
      offset: start = 0,
      indexLength = 0,
      dataLength = 0,
      footerLength = 0,
      numberOfRows: rows = 0,
    } = stated;
    const end = start + indexLength + dataLength + footerLength;
    if (start < before || end > contentEnd) throw new Error('a stripe lies outside its place');
    before = end;
    return { start, end, stated, rows, firstRow: (firstRow += rows) - rows };
  });
}
