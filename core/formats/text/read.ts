import { isUtf8 } from 'node:buffer';
import {
  type Batch,
  BATCH_BYTES,
  batchCapacity,
  type BatchConsumer,
  createBatch,
} from '../../batch/batch.ts';
import type { ByteSource } from '../../batch/bytes.ts';
import { spells, ByteBuffer } from '../../batch/byte-buffer.ts';
import { setting, type SluiceError } from '../../support/errors.ts';
import { readChunks } from '../byte-reader.ts';
import { createDelivery, type Delivery } from '../deliver.ts';
import { fileError } from '../errors.ts';
import type { Format } from '../format.ts';
import { decompressed, sniffCodec } from '../hadoop-codecs.ts';
import type { InputDialect, InputRequest } from '../input-options.ts';
import { RowDecoder } from './decode.ts';
import { getDialect, isJavaString, NONE, nullOption } from './dialect.ts';
import { asUtf8, needsDecoding } from './encoding.ts';
import { nameTheWriter } from './hints.ts';
import { HEAD_BYTES, type Preamble, readPreamble } from './preamble.ts';
import { INCOMPLETE, RecordScanner } from './scan.ts';
import { BOM, CR, FIELD, LF, MAX_RECORD_BYTES, RECORD_LIMIT, startsWithBom, Syntax } from './syntax.ts';
import { getWriter } from './writers.ts';

const LONG_RECORD_BYTES = 8 * 1024 * 1024;

export const readText: Format['read'] = async (file, request: InputRequest, consume) => {
  const dialect = getDialect(request.format);
  const { start, end } = request.section ?? { start: 0, end: file.size };
  const whole = start === 0 && end >= file.size;
  const stored = whole
    ? decompressed(file, (await sniffCodec(file)) ?? (request.writtenFields ? request.format.codec : 'none'))
    : readChunks(file, start, end);
  const chunks = needsDecoding(dialect.encoding) ? asUtf8(file, stored, dialect.encoding) : stored;
  const findPreamble = async (first: Buffer): Promise<Preamble> => {
    if (request.writtenFields) return { lines: dialect.headerLines ?? 0, titles: 0 };
    const head = whole ? first : await file.read(0, Math.min(file.size, HEAD_BYTES));
    return readPreamble(file, head.subarray(0, HEAD_BYTES), request);
  };
  let reader: LineReader | undefined;
  for await (const { bytes, final, keepFrom } of readWindows(chunks)) {
    reader ??= new LineReader(file, dialect, await findPreamble(bytes), request, consume);
    let at = reader.open(bytes);
    while ((at = reader.fill(bytes, at, final)) < bytes.length && reader.isFull) await reader.flush();
    if (reader.isFull || final) await reader.flush();
    if (bytes.length - at > MAX_RECORD_BYTES) throw reader.tooLong();
    keepFrom(at);
  }
};

/** A window's `keepFrom` carries the bytes from a position, an unfinished record, into the next one. */
export async function* readWindows(chunks: AsyncIterable<Uint8Array>) {
  const pending = new ByteBuffer();
  let enough = HEAD_BYTES;
  const keepFrom = (at: number) => {
    pending.bytes.copyWithin(0, at, pending.length);
    pending.length -= at;
    // Memory costs nothing until it is written to, whereas each doubling would leave a copy behind.
    if (pending.length > LONG_RECORD_BYTES)
      pending.reserve(MAX_RECORD_BYTES + LONG_RECORD_BYTES - pending.length);
    // A long record is scanned again only once it has doubled, which keeps the time linear.
    enough = Math.min(2 * pending.length, MAX_RECORD_BYTES + 1);
  };
  for await (const chunk of chunks) {
    pending.append(chunk);
    if (pending.length >= enough) yield { bytes: pending.contents(), final: false, keepFrom };
  }
  yield { bytes: pending.contents(), final: true, keepFrom };
}

