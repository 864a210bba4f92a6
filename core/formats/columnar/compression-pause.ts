import type { BlockCodec } from '../compression.ts';

const LEAST_SAVING = 0.1;
const BLOCKS_SKIPPED = 15;

/** Snappy is at its slowest where it finds least, so after a block that hardly shrank, the next few are left as they are. */
export class CompressionPause {
  private left = 0;

  /** Undefined during a pause. */
  compress(codec: BlockCodec, bytes: Uint8Array): Buffer | undefined {
    if (this.left-- > 0) return undefined;
    const compressed = codec.compress(bytes);
    if (compressed.length > bytes.length * (1 - LEAST_SAVING)) this.left = BLOCKS_SKIPPED;
    return compressed;
  }
}
