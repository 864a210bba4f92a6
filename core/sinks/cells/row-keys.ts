import { type Batch, createBatch } from '../../batch/batch.ts';
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import { createRenderer, type Renderer } from '../../batch/text/render.ts';
import type { Field } from '../../batch/types.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import type { CellLayout } from './layout.ts';

export const KEY_FIELDS: Field[] = [{ name: 'key', type: { kind: 'string' } }];

const JOINT = '_'.charCodeAt(0);

export interface KeyRules {
  maxBytes: number;
  /** Refuses a key that other values could spell too, since it cannot be held against those of other runs. */
  unambiguous: boolean;
  /** The setting that names the row key. */
  flag: string;
}

/** Makes row keys as Sqoop does: the text of each key column, with `_` between them. */
export class RowKeys {
  private readonly keys = createBatch(KEY_FIELDS);
  private readonly text = new ByteBuffer();
  private readonly renderers: Renderer[];
  /** The parts before this one must be free of `_`. One part may have it, and the key still reads one way only. */
  private readonly freeFrom: number;

  constructor(
    private readonly layout: CellLayout,
    private readonly rules: KeyRules,
  ) {
    const types = layout.key.map((index) => layout.fields[index].type);
    this.renderers = types.map(createRenderer);
    this.freeFrom = rules.unambiguous
      ? types.findLastIndex(({ kind }) => kind === 'string' || kind === 'list')
      : 0;
  }

  /** The result is valid until the next call. */
  compute({ columns, rows }: Batch): Batch {
    const { keys, text, renderers, freeFrom, rules } = this;
    const { key } = this.layout;
    const [column] = keys.columns;
    column.reserveRows(rows);
    for (let row = 0; row < rows; row++) {
      text.length = 0;
      for (let part = 0; part < key.length; part++) {
        const values = columns[key[part]];
        if (values.valid[row] === 0) throw this.unfit(part, 'is NULL in a row, so that row has no row key');
        if (part > 0) text.appendByte(JOINT);
        const start = text.length;
        renderers[part](values, row, text);
        if (part >= freeFrom) continue;
        for (let at = start; at < text.length; at++)
          if (text.bytes[at] === JOINT) throw this.ambiguous(part, start);
      }
      if (text.length === 0) throw this.unfit(0, 'is empty in a row, so that row has no row key');
      if (text.length > rules.maxBytes)
        throw this.unfit(0, `is in a row key of ${text.length} bytes, and the limit is ${rules.maxBytes}`);
      column.setBytes(row, text.bytes, 0, text.length);
    }
    keys.rows = rows;
    return keys;
  }

  private unfit(part: number, fault: string): SluiceError {
    const wayOut = `Give ${this.rules.flag} other columns, or leave such rows out with ${setting('where')}.`;
    return new SluiceError('BAD_VALUE', `Column ${quoted(this.getName(part))} ${fault}.`, wayOut);
  }

  private ambiguous(part: number, start: number): SluiceError {
    const column = this.getName(part);
    const value = quoted(this.text.contents().toString('utf8', start));
    return new SluiceError(
      'BAD_VALUE',
      `Column ${quoted(column)} has the value ${value}, and "_" also joins the parts of a row key. An incremental import cannot tell whether another row has taken that key in an earlier run.`,
      {
        wayOut: `Make the key one column, with ${setting('query')}. If no two rows can get the same key, add ${setting('trust-row-key')}.`,
        subject: { column },
      },
    );
  }

  private getName(part: number): string {
    return this.layout.fields[this.layout.key[part]].name;
  }
}
