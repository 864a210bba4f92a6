// A record's headers as one JSON object. A name that repeats has a list, and a value that is no text is {"base64": ...}.
import { ByteBuffer } from '../../batch/byte-buffer.ts';
import type { Column } from '../../batch/column.ts';
import { appendJsonString } from '../../batch/text/render-json.ts';
import { isText } from '../../batch/text/utf8.ts';
import { groupBy } from '../../support/group.ts';
import type { Records } from './records.ts';

/** With more headers than this, comparing each name with each other one costs more than making strings. */
const FEW = 16;

const out = new ByteBuffer();
/** For each header, the start and end of its name, and of its value. */
const places: number[] = [];

export function setHeaders(records: Records, column: Column, row: number): void {
  const { bytes, headers, at: first } = records;
  if (headers <= 0) return column.setNull(row);
  let isPlain = headers <= FEW;
  for (let at = 0; at < 4 * headers && records.at < records.end; at += 2) {
    const length = records.readVarint();
    places[at] = length < 0 ? -1 : records.at;
    places[at + 1] = records.at += Math.max(0, length);
    if (at % 4 === 0) isPlain &&= isText(bytes, places[at], places[at + 1]) && !isRepeated(bytes, at);
  }
  records.at = first;
  out.length = 0;
  if (isPlain) {
    for (let at = 0; at < 4 * headers; at += 4) {
      out.appendAscii(at === 0 ? '{' : ',');
      appendJsonString(bytes, places[at], places[at + 1], out);
      out.appendAscii(':');
      appendValue(bytes, at);
    }
  } else {
    appendGrouped(bytes, headers);
  }
  out.appendAscii('}');
  column.setBytes(row, out.bytes, 0, out.length);
}

function isRepeated(bytes: Buffer, at: number): boolean {
  const length = places[at + 1] - places[at];
  for (let other = 0; other < at; other += 4) {
    if (places[other + 1] - places[other] !== length) continue;
    let same = 0;
    while (same < length && bytes[places[at] + same] === bytes[places[other] + same]) same++;
    if (same === length) return true;
  }
  return false;
}

function appendGrouped(bytes: Buffer, headers: number): void {
  const all = Array.from({ length: headers }, (_, header) => 4 * header);
  for (const [name, own] of groupBy(all, (at) => bytes.toString('utf8', places[at], places[at + 1]))) {
    out.append(Buffer.from(`${out.length === 0 ? '{' : ','}${JSON.stringify(name)}:`));
    for (const [index, at] of own.entries()) {
      if (own.length > 1) out.appendAscii(index === 0 ? '[' : ',');
      appendValue(bytes, at);
    }
    if (own.length > 1) out.appendAscii(']');
  }
}

function appendValue(bytes: Buffer, at: number): void {
  const [start, end] = [places[at + 2], places[at + 3]];
  if (start < 0) out.appendAscii('null');
  else if (isText(bytes, start, end)) appendJsonString(bytes, start, end, out);
  else out.appendAscii(`{"base64":"${bytes.toString('base64', start, end)}"}`);
}
