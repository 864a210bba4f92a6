// Writes a table's data files and position delete files, and describes them for its manifests.
import { createBatch } from '../batch/batch.ts';
import type { RowSet } from '../batch/ops/row-set.ts';
import { rowsToBatch } from '../batch/values.ts';
import { DataFileWriter, type FileSpec } from '../dataset/data-file.ts';
import type { NewFile } from '../dataset/record.ts';
import type { BatchWriter, Codec } from '../formats/format.ts';
import type { ParquetWriter } from '../formats/parquet/writer.ts';
import { digest } from '../support/digest.ts';
import { CONTENT, type ContentFile } from './manifest-schemas.ts';
import { DELETED_PATH, DELETED_POSITION } from './scan.ts';
import { encodeBound } from './types.ts';

const GROUP_POSITIONS = 500_000;

/** A column's id, its NULLs, whether it is a float that has no NaN, and its bounds in Base64. */
type Metrics = [id: number, nulls: number, hasNoNaN: 0 | 1, lower?: string, upper?: string];

export interface NewTableFile extends NewFile {
  /** Of its partition. */
  tag: string;
  metrics: Metrics[];
  /** For a delete file: the data file whose rows it lists. */
  deletesFrom?: string;
}

export interface TableFileSpec extends Omit<FileSpec, 'stem' | 'format'> {
  tag: string;
  /** Tells it from the attempt's other files in that partition. */
  label: string;
  codec: Codec;
  /** The ids of the columns whose bounds must not be in the manifests. */
  unbounded: number[];
}

/** Partitions are hidden, so a name shows none of their values. */
function toStem({ run, tag, label }: Pick<TableFileSpec, 'run' | 'tag' | 'label'>): string {
  return `data/${digest(tag)}-${label}-${run}`;
}

export class TableFileWriter extends DataFileWriter {
  #metrics: Metrics[] = [];

  constructor(private readonly own: TableFileSpec) {
    super({ ...own, stem: toStem(own), format: { name: 'parquet', codec: own.codec } });
  }

  override async finish(): Promise<NewTableFile[]> {
    return (await super.finish()).map((file) => ({ ...file, tag: this.own.tag, metrics: this.#metrics }));
  }

  protected override async onEncoded(writer: BatchWriter): Promise<void> {
    const { fields, unbounded } = this.own;
    this.#metrics = (await writer.getStatistics!()).flatMap(({ nulls, bounds }, index): Metrics[] => {
      const { id, type } = fields[index];
      if (nulls === undefined) return [];
      // A float has bounds only if it has no NaN.
      const hasNoNaN = type.kind.startsWith('float') && (bounds || nulls === this.rows) ? 1 : 0;
      const ends = bounds && !unbounded.includes(id!) ? [bounds.min, bounds.max] : [];
      return [
        [
          id!,
          nulls,
          hasNoNaN,
          ...(ends.map((end) => encodeBound(type, end).toString('base64')) as [string?, string?]),
        ],
      ];
    });
  }
}

/** Lists all deleted rows of one data file, so that it never needs more than one such file. */
export class DeleteFileWriter extends TableFileWriter {
  constructor(spec: Omit<TableFileSpec, 'fields' | 'unbounded'>) {
    super({ ...spec, fields: [DELETED_PATH, DELETED_POSITION], unbounded: [DELETED_PATH.id!] });
  }

  async writeAll({ path, rows }: { path: string; rows: number }, deleted: RowSet): Promise<NewTableFile> {
    const writer = (await this.open()) as ParquetWriter;
    const [constant] = rowsToBatch([DELETED_PATH], [[path]]).columns;
    const batch = createBatch([DELETED_POSITION], Math.min(GROUP_POSITIONS, rows));
    const [{ valid, words }] = batch.columns;
    valid.fill(1);
    for (let row = deleted.nextFrom(0, rows); row < rows;) {
      for (batch.rows = 0; row < rows && batch.rows < valid.length; row = deleted.nextFrom(row + 1, rows))
        words[2 * batch.rows++] = row;
      await writer.writeBeside(constant, batch);
      this.rows += batch.rows;
    }
    const [file] = await this.finish();
    // Engines match a delete file with its data file by these bounds, so they must not be cut short.
    const whole = Buffer.from(path).toString('base64');
    return { ...file, deletesFrom: path, metrics: [[DELETED_PATH.id!, 0, 0, whole, whole], file.metrics[1]] };
  }
}

export function toContentFile(
  location: string,
  { key, size, rows, metrics, deletesFrom }: NewTableFile,
): ContentFile {
  const listBounds = (at: 3 | 4) =>
    metrics.flatMap((each) =>
      each[at] === undefined ? [] : { key: each[0], value: Buffer.from(each[at], 'base64') },
    );
  return {
    content: deletesFrom === undefined ? CONTENT.data : CONTENT.positionDeletes,
    file_path: `${location}/${key}`,
    file_format: 'PARQUET',
    record_count: rows,
    file_size_in_bytes: size,
    value_counts: metrics.map(([id]) => ({ key: id, value: rows })),
    null_value_counts: metrics.map(([id, nulls]) => ({ key: id, value: nulls })),
    nan_value_counts: metrics.flatMap(([id, , hasNoNaN]) => (hasNoNaN ? { key: id, value: 0 } : [])),
    lower_bounds: listBounds(3),
    upper_bounds: listBounds(4),
    referenced_data_file: deletesFrom,
  };
}
