// Reading for the formats whose files name and type their own columns.
import { type Batch, type BatchConsumer, createBatch } from '../batch/batch.ts';
import type { ByteSource } from '../batch/bytes.ts';
import { type ColumnType, type Field, indexOfField, typeName } from '../batch/types.ts';
import { messageOf, setting, quoted, SluiceError } from '../support/errors.ts';
import { createDelivery, type Delivery } from './deliver.ts';
import type { ReadRequest } from './format.ts';
import { Unrepresentable } from './stored-values.ts';
import { type Clock, createClockReader } from './wall-clock.ts';

/** What pandas calls an index that has no name. */
export const UNNAMED_INDEX = '__index_level_0__';

export interface StoredField {
  field: Field;
  /** What the column is, such as `a map`, where no batch can hold it. It is then listed as a string. */
  unsupported?: string;
  remedy?: string;
  /** The time zone in which its writer shows its instants, unless that is UTC. */
  zone?: string;
}

/** Picks the columns that a request wants, and hands their batches over in the wanted order and types. */
export class Selection<Stored extends StoredField> {
  /** In the file's order, as the columns of `batch` are. */
  readonly wanted: Stored[];
  readonly batch: Batch;
  private readonly file: ByteSource;
  private readonly request: ReadRequest;
  private readonly arranged: Batch;
  private readonly readClock: ((batch: Batch) => void) | undefined;
  private delivery: Delivery | undefined;

  constructor(file: ByteSource, stored: readonly Stored[], request: ReadRequest, clock: Clock | undefined) {
    this.file = file;
    this.request = request;
    const fields = stored.map(({ field }) => field);
    const names = new Set(request.fields.map(({ name }) => name));
    const sources = request.fields.map(({ name }) => {
      const source = stored[indexOfField(fields, name)] as Stored | undefined;
      // A column that one field names exactly does not also stand in for that name in another case.
      return source && (source.field.name === name || !names.has(source.field.name)) ? source : undefined;
    });
    this.wanted = stored.filter((column) => sources.includes(column));
    sources.forEach((source, at) => source && refuseUnreadable(file, source, request.fields[at].type));
    this.batch = createBatch(this.wanted.map(({ field }) => field));
    this.readClock = clock && createClockReader(file, clock, this.batch.fields, request.fields);
    const named = request.fields.map(({ name, type }, at) => ({
      name,
      type: sources[at]?.field.type ?? type,
    }));
    const columns = sources.map((source, at) =>
      source ? this.batch.columns[this.wanted.indexOf(source)] : createBatch([named[at]]).columns[0],
    );
    this.arranged = { fields: named, columns, rows: 0 };
  }

  /** Delivers the batch, and empties it. `consume` is the same in every call. */
  deliver(consume: BatchConsumer, describeRow: (row: number) => string): Promise<void> {
    this.readClock?.(this.batch);
    this.arranged.rows = this.batch.rows;
    this.batch.rows = 0;
    this.delivery ??= createDelivery(this.file, this.arranged.fields, this.request, consume);
    return this.delivery(this.arranged, describeRow);
  }
}

function refuseUnreadable(
  file: ByteSource,
  { field, unsupported, remedy, zone }: StoredField,
  wanted: ColumnType,
): void {
  if (unsupported) throw unreadableColumn(file.name, field.name, unsupported, remedy);
  if (!zone || (wanted.kind === 'timestamp' && wanted.utc)) return;
  throw new SluiceError(
    'BAD_VALUE',
    `Column ${quoted(field.name)} of ${file.name} is in the time zone ${quoted(zone)}, which ${typeName(wanted)} cannot keep. ` +
      "Use a column that holds instants, or write it after tz_convert('UTC') or tz_localize(None).",
  );
}

export function unreadableColumn(
  file: string,
  name: string,
  what: string,
  remedy = 'write it as text',
): SluiceError {
  return new SluiceError(
    'UNSUPPORTED',
    `Column ${quoted(name)} of ${file} is ${what}, which cannot be read.`,
    `Leave it out with ${setting('columns')}, or ${remedy}.`,
  );
}

/** What to throw for a failure while parsing. Those of the store pass unchanged. */
export function readFailure(cause: unknown, file: ByteSource, format: string, place?: string): SluiceError {
  const where = place ? `${file.name}, ${place}` : file.name;
  if (cause instanceof Unrepresentable)
    return new SluiceError('BAD_VALUE', `${where}: ${messageOf(cause)}.`, { cause });
  if (cause instanceof SluiceError && cause.code !== 'BAD_FILE') {
    const isOurs = cause.code === 'LIMIT' || cause.code === 'UNSUPPORTED';
    return isOurs ? new SluiceError(cause.code, `${where}: ${messageOf(cause)}`, { cause }) : cause;
  }
  const reason = cause instanceof RangeError ? 'a value runs past the end of its block' : messageOf(cause);
  return new SluiceError('BAD_FILE', `${where}: not a whole, valid ${format} file: ${quoted(reason, 200)}.`, {
    wayOut: 'Replace or remove it.',
    cause,
  });
}
