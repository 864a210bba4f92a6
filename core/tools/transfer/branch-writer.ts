import { type Batch, createBatch, project } from '../../batch/batch.ts';
import { DELETES } from '../../batch/events.ts';
import { createCaster } from '../../batch/ops/cast.ts';
import { compact, hasNull } from '../../batch/ops/compact.ts';
import { appendRows, everyRow } from '../../batch/ops/take.ts';
import type { Field } from '../../batch/types.ts';
import { quarantine } from './quarantine.ts';
import type { SplitWriter } from '../../sinks/sink.ts';
import type { Split } from '../../sources/source.ts';
import type { Staged } from '../../store/store.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import type { Chain } from '../../transform/index.ts';
import type { Converted } from '../../transform/transform.ts';
import type { BranchResult, ReadPart } from './state.ts';
import { openTransforms, type Transfer } from './transfer.ts';

/** One split's way to one target: through the branch's converters and checks, and into the sink's writer. */
export class BranchWriter {
  readonly #counts = { dropped: 0, quarantined: 0, rejected: 0 };
  /** For the keys of deleted rows, and for those of rows that remain. */
  #convertDeleted?: Chain['apply'];
  #convertPresent?: Chain['apply'];
  /** The rows that were events which delete. */
  #deletions = 0;
  readonly #spares = new Map<string, Batch>();

  static async open(transfer: Transfer, part: ReadPart, branch: number, split: Split): Promise<BranchWriter> {
    const [target, { transforms }] = [part.branches[branch], transfer.branches[branch]];
    const chain = await openTransforms(transfer, part.fields, transforms, target.deleteBy);
    const openConverter = (given: readonly Field[]) => openKeyConverter(transfer, part, branch, given);
    return new BranchWriter(
      await transfer.sink.openWriter(target.writer, { ...split, brief: split.briefs?.[branch] ?? undefined }),
      chain,
      part,
      target,
      openConverter,
    );
  }

  private constructor(
    private readonly writer: SplitWriter,
    private readonly chain: Chain,
    private readonly part: ReadPart,
    private readonly target: ReadPart['branches'][number],
    private readonly openConverter: (given: readonly Field[]) => Promise<Chain['apply']>,
  ) {}

  async write(batch: Batch, events?: Batch): Promise<void> {
    const { deleteBy, keepsOrder } = this.target;
    if (events && keepsOrder && !deleteBy) return this.writeInOrder(batch, events);
    if (!events || !deleteBy) return this.convert(batch);
    const deletes = events.columns[DELETES].words.subarray(0, batch.rows);
    if (!deletes.includes(1)) return this.convert(batch, events);
    const take = (wanted: number): [Batch, Batch] => {
      const rows = everyRow(batch.rows)
        .subarray(0, batch.rows)
        .filter((row) => deletes[row] === wanted);
      return [this.take('rows', batch, rows), this.take('events', events, rows)];
    };
    await this.convert(...take(0));
    const [gone, order] = await this.convertDeletions(...take(1));
    this.#deletions += gone.rows;
    await this.deleteRows(gone, order);
  }

  async reject(records: Batch): Promise<void> {
    this.#counts.rejected += records.rows;
    this.#counts.quarantined += records.rows;
    await quarantine(this.writer, records, 'unreadable');
  }

