import type { Batch } from '../batch/batch.ts';
import { DataFileWriter, partStem } from '../dataset/data-file.ts';
import { joinRanges, computeRange, toRank, type RankRange, toKeyRange } from '../dataset/ranks.ts';
import type { NewFile } from '../dataset/record.ts';
import type { KeptRows, RowGroup } from '../formats/format.ts';
import type { Store } from '../store/store.ts';
import type { OutputPlan, Place } from './output-plan.ts';

/** A data file that records its range of keys. */
export class OutputFile extends DataFileWriter {
  /** The first key column's place in the file, if it has one. */
  private readonly key: number;
  private range: RankRange | undefined;
  private rangeIsKnown = true;

  constructor(store: Store, { run, runInNames, layout, mergeKey }: OutputPlan, place: Place) {
    const { format, fields } = layout;
    super({ ...place, store, run, format, fields, stem: partStem(place.directory, place.index, runInNames) });
    this.key = fields.findIndex(({ name }) => name === mergeKey?.[0]);
  }

  override write(batch: Batch): Promise<void> {
    if (this.key >= 0) this.range = joinRanges(this.range, computeRange(batch.columns[this.key], batch.rows));
    return super.write(batch);
  }

  override async copy(group: RowGroup, kept: KeptRows): Promise<boolean> {
    if (!(await super.copy(group, kept))) return false;
    const bounds = this.key >= 0 && group.bounds(this.spec.fields[this.key].name);
    if (bounds) this.range = joinRanges(this.range, { min: toRank(bounds.min), max: toRank(bounds.max) });
    else this.rangeIsKnown = false;
    return true;
  }

  override async finish(): Promise<NewFile[]> {
    const range = this.rangeIsKnown ? this.range : undefined;
    const keyRange = range && toKeyRange(this.spec.fields[this.key], range);
    return (await super.finish()).map((file) => ({ ...file, keyRange }));
  }
}
