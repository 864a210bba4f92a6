// A whole value as one column of text or bytes.
import { isText } from '../../../batch/text/utf8.ts';
import { setting } from '../../../support/errors.ts';
import type { IsWanted, ValueFormat } from './format.ts';

export function createPlainFormat(kind: 'string' | 'binary', isWanted: IsWanted): ValueFormat {
  return {
    survey() {},
    chooseColumns: async () => (isWanted('value') ? [{ name: 'value', type: { kind } }] : []),
    openDecoder:
      async (_columns, _findings, { columns: [column] }) =>
      (bytes, start, end, row) =>
        kind === 'binary' || isText(bytes, start, end)
          ? void column?.setBytes(row, bytes, start, end)
          : `: the value is not UTF-8 text. To keep any value as it is, use ${setting('value-format', 'bytes')}.`,
  };
}
