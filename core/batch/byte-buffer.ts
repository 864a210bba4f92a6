/** A growing run of bytes. Growing replaces `bytes` and `view`: read them again after anything that appends. */
export class ByteBuffer {
  bytes: Buffer;
  view: DataView;
  length = 0;

  // `capacity` is a plain field: the length of a typed array is slower to read on the hot path.
  constructor(private capacity = 256) {
    this.bytes = Buffer.allocUnsafeSlow(capacity);
    this.view = new DataView(this.bytes.buffer);
  }

  /** Makes room for `extra` more bytes. */
  reserve(extra: number): void {
    if (this.length + extra > this.capacity) this.grow(this.length + extra);
  }

  private grow(needed: number): void {
    this.capacity = Math.max(needed, this.capacity * 2);
    const bytes = Buffer.allocUnsafeSlow(this.capacity);
    this.bytes.copy(bytes, 0, 0, this.length);
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }

  appendByte(byte: number): void {
    this.reserve(1);
    this.bytes[this.length++] = byte;
  }

  append(source: Uint8Array, start = 0, end = source.length): void {
    this.reserve(end - start);
    const { bytes } = this;
    let at = this.length;
    this.length += end - start;
    // Below this length, a loop beats making a view and calling into the runtime.
    if (end - start < 48) for (let from = start; from < end; from++) bytes[at++] = source[from];
    else bytes.set(new Uint8Array(source.buffer, source.byteOffset + start, end - start), at);
  }

  appendAscii(text: string): void {
    this.reserve(text.length);
    const { bytes, length } = this;
    for (let index = 0; index < text.length; index++) bytes[length + index] = text.charCodeAt(index);
    this.length += text.length;
  }

  /** What has been appended, without a copy. */
  contents(): Buffer {
    return this.bytes.subarray(0, this.length);
  }
}

/** Whether `bytes` holds exactly `token` from `start` up to `end`. */
export function spells(bytes: Uint8Array, start: number, end: number, token: Uint8Array): boolean {
  if (end - start !== token.length) return false;
  for (let at = start; at < end; at++) if (bytes[at] !== token[at - start]) return false;
  return true;
}