/** Fills a batch from lines, counting them and passing over those of a user's file that are no rows. */
class LineReader {
  private readonly batch: Batch;
  private readonly rowLines: Float64Array;
  private readonly decoder: RowDecoder;
  private readonly deliver: Delivery;
  /** For the preamble, where a quote or an escape means nothing. */
  private readonly plainLines: RecordScanner;
  private line: number;
  private batchBytes = 0;
  private atFileStart: boolean;
  /** How far the current window is known to be valid UTF-8. */
  private validEnd = 0;
  /** A blank line that may be a row of a one-column file, and is in doubt once another row follows it. */
  private doubtfulLine = 0;

  constructor(
    private readonly file: ByteSource,
    private readonly dialect: InputDialect,
    private readonly preamble: Preamble,
    private readonly request: InputRequest,
    consume: BatchConsumer,
  ) {
    this.decoder = new RowDecoder(dialect, request, preamble);
    this.deliver = createDelivery(file, this.decoder.fields, request, consume);
    this.plainLines = new RecordScanner(new Syntax({ ...dialect, escape: NONE }, { quotes: false }), 0);
    this.rowLines = new Float64Array(batchCapacity(this.decoder.fields));
    this.batch = createBatch(this.decoder.fields, this.rowLines.length);
    this.line = request.section?.line ?? 1;
    this.atFileStart = !request.section?.start;
    if (this.atFileStart && request.skipped) request.skipped.titles += preamble.titles;
  }

  get isFull(): boolean {
    return this.batch.rows === this.rowLines.length || this.batchBytes >= BATCH_BYTES;
  }

  async flush(): Promise<void> {
    if (this.batch.rows > 0) await this.deliver(this.batch, (row) => this.describe(this.rowLines[row]));
    this.batch.rows = this.batchBytes = 0;
  }

  private describe(line: number): string {
    const { start, line: firstLine } = this.request.section ?? {};
    return start && firstLine === undefined ? `line ${line} after byte ${start}` : `line ${line}`;
  }

  tooLong(): SluiceError {
    const problem = `, ${this.describe(this.line)} is longer than ${RECORD_LIMIT}.`;
    const wayOut = `Look for a quote that is never closed, and check ${setting('input-lines-terminated-by')}.`;
    return fileError('LIMIT', this.file, problem, wayOut);
  }

  /** Starts on a window, and gives the position of its first record. */
  open(bytes: Buffer): number {
    // One check of the whole window spares one for each line. Its last character may be cut short.
    let end = Math.max(0, bytes.length - 1);
    for (let back = 0; back < 3 && bytes[end] >> 6 === 2; back++) end--;
    this.validEnd = isUtf8(bytes.subarray(0, end)) ? end : 0;
    const skipsBom = this.atFileStart && !this.decoder.recorded && startsWithBom(bytes, 0, bytes.length);
    this.atFileStart = false;
    return skipsBom ? BOM.length : 0;
  }

  /** Reads records until the batch is full or the bytes run out, and gives the position reached. */
  fill(bytes: Buffer, first: number, final: boolean): number {
    const { batch, decoder, rowLines } = this;
    const { scanner, recorded } = decoder;
    const skipsNewlines = !recorded && !'\r\n'.includes(this.dialect.lineSeparator);
    const limit = bytes.length;
    let at = first;
    for (; at < limit && this.line <= this.preamble.lines; this.line++) {
      const next = this.plainLines.scan(bytes, at, limit, final);
      if (next === INCOMPLETE) return at;
      at = next;
    }
    while (at < limit && !this.isFull) {
      // Editors end a file with a newline even where another character ends its records.
      if (skipsNewlines && (bytes[at] === LF || bytes[at] === CR) && scanner.syntax.roles[bytes[at]] === 0) {
        at++;
        continue;
      }
      const next = scanner.scan(bytes, at, limit, final);
      if (next === INCOMPLETE) break;
      if (next - at > MAX_RECORD_BYTES) throw this.tooLong();
      if (recorded || this.isRow(bytes)) {
        const problem = decoder.decode(bytes, batch, batch.rows, scanner.end <= this.validEnd);
        if (problem === undefined) rowLines[batch.rows++] = this.line;
        else this.reject(this.line, problem, bytes.toString('utf8', at, scanner.end));
      }
      this.line += scanner.lines;
      this.batchBytes += next - at;
      at = next;
    }
    return at;
  }