  async delete(keys: Batch): Promise<void> {
    const { key, fields } = this.part;
    if (keys.rows === 0 || this.target.deleteBy?.length === 0) return;
    const given = key.map((column) => fields.find(({ name }) => name === column)!);
    await this.deleteRows((this.#convertDeleted ??= await this.openConverter(given))(keys).kept);
  }

  async keep(rows: Batch): Promise<void> {
    if (rows.rows === 0 || !this.target.deletesMissing) return;
    const { kept } = (this.#convertPresent ??= await this.openConverter(rows.fields))(rows);
    const keys = withoutNulls(project(kept, this.target.deleteBy!));
    if (keys.rows > 0) await this.writer.keep!(keys);
  }

  attach(key: string, bytes: Uint8Array): Promise<Staged> {
    if (this.writer.attach) return this.writer.attach(key, bytes);
    const problem = "The target has no place for the files of the source's checkpoint.";
    throw new SluiceError('UNSUPPORTED', problem, 'Use another target.');
  }

  async finish(): Promise<BranchResult> {
    const { rows, written } = await this.writer.finish();
    return { ...this.#counts, rows: rows + this.#deletions, written };
  }

  discard(): Promise<void> {
    return this.writer.discard();
  }

  /** A deletion has no values for a filter or a check to judge, so it passes them by. */
  private async writeInOrder(batch: Batch, events: Batch): Promise<void> {
    const deletes = events.columns[DELETES].words.subarray(0, batch.rows);
    if (!deletes.includes(1)) return this.convert(batch);
    for (let start = 0, end; start < deletes.length; start = end) {
      end = deletes.indexOf(1 - deletes[start], start);
      if (end < 0) end = deletes.length;
      const places = everyRow(end).subarray(start, end);
      const rows = this.take('rows', batch, places);
      if (deletes[start] === 0) await this.convert(rows);
      else
        await this.writer.write(...(await this.convertDeletions(rows, this.take('events', events, places))));
    }
  }

  private async convert(batch: Batch, events?: Batch): Promise<void> {
    const converted = this.chain.apply(batch);
    const { kept, filteredKeys, filteredRows } = converted;
    if (kept.rows > 0) await this.writer.write(kept, events && this.listKept(converted, events));
    // A row that a filter drops takes its old version with it. One that is quarantined keeps it.
    if (filteredKeys) {
      const order = events && this.take('some', events, filteredRows!);
      order?.columns[DELETES].words.fill(1);
      await this.writer.delete!(filteredKeys, order);
    }
    await this.countRemoved(converted);
  }

  /** A cast may still reject one. */
  private async convertDeletions(rows: Batch, events: Batch): Promise<[rows: Batch, events: Batch]> {
    const converted = (this.#convertDeleted ??= await this.openConverter(this.part.fields))(rows);
    await this.countRemoved(converted);
    return [converted.kept, this.listKept(converted, events)];
  }

  private listKept({ keptRuns }: Converted, events: Batch): Batch {
    if (keptRuns) compact(this.spare('some', events), events, keptRuns);
    return keptRuns ? this.spare('some', events) : events;
  }

  private async countRemoved({ dropped, rejected, quarantined }: Converted): Promise<void> {
    this.#counts.dropped += dropped;
    this.#counts.rejected += rejected;
    this.#counts.quarantined += quarantined?.rows ?? 0;
    if (quarantined?.rows) await quarantine(this.writer, quarantined, 'rejected');
  }

  /** Takes converted rows. */
  private async deleteRows(rows: Batch, events?: Batch): Promise<void> {
    const { part, target } = this;
    const keys = target.deleteBy && project(rows, target.deleteBy);
    if (keys && !keys.columns.some((column) => hasNull(column, keys.rows)))
      return keys.rows > 0 ? this.writer.delete!(keys, events) : undefined;
    const [problem, wayOut] = events
      ? [
          `A deletion in ${part.label} gives the converters no merge key.`,
          `Have them take it from the record's key, which is all that a deletion has.`,
        ]
      : [
          `Rows were deleted from ${part.label}, and the target cannot find them by ${part.key.join(', ')}.`,
          `Give it that key, with ${setting('merge-key')}.`,
        ];
    throw new SluiceError('USAGE', problem, wayOut);
  }

  /** Some rows of a batch, in one that the next call with the same name reuses. */
  private take(name: string, from: Batch, rows: Int32Array): Batch {
    const spare = this.spare(name, from);
    spare.rows = 0;
    appendRows(spare, from, rows, rows.length);
    return spare;
  }

  private spare(name: string, { fields }: Batch): Batch {
    if (!this.#spares.has(name)) this.#spares.set(name, createBatch(fields, 0));
    return this.#spares.get(name)!;
  }
}

/** A key goes through the converters as a row that is NULL elsewhere. No filter or check can judge such a row. */
async function openKeyConverter(
  transfer: Transfer,
  { fields }: ReadPart,
  branch: number,
  given: readonly Field[],
): Promise<Chain['apply']> {
  const transforms = transfer.branches[branch].transforms.map(({ converters }) => ({
    converters: converters?.filter(({ type }) => type !== 'filter'),
  }));
  const chain = await openTransforms(transfer, fields, transforms);
  const widen = createCaster(given, fields);
  return (keys) => chain.apply(widen(keys));
}

/** A merge stores no row whose key has a NULL. */
function withoutNulls(keys: Batch): Batch {
  if (!keys.columns.some((column) => hasNull(column, keys.rows))) return keys;
  const rows = Int32Array.from(Array(keys.rows).keys()).filter((row) =>
    keys.columns.every(({ valid }) => valid[row]),
  );
  const whole = createBatch(keys.fields, rows.length);
  appendRows(whole, keys, rows, rows.length);
  return whole;
}
