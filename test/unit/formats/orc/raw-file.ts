// Files as other writers may make them, stream by stream.
import { deflateRawSync } from 'node:zlib';
import {
  Footer,
  PostScript,
  STREAM,
  StripeFooter,
  TYPE_KINDS,
} from '../../../../core/formats/orc/messages.ts';

export function varints(values, isSigned = true) {
  return values.flatMap((value) => {
    let rest = BigInt(value);
    if (isSigned) rest = rest < 0n ? -rest * 2n - 1n : rest * 2n;
    const bytes = [];
    for (; rest > 0x7fn; rest >>= 7n) bytes.push(Number(rest & 0x7fn) | 0x80);
    return [...bytes, Number(rest)];
  });
}

/** Literals, in version 1 of the encoding. */
export const integers = (values, isSigned = true) =>
  values.flatMap((value) => [0xff, ...varints([value], isSigned)]);
export const lengths = (values) => integers(values, false);
export const strings = (values) => ({
  DATA: Buffer.from(values.join('')),
  LENGTH: lengths(values.map((value) => Buffer.byteLength(value))),
});

/** Each column is `{ kind, streams, children }` with the other fields of its type. A struct's children are named. */
export function rawFile(rows, columns, { zone, blockBytes, footer, postScript } = {}) {
  const [types, streams, bodies] = [[], [], []];
  const store = (bytes) => (blockBytes ? chunked(Buffer.from(bytes), blockBytes) : Buffer.from(bytes));
  const add = ({ kind, streams: own = {}, children = [], ...stated }) => {
    const type = { ...stated, kind: TYPE_KINDS.includes(kind) ? TYPE_KINDS.indexOf(kind) : kind };
    const column = types.push(type) - 1;
    for (const [name, bytes] of Object.entries(own)) {
      bodies.push(store(bytes));
      streams.push({ kind: STREAM[name], column, length: bodies.at(-1).length });
    }
    type.subtypes = Object.values(children).map(add);
    type.fieldNames = kind === 'STRUCT' ? Object.keys(children) : [];
    return column;
  };
  add({ kind: 'STRUCT', children: columns });
  const data = Buffer.concat(bodies);
  const encodings = types.map(({ encoding = { kind: 0 } }) => encoding);
  const stripeFooter = store(StripeFooter.encode({ streams, columns: encodings, writerTimezone: zone }));
  const stripes = [
    { offset: 3, dataLength: data.length, footerLength: stripeFooter.length, numberOfRows: rows },
  ];
  const tail = store(Footer.encode({ stripes, types, numberOfRows: rows, ...footer }));
  const compression = blockBytes && { compression: 1, compressionBlockSize: blockBytes };
  const last = PostScript.encode({ footerLength: tail.length, ...compression, magic: 'ORC', ...postScript });
  return Buffer.concat([Buffer.from('ORC'), data, stripeFooter, tail, last, Buffer.of(last.length)]);
}

function chunked(bytes, blockBytes) {
  const chunks = [];
  for (let at = 0; at < bytes.length; at += blockBytes) {
    const [header, body] = [
      Buffer.alloc(3),
      deflateRawSync(bytes.subarray(at, at + blockBytes), { level: 1 }),
    ];
    header.writeUIntLE(body.length << 1, 0, 3);
    chunks.push(header, body);
  }
  return Buffer.concat(chunks);
}
