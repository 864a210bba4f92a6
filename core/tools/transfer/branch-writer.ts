import { type Batch, project } from '../../batch/batch.ts';
import { createCaster } from '../../batch/ops/cast.ts';
import type { SplitWriter } from '../../sinks/sink.ts';
import type { Split } from '../../sources/source.ts';
import type { Staged } from '../../store/store.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import type { Chain } from '../../transform/index.ts';
import type { BranchResult, ReadPart } from './state.ts';
import { openTransforms, type Transfer } from './transfer.ts';

/** One split's way to one target: through the branch's converters and checks, and into the sink's writer. */
export class BranchWriter {
  readonly #writer: SplitWriter;
  readonly #chain: Chain;
  /** Gives the target's keys for the source's, or nothing where the target has no row to delete. */
  readonly #convertKeys: (keys: Batch) => Promise<Batch | undefined>;
  readonly #counts = { dropped: 0, quarantined: 0, rejected: 0 };

  static async open(transfer: Transfer, part: ReadPart, branch: number, split: Split): Promise<BranchWriter> {
    const [{ writer, deleteBy }, { transforms }] = [part.branches[branch], transfer.branches[branch]];
    const chain = await openTransforms(transfer, part.fields, transforms, deleteBy);
    let convert: ((keys: Batch) => Batch) | undefined;
    const convertKeys = async (keys: Batch): Promise<Batch | undefined> => {
      if (deleteBy?.length === 0) return undefined;
      return (convert ??= await openKeyConverter(transfer, part, branch))(keys);
    };
    return new BranchWriter(await transfer.sink.openWriter(writer, split), chain, convertKeys);
  }

  private constructor(
    writer: SplitWriter,
    chain: Chain,
    convertKeys: (keys: Batch) => Promise<Batch | undefined>,
  ) {
    this.#writer = writer;
    this.#chain = chain;
    this.#convertKeys = convertKeys;
  }

  async write(batch: Batch): Promise<void> {
    const { kept, dropped, rejected, quarantined, filteredKeys } = this.#chain.apply(batch);
    this.#counts.dropped += dropped;
    this.#counts.rejected += rejected;
    if (kept.rows > 0) await this.#writer.write(kept);
    // A row that a filter drops takes its old version with it. One that is quarantined keeps it.
    if (filteredKeys) await this.#writer.delete!(filteredKeys);
    if (!quarantined?.rows) return;
    this.#counts.quarantined += quarantined.rows;
    await (this.#writer.quarantine?.(quarantined) ??
      refuse('rejected rows', 'Have the checks drop them, or fail.'));
  }

  async delete(keys: Batch): Promise<void> {
    const converted = keys.rows > 0 && (await this.#convertKeys(keys));
    if (converted) await this.#writer.delete!(converted);
  }

  attach(key: string, bytes: Uint8Array): Promise<Staged> {
    return (
      this.#writer.attach?.(key, bytes) ??
      refuse("the files of the source's checkpoint", 'Use another target.')
    );
  }

  async finish(): Promise<BranchResult> {
    return { ...this.#counts, ...(await this.#writer.finish()) };
  }

  discard(): Promise<void> {
    return this.#writer.discard();
  }
}

/** A deleted key goes through the converters as a row that is NULL elsewhere. No filter or check can judge such a row. */
async function openKeyConverter(
  transfer: Transfer,
  part: ReadPart,
  branch: number,
): Promise<(keys: Batch) => Batch> {
  const { deleteBy } = part.branches[branch];
  const unmatched = (): SluiceError =>
    new SluiceError(
      'USAGE',
      `Rows were deleted from ${part.label}, and the target cannot find them by ${part.key.join(', ')}.`,
      `Give it that key, with ${setting('merge-key')}.`,
    );
  if (!deleteBy) throw unmatched();
  const transforms = transfer.branches[branch].transforms.map(({ converters }) => ({
    converters: converters?.filter(({ type }) => type !== 'filter'),
  }));
  const chain = await openTransforms(transfer, part.fields, transforms);
  const widen = createCaster(
    part.key.map((key) => part.fields.find(({ name }) => name === key)!),
    part.fields,
  );
  return (keys) => {
    const converted = project(chain.apply(widen(keys)).kept, deleteBy);
    if (converted.columns.some(({ valid }) => valid.subarray(0, converted.rows).includes(0)))
      throw unmatched();
    return converted;
  };
}

function refuse(what: string, wayOut: string): never {
  throw new SluiceError('UNSUPPORTED', `The target has no place for ${what}.`, wayOut);
}
