import { isUtf8 } from 'node:buffer';
import type { Batch } from '../../batch/batch.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { setSafeInteger } from '../../batch/text/parse-number.ts';
import { createParser } from '../../batch/text/parse.ts';
import { createRenderer } from '../../batch/text/render.ts';
import { type Field, JDBC, typeName } from '../../batch/types.ts';
import { setting, quoted } from '../../support/errors.ts';
import { type Calendar, rebase } from '../legacy-calendar.ts';
import { Unrepresentable } from '../stored-values.ts';
import type { Offsets } from '../time-zone.ts';
import { decimalLayout, numericTextLayout } from './decimals.ts';
import type { Layout } from './layout.ts';
import { dateLayout, timeLayout, timestampLayout } from './times.ts';
import { appendInt32, appendText, type DataInput, Malformed } from './writable.ts';

// The record that Sqoop's generated class writes: for each column a byte, 1 for NULL, and then any value.

export class RecordLayout {
  private readonly fields: readonly Field[];
  private readonly layouts: Layout[];

  /** `calendar` is for reading a file that may be Sqoop's. */
  constructor(fields: readonly Field[], calendar?: Calendar) {
    this.fields = fields;
    const hasDays = ({ type }: Field) => type.kind === 'date' || type.kind === 'timestamp';
    this.layouts = fields.map((field) => {
      const layout = createLayout(field, calendar?.offsetAt);
      return calendar?.legacy && hasDays(field) ? rebased(layout, calendar) : layout;
    });
  }

  write({ columns }: Batch, row: number, out: ByteBuffer): void {
    const { layouts } = this;
    for (let index = 0; index < layouts.length; index++) {
      const column = columns[index];
      out.appendByte(1 - column.valid[row]);
      if (column.valid[row] === 1) layouts[index].write(column, row, out);
    }
  }

  /** Stores the input's bytes in a row, or says what is wrong with them, as text that follows their position. */
  read(input: DataInput, { columns }: Batch, row: number): string | undefined {
    const { layouts } = this;
    let index = 0;
    try {
      for (; index < layouts.length; index++) {
        const column = columns[index];
        if (input.boolean()) {
          column.setNull(row);
        } else {
          layouts[index].read(input, column, row);
          column.valid[row] = 1;
        }
      }
    } catch (error) {
      if (!(error instanceof Malformed || error instanceof Unrepresentable)) throw error;
      const { name, type } = this.fields[index];
      const hint = error instanceof Malformed ? ` ${BY_POSITION}` : '';
      return `, column ${quoted(name)} (${typeName(type)}): the value ${error.message}.${hint}`;
    }
    return input.at === input.end
      ? undefined
      : `: it holds more than the ${layouts.length} columns expected. ${BY_POSITION}`;
  }
}

const BY_POSITION = `A SequenceFile does not name its columns, so they must have the order and types that it was imported with: check ${setting('columns')}.`;

function rebased({ write, read }: Layout, calendar: Calendar): Layout {
  return {
    write,
    read(input, column, row) {
      read(input, column, row);
      rebase(column, row, calendar);
    },
  };
}

function createLayout(field: Field, offsetAt?: Offsets): Layout {
  const { type, jdbcType } = field;
  switch (type.kind) {
    case 'boolean':
      return {
        write: (column, row, out) => out.appendByte(column.words[row]),
        read: (input, column, row) => setSafeInteger(column, row, Number(input.boolean())),
      };
    case 'int8':
    case 'int16':
      return smallIntegerLayout(type.kind === 'int8' ? 2 ** 7 : 2 ** 15);
    case 'int32':
    case 'float32':
    case 'int64':
    case 'float64':
      return WORDS;
    case 'decimal':
      return decimalLayout(field, type.precision, type.scale);
    case 'date':
      return dateLayout(field, offsetAt);
    case 'timestamp':
      return timestampLayout(field);
    case 'binary':
      return binaryLayout(jdbcType === JDBC.LONGVARBINARY);
    case 'list':
      return textLayout(field);
    case 'string':
      if (jdbcType === JDBC.TIME) return timeLayout(field, offsetAt);
      if (jdbcType === JDBC.NUMERIC || jdbcType === JDBC.DECIMAL) return numericTextLayout(field);
      return textLayout(field);
  }
}

const WORDS: Layout = {
  write({ words, width }, row, out) {
    for (let word = width - 1; word >= 0; word--) appendInt32(out, words[row * width + word]);
  },
  read(input, { words, width }, row) {
    for (let word = width - 1; word >= 0; word--) words[row * width + word] = input.int32();
  },
};

function smallIntegerLayout(limit: number): Layout {
  return {
    write: WORDS.write,
    read(input, column, row) {
      const value = (column.words[row] = input.int32());
      if (value >= limit || value < -limit) throw new Malformed(`${value} is out of range`);
    },
  };
}

function textLayout({ type }: Field): Layout {
  const [render, parse, text] = [createRenderer(type), createParser(type), new ByteBuffer()];
  return {
    write(column, row, out) {
      if (type.kind === 'string')
        return appendText(out, column.bytes, column.offsets[row], column.offsets[row + 1]);
      text.length = 0;
      render(column, row, text);
      appendText(out, text.bytes, 0, text.length);
    },
    read(input, column, row) {
      const start = input.skip(input.vint());
      const { bytes, at: end } = input;
      let ascii = start;
      while (ascii < end && bytes[ascii] < 0x80) ascii++;
      const valid = ascii === end || isUtf8(bytes.subarray(ascii, end));
      const reason = valid ? parse(bytes, start, end, column, row) : 'is not valid UTF-8';
      if (reason) throw new Malformed(`${quoted(bytes.toString('utf8', start, end))} ${reason}`);
    },
  };
}

/** A large object starts with a byte that says whether it lies in a side file. */
function binaryLayout(largeObject: boolean): Layout {
  return {
    write({ bytes, offsets }, row, out) {
      if (largeObject) out.appendByte(0);
      appendInt32(out, offsets[row + 1] - offsets[row]);
      out.append(bytes, offsets[row], offsets[row + 1]);
    },
    read(input, column, row) {
      if (largeObject && input.boolean())
        throw new Malformed('lies in a side file under _lob/, which cannot be read');
      column.setBytes(row, input.bytes, input.skip(input.int32()), input.at);
    },
  };
}