  private reject(line: number, problem: string, text: string): void {
    const located = `, ${this.describe(line)}${problem}`;
    // Past a quote that is never closed, no line can be told from the next.
    const { scanner } = this.decoder;
    if (!this.request.onReject || (scanner.problem !== undefined && scanner.lines > 2))
      throw fileError(problem.startsWith(':') ? 'BAD_FILE' : 'BAD_VALUE', this.file, located);
    this.request.onReject({ reason: this.file.name + located, text });
  }

  private isRow(bytes: Buffer): boolean {
    const { count, start, end, syntax } = this.decoder.scanner;
    if (count > 1 && end - start === (count - 1) * syntax.widths[FIELD] && this.isEmptyRow()) {
      if (this.request.skipped) this.request.skipped.emptyRows++;
      return false;
    }
    if (count === 1 && this.isBlank(bytes)) return false;
    if (this.doubtfulLine > 0) {
      const advice = `${nameTheWriter('psql-csv', 'psql-text', 'athena', 'mysqldump', 'excel', 'sqoop')}, or remove the line`;
      this.reject(
        this.doubtfulLine,
        `: a blank line in a file of one column may or may not be a row. ${advice}.`,
        '',
      );
      this.doubtfulLine = 0;
    }
    const { header } = this.preamble;
    if (!header || !this.repeats(bytes, header)) return true;
    const advice = `If files were joined, remove it. If it is a row, add ${setting('skip-lines', this.preamble.lines)}`;
    this.reject(this.line, `: the line repeats the header. ${advice}.`, header.toString());
    return false;
  }

  private repeats(bytes: Buffer, header: Buffer): boolean {
    const { start, end } = this.decoder.scanner;
    const marked = end - start === header.length + BOM.length && startsWithBom(bytes, start, end);
    return spells(bytes, marked ? start + BOM.length : start, end, header);
  }

  /** Whether bare separators are what a spreadsheet saves for an empty row. */
  private isEmptyRow(): boolean {
    const { dialect } = this;
    if (dialect.writer || dialect.style === 'hive') return getWriter(dialect).savesEmptyRows === true;
    // Sqoop writes no header. Without one it could have written the row, unless some column has no way to be empty.
    if (this.preamble.header || dialect.skipLines) return true;
    return !this.decoder.recordFields.every(
      (field) =>
        isJavaString(field) || field.type.kind === 'binary' || dialect[nullOption(dialect, field)] === '',
    );
  }

  /** Whether a line with no separator is white space that stands for no row. */
  private isBlank(bytes: Buffer): boolean {
    const { dialect } = this;
    const { scanner, recordFields } = this.decoder;
    const [first] = recordFields;
    for (let at = scanner.start; at < scanner.end; at++)
      if (bytes[at] !== 0x20 && bytes[at] !== 0x09) return false;
    if (recordFields.length > 1 || this.preamble.fieldSeparator === '') return true;
    if (getWriter(dialect).savesEmptyRows && scanner.end === scanner.start) {
      if (this.request.skipped) this.request.skipped.emptyRows++;
      return true;
    }
    if (dialect.style === 'hive' || dialect[nullOption(dialect, first)] === '') return false;
    if (dialect.writer && first.type.kind === 'binary') return false;
    if (!isJavaString(first)) return true;
    if (dialect.writer || scanner.end > scanner.start) return false;
    this.doubtfulLine ||= this.line;
    return true;
  }
}
