// Rows set aside between rounds, each under a tag. A scratch is some segments, each holding blocks in the order
// of their tags, and an index. Every attempt of a task writes a new one, so a late attempt disturbs nothing.
import { randomBytes } from 'node:crypto';
import pMap from 'p-map';
import {
  type Batch,
  BATCH_BYTES,
  batchByteLength,
  batchCapacity,
  type BatchConsumer,
  createBatch,
} from '../batch/batch.ts';
import { ByteBuffer } from '../batch/byte-buffer.ts';
import type { Field } from '../batch/types.ts';
import { loadCodec } from '../formats/compression.ts';
import { ABANDONED_AFTER_MS, CALLS_AT_ONCE, deadRuns } from '../store/keys.ts';
import type { Store } from '../store/store.ts';
import { hasEnded, processTag } from '../support/liveness.ts';
import { appendBlock, encodeBlock } from './blocks.ts';
import { IndexWriter, type Block, SCRATCH, segmentKey, TEMPORARY } from './spill-index.ts';

/** What a reader fetches at a time. */
const WINDOW_BYTES = 16 << 20;

/** Rows `from` up to `to` of a batch. */
export type TaggedRows = [tag: string, from: number, to: number];

/** A local disk is faster than snappy, and the network is not. */
function codecFor(store: Store) {
  return loadCodec(store.traits.isLocal ? 'none' : 'snappy');
}

export class ScratchWriter {
  private readonly id: string;
  private readonly index: IndexWriter;
  private readonly out = new ByteBuffer();
  private segments = 0;
  private writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: Store,
    run: string,
  ) {
    this.id = `${run}/${processTag()}.${randomBytes(8).toString('hex')}`;
    this.index = new IndexWriter(store, this.id);
  }

  /** The batch is free again afterwards, and the upload goes on behind the caller. */
  async addSegment(batch: Batch, blocks: readonly TaggedRows[]): Promise<void> {
    const { out, index } = this;
    const [codec] = await Promise.all([codecFor(this.store), this.writing]);
    const segment = this.segments++;
    const raw = new ByteBuffer();
    out.length = 0;
    // Growing by steps would leave as much again behind as garbage, while room that is not used costs nothing.
    out.reserve(Math.ceil(batchByteLength(batch) * 1.1));
    for (const [tag, from, to] of blocks) {
      raw.length = 0;
      encodeBlock(batch, from, to, raw);
      const start = out.length;
      out.append(codec.compress(raw.contents()));
      index.add(tag, segment, { start, end: out.length, rows: to - from, bytes: raw.length });
    }
    this.writing = this.store.put(segmentKey(this.id, segment), out.contents(), TEMPORARY);
    // A failure is thrown by the next call.
    this.writing.catch(() => {});
    await index.storeIfFull();
  }

  /** The scratch's id; undefined if it has no rows. */
  async finish(): Promise<string | undefined> {
    if (this.segments === 0) return undefined;
    await this.writing;
    await this.index.finish();
    return this.id;
  }

  async discard(): Promise<void> {
    await this.writing.catch(() => {});
    if (this.segments > 0) await removeScratch(this.store, this.id).catch(() => {});
  }
}

/** Reads lists of blocks, one list for each call, fetching ahead so that small blocks share their requests. */
export class BlockReader {
  private readonly lists: Iterator<readonly Block[], undefined>;
  private readonly unfetched: Block[];
  private readonly fetched = new Map<Block, Buffer>();
  private readonly batch: Batch;

  constructor(
    private readonly store: Store,
    lists: readonly (readonly Block[])[],
    fields: readonly Field[],
  ) {
    this.lists = lists.values();
    this.unfetched = lists.flat().reverse();
    this.batch = createBatch(fields);
  }

  async readNext(consume: BatchConsumer): Promise<void> {
    const { batch, fetched } = this;
    const codec = await codecFor(this.store);
    const capacity = batchCapacity(batch.fields);
    batch.rows = 0;
    for (const block of this.lists.next().value ?? []) {
      if (batch.rows > 0 && (batch.rows + block.rows > capacity || batchByteLength(batch) >= BATCH_BYTES)) {
        await consume(batch);
        batch.rows = 0;
      }
      if (fetched.size === 0) await this.fetchWindow();
      appendBlock(batch, codec.decompress(fetched.get(block)!, block.bytes), block.rows);
      fetched.delete(block);
    }
    if (batch.rows > 0) await consume(batch);
  }

  private async fetchWindow(): Promise<void> {
    const runs: Block[][] = [];
    const lastRuns = new Map<string, Block[]>();
    for (let bytes = 0; bytes < WINDOW_BYTES && this.unfetched.length > 0;) {
      const block = this.unfetched.pop()!;
      bytes += block.end - block.start;
      const run = lastRuns.get(block.key);
      if (run?.at(-1)?.end === block.start) run.push(block);
      else lastRuns.set(block.key, runs[runs.push([block]) - 1]);
    }
    const fetch = async (run: Block[]) => {
      const [{ key, start }, { end }] = [run[0], run[run.length - 1]];
      const bytes = await this.store.open({ key, size: end }).read(start, end);
      for (const block of run)
        this.fetched.set(block, bytes.subarray(block.start - start, block.end - start));
    };
    await pMap(runs, fetch, { concurrency: CALLS_AT_ONCE });
  }
}

export async function removeScratch(store: Store, id: string): Promise<void> {
  await store.delete((await store.list(`${SCRATCH}${id}/`)).map(({ key }) => key));
}

/** Removes a run's scratches, and those of runs that died. */
export async function sweepScratch(store: Store, run: string): Promise<void> {
  const entries = (await store.list(SCRATCH)).map(({ key, modifiedMs }) => {
    const [owner, id = ''] = key.slice(SCRATCH.length).split('/');
    // Lambda's machines cannot be told apart, so in a remote store only age shows that a run has died.
    const isOrphan = store.traits.isLocal && hasEnded(id.split('.')[0]);
    const dead = owner === run || isOrphan || Date.now() - modifiedMs > ABANDONED_AFTER_MS;
    return { key, run: owner, dead };
  });
  const dead = new Set(deadRuns(entries));
  if (dead.size > 0) await store.delete(entries.filter((entry) => dead.has(entry.run)).map(({ key }) => key));
}
