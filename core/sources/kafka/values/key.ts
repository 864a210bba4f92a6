// A record's key as one column: text, which is JSON for an Avro record, or else bytes.
import { isText } from '../../../batch/text/utf8.ts';
import { setting } from '../../../support/errors.ts';
import { createAvroFormat, type FindSchema, readSchemaId } from './avro.ts';
import type { ValueColumn, ValueFormat } from './format.ts';

export const KEY_COLUMN = '_kafka_key';

const BINARY = 'binary';
const TAB = 0x09;
const AS_TEXT: ValueColumn[] = [{ name: 'value', type: { kind: 'string' } }];
const AS_BYTES = `To keep keys as bytes, give ${setting('value-schema', `${KEY_COLUMN}=binary`)}.`;
const NO_TEXT = `: the key is not UTF-8 text. ${AS_BYTES}`;

export function createKeyFormat(findSchema: FindSchema | undefined): ValueFormat {
  const avro = findSchema && createAvroFormat(findSchema, () => true, false);
  const isAvro = (bytes: Buffer, start: number, end: number) => avro && readSchemaId(bytes, start, end) >= 0;
  const listIds = (findings: string[]) => findings.filter((finding) => finding !== BINARY);
  return {
    survey(bytes, start, end, findings) {
      if (isAvro(bytes, start, end)) avro!.survey(bytes, start, end, findings);
      // A small number is valid UTF-8 too, but the next one may not be.
      else if (!isText(bytes, start, end) || bytes.subarray(start, end).some((byte) => byte < TAB))
        findings.add(BINARY);
    },

    async chooseColumns(known, findings) {
      if (known.length > 0) return known;
      let isBinary = findings.includes(BINARY);
      for (const id of listIds(findings)) isBinary ||= typeof (await findSchema!(Number(id))) === 'string';
      return [{ name: KEY_COLUMN, type: { kind: isBinary ? 'binary' : 'string' } }];
    },

    async openDecoder(_columns, findings, batch) {
      const [column] = batch.columns;
      if (column.type.kind === 'binary')
        return (bytes, start, end, row) => void column.setBytes(row, bytes, start, end);
      const decodeAvro = await avro?.openDecoder(AS_TEXT, listIds(findings), batch);
      return (bytes, start, end, row) => {
        if (isAvro(bytes, start, end))
          return decodeAvro!(bytes, start, end, row)?.replace('the value', 'the key').concat(` ${AS_BYTES}`);
        return isText(bytes, start, end) ? void column.setBytes(row, bytes, start, end) : NO_TEXT;
      };
    },
  };
}
