import { createHmac, createSecretKey } from 'node:crypto';
import { Column } from '../batch/column.ts';
import { repeated } from '../batch/ops/constant.ts';
import { ByteBuffer } from '../batch/byte-buffer.ts';
import { createRenderer } from '../batch/text/render.ts';
import type { Field } from '../batch/types.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { columnIndex, literal, type OpenConverter } from './transform.ts';

/** Every row gets the replacement, so that not even the NULLs show. Text makes the column a string. */
export const redact: OpenConverter<'redact'> = (fields, settings) => {
  const indexes = settings.columns.map((name) => columnIndex(fields, name, 'redact'));
  const result = fields.map((field, index) =>
    indexes.includes(index) && typeof settings.with === 'string' ? asString(field) : field,
  );
  const blanks = new Map(
    indexes.map((index) => [index, repeated(literal(result[index], settings.with ?? null, 'redact'))]),
  );
  return {
    fields: result,
    apply: (batch) => batch.columns.map((column, index) => blanks.get(index)?.(batch) ?? column),
  };
};

/** HMAC-SHA-256 of a value's text, or of a binary's bytes, in hex. Equal values stay equal, so joins still work. */
export const hash: OpenConverter<'hash'> = async (fields, settings, { secret }) => {
  const keyText = await secret(settings.secret);
  if (keyText === '') {
    const problem = `The secret ${quoted(settings.secret)} is empty.`;
    throw new SluiceError('USAGE', problem, 'Put the hash key in it.');
  }
  const key = createSecretKey(Buffer.from(keyText));
  const outputs = new Map(
    settings.columns.map((name) => [columnIndex(fields, name, 'hash'), new Column({ kind: 'string' }, 0)]),
  );
  const text = new ByteBuffer();
  return {
    fields: fields.map((field, index) => (outputs.has(index) ? asString(field) : field)),
    apply: ({ columns, rows }, status) =>
      columns.map((column, index) => {
        const output = outputs.get(index);
        if (!output) return column;
        const render = createRenderer(column.type.kind === 'binary' ? { kind: 'string' } : column.type);
        output.reserveRows(rows);
        output.reserveBytes(rows * 64);
        for (let row = 0; row < rows; row++) {
          output.setNull(row);
          if (column.valid[row] === 0 || !status.needsValues(row)) continue;
          text.length = 0;
          render(column, row, text);
          output.offsets[row + 1] += output.bytes.write(
            createHmac('sha256', key).update(text.contents()).digest('hex'),
            output.offsets[row],
            'latin1',
          );
          output.valid[row] = 1;
        }
        return output;
      }),
  };
};

function asString({ name }: Field): Field {
  return { name, type: { kind: 'string' } };
}
