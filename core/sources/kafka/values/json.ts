// JSON objects, whose top-level fields are the columns.
import type { Batch } from '../../../batch/batch.ts';
import { Column } from '../../../batch/column.ts';
import { isText } from '../../../batch/text/utf8.ts';
import { indexOfField } from '../../../batch/types.ts';
import { JsonRowDecoder } from '../../../formats/jsonlines/decode.ts';
import { OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../../../formats/jsonlines/scan.ts';
import { WIRE_HEADER_BYTES } from '../../../kafka/schema-registry.ts';
import { setting, SluiceError } from '../../../support/errors.ts';
import { groupBy } from '../../../support/group.ts';
import { getKey, type IsWanted, nameColumn, type ValueColumn, type ValueFormat } from './format.ts';
import { createParsers, INFERRED_TYPES } from './json-types.ts';

const MAX_FIELDS = 1000;
/** A finding is one of these characters and a field's name. A digit rules out that one of the inferred types. */
const APART = '!';
const [LETTER_N, POINT] = Buffer.from('n.');
const NO_ROW = { fields: [], columns: [], rows: 0 };

const AS_TEXT = `To keep each value whole, use ${setting('value-format', 'text')}.`;

export function createJsonFormat(isWanted: IsWanted): ValueFormat {
  const candidates = INFERRED_TYPES.map((type) => ({
    kind: type.kind,
    parse: createParsers({ name: '', type }).literal,
    column: new Column(type, 1),
  }));
  let values: [key: string, start: number, end: number][] = [];
  const surveyor = new JsonRowDecoder([], {
    leavesOut: 'all',
    onValue: (key, bytes, start, end) => void (isWanted(key) && values.push([key, start, end])),
  });

  return {
    survey(bytes, start, end, findings) {
      values = [];
      if (decodeObject(surveyor, bytes, start, end, NO_ROW, 0) !== undefined) return;
      for (const [key, from, to] of values) {
        const first = bytes[from];
        if (first === LETTER_N) continue;
        const isLiteral = first !== QUOTE && first !== OPEN_OBJECT && first !== OPEN_ARRAY;
        candidates.forEach(({ kind, parse, column }, index) => {
          if (findings.has(index + key)) return;
          // Whoever writes 1.0 will write 1.5 too.
          const isFraction = kind === 'int64' && bytes.subarray(from, to).includes(POINT);
          if (!isLiteral || isFraction || parse(bytes, from, to, column, 0) !== undefined)
            findings.add(index + key);
        });
      }
      for (const alike of groupBy(values, ([key]) => key.toLowerCase()).values())
        if (alike.some(([key]) => key !== alike[0][0])) for (const [key] of alike) findings.add(APART + key);
      if (findings.size > MAX_FIELDS * (candidates.length + 1)) throw tooManyFields();
    },

    async chooseColumns(known, findings) {
      const all = new Set(findings);
      const columns = [...known];
      const ruledOut = new Map<number, Set<number>>();
      for (const [key, own] of groupBy(findings, (finding) => finding.slice(1))) {
        let index = indexOfField(toKeys(columns), key);
        const isOthers = index >= 0 && getKey(columns[index]) !== key && all.has(APART + key);
        if (index < 0 || isOthers)
          index = columns.push({ ...nameColumn(key, columns), type: { kind: 'string' } }) - 1;
        if (columns.length > MAX_FIELDS) throw tooManyFields();
        ruledOut.set(index, new Set([...(ruledOut.get(index) ?? []), ...own.map(([mark]) => Number(mark))]));
      }
      return columns.map((column, index) => {
        const own = ruledOut.get(index);
        const hasValues = own !== undefined && INFERRED_TYPES.some((_, type) => own.has(type));
        if (index < known.length || !hasValues) return column;
        return { ...column, type: INFERRED_TYPES.find((_, type) => !own.has(type)) ?? column.type };
      });
    },

    async openDecoder(columns, _findings, batch) {
      let newKey: string | undefined;
      const decoder = new JsonRowDecoder(toKeys(columns), {
        parsers: columns.map(createParsers),
        leavesOut: 'all',
        onValue(key, bytes, start) {
          if (bytes[start] !== LETTER_N && isWanted(key)) newKey = key;
        },
      });
      return (bytes, start, end, row) => {
        newKey = undefined;
        return (
          decodeObject(decoder, bytes, start, end, batch, row) ??
          (newKey === undefined ? undefined : NEW_FIELD)
        );
      };
    },
  };
}

const NEW_FIELD = ': the value has a field that no column takes.';

function toKeys(columns: ValueColumn[]): ValueColumn[] {
  return columns.map((column) => ({ ...column, name: getKey(column) }));
}

function decodeObject(
  decoder: JsonRowDecoder,
  bytes: Buffer,
  start: number,
  end: number,
  batch: Batch,
  row: number,
) {
  let first = start;
  // A schema registry's JSON begins with its frame, and the first line of a file may with a byte order mark.
  if (bytes[start] === 0) {
    if (end - start <= WIRE_HEADER_BYTES || bytes[start + WIRE_HEADER_BYTES] !== OPEN_OBJECT)
      return `: the value is no JSON, and begins as Avro does. If it is that, give ${setting('schema-registry')}.`;
    first += WIRE_HEADER_BYTES;
  } else if (bytes[start] === 0xef && end - start > 3 && bytes.readUInt16BE(start + 1) === 0xbbbf) first += 3;
  if (!isText(bytes, first, end, decoder.getView(bytes)))
    return `: the value is not UTF-8, as JSON must be. To keep any value as it is, use ${setting('value-format', 'bytes')}.`;
  return decoder.decode(bytes, first, end, batch, row, true);
}

function tooManyFields(): SluiceError {
  const problem = `The values have more than ${MAX_FIELDS} different fields.`;
  return new SluiceError('LIMIT', problem, `Choose some with ${setting('columns')}. ${AS_TEXT}`);
}
