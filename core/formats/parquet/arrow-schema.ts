// The little that is needed of the Arrow schema, a FlatBuffer, which pyarrow and Polars store beside Parquet's own.

// The numbers of fields in Arrow's Message.fbs and Schema.fbs.
const MESSAGE = { header: 2 };
const SCHEMA = { fields: 1 };
const FIELD = { name: 0, typeId: 2, type: 3, children: 5, metadata: 6 };
const DURATION_ID = 18;
const MILLISECOND = 1;

class Table {
  private readonly bytes: Buffer;
  private readonly start: number;

  /** `pointer` is the place of the offset that leads to it. */
  constructor(bytes: Buffer, pointer: number) {
    this.bytes = bytes;
    this.start = follow(bytes, pointer);
  }

  /** Also the low byte of a wider number. */
  byte(field: number): number | undefined {
    const at = this.locate(field);
    return at && this.bytes.readUInt8(at);
  }

  table(field: number): Table | undefined {
    const at = this.locate(field);
    return at === undefined ? undefined : new Table(this.bytes, at);
  }

  tables(field: number): Table[] {
    const { start, length } = this.vector(field, 4);
    return Array.from({ length }, (_, index) => new Table(this.bytes, start + 4 * index));
  }

  text(field: number): string {
    const { start, length } = this.vector(field, 1);
    return this.bytes.toString('utf8', start, start + length);
  }

  private vector(field: number, size: number): { start: number; length: number } {
    const at = this.locate(field);
    if (at === undefined) return { start: 0, length: 0 };
    const start = follow(this.bytes, at) + 4;
    const length = this.bytes.readUInt32LE(start - 4);
    if (start + length * size > this.bytes.length) throw new Error('its Arrow schema is cut short');
    return { start, length };
  }

  private locate(field: number): number | undefined {
    const { bytes, start } = this;
    const layout = start - bytes.readInt32LE(start);
    const slot = 4 + 2 * field;
    const offset = slot < bytes.readUInt16LE(layout) ? bytes.readUInt16LE(layout + slot) : 0;
    return offset === 0 ? undefined : start + offset;
  }
}

function follow(bytes: Buffer, pointer: number): number {
  return pointer + bytes.readUInt32LE(pointer);
}

export function arrowFields(base64: string) {
  const bytes = Buffer.from(base64, 'base64');
  // The message follows its length, and since Arrow 0.15 a marker before that.
  const message = new Table(bytes, bytes.readInt32LE(0) === -1 ? 8 : 4);
  return (message.table(MESSAGE.header)?.tables(SCHEMA.fields) ?? []).map((field) => {
    const [values = field] = field.tables(FIELD.children);
    const metadata = new Map(values.tables(FIELD.metadata).map((pair) => [pair.text(0), pair.text(1)]));
    const isDuration = values.byte(FIELD.typeId) === DURATION_ID;
    return {
      name: field.text(FIELD.name),
      /** The ticks in a second, if it is a duration or a list of them. */
      durationTicks: isDuration ? 1000 ** (values.table(FIELD.type)?.byte(0) ?? MILLISECOND) : undefined,
      extension: metadata.get('ARROW:extension:name'),
      extensionMetadata: metadata.get('ARROW:extension:metadata'),
    };
  });
}
