import { once } from 'node:events';
import { createServer } from 'node:net';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { method, ThriftClient } from '../../../core/thrift/client.ts';
import * as t from '../../../core/thrift/codecs.ts';
import { decode, encode } from '../../../core/thrift/library.ts';

const inner = t.struct({ flag: [1, t.bool], bytes: [2, t.binary] });
const whole = t.struct({
  name: [1, t.string],
  small: [2, t.byte],
  short: [3, t.i16],
  number: [4, t.i32],
  long: [5, t.i64],
  ratio: [6, t.double],
  inners: [7, t.list(inner)],
  numbers: [8, t.set(t.i32)],
  nested: [40, t.map(t.list(t.string), t.record(inner))],
});
const inners = fc.record(
  { flag: fc.boolean(), bytes: fc.uint8Array().map(Buffer.from) },
  { requiredKeys: [] },
);
const wholes = fc.record(
  {
    name: fc.string({ unit: 'grapheme' }),
    small: fc.integer({ min: -128, max: 127 }),
    short: fc.integer({ min: -32768, max: 32767 }),
    number: fc.integer(),
    long: fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
    ratio: fc.integer().map((each) => each / 8),
    inners: fc.array(inners),
    numbers: fc.array(fc.integer()),
    nested: fc.array(fc.tuple(fc.array(fc.string()), fc.dictionary(fc.string(), inners)), { maxLength: 3 }),
  },
  { requiredKeys: [] },
);

describe.each(['binary', 'compact'])('the %s protocol', (protocol) => {
  const bytesOf = (codec, value) => encode(protocol, (to) => codec.write(to, value));

  it('keeps the fields that a table does not name', () => {
    const part = t.struct({ number: [4, t.i32] });
    const property = fc.property(wholes, (value) => {
      const changed = { ...decode(protocol, bytesOf(whole, value), part.read), number: 7 };
      expect(decode(protocol, bytesOf(part, changed), whole.read)).toEqual({ ...value, number: 7 });
    });
    fc.assert(property, { seed: 1 });
  });

  it('takes no part of a value for all of it', () => {
    const property = fc.property(wholes, fc.nat(), (value, cut) => {
      const bytes = bytesOf(whole, value);
      expect(decode(protocol, bytes.subarray(0, cut % bytes.length), whole.read)).toBeUndefined();
    });
    fc.assert(property, { seed: 1 });
  });
});

const GREET = method('hi', { name: [1, t.string] }, t.string, ['Busy']);
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const REQUEST = hex('80010001 00000002 6869 00000001 0b0001 00000001 61 00');
const reply = (body, type = 2) => hex(`8001000${type} 00000002 6869 00000001 ${body}`);

async function connectTo(answer, options = {}) {
  const server = createServer((socket) =>
    socket.on('error', () => {}).on('data', (data) => answer(socket, data)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const endpoint = { host: '127.0.0.1', port: server.address().port, timeoutMs: 20_000 };
  const client = await ThriftClient.connect({ ...endpoint, ...options });
  onTestFinished(() => client.close());
  return client;
}

describe('a call', () => {
  it.each([
    [false, '', ''],
    [true, '00000017', '00000018'],
  ])('is sent and read in pieces, with framed %s', async (framed, before, beforeReply) => {
    const requests = [];
    const answer = async (socket, data) => {
      requests.push(data);
      for (const each of Buffer.concat([hex(beforeReply), reply('0b0000 00000002 6f6b 00')]))
        await new Promise((resolve) =>
          socket.setNoDelay().write(Buffer.of(each), () => setTimeout(resolve, 1)),
        );
    };
    const client = await connectTo(answer, { framed });
    expect(await client.call(GREET, { name: 'a' })).toBe('ok');
    expect(requests).toEqual([Buffer.concat([hex(before), REQUEST])]);
  });

  it.each([
    [{ name: 'Busy', message: 'no' }, (socket) => socket.write(reply('0c0001 0b0001 00000002 6e6f 00 00'))],
    [{ name: 'UnknownMethod' }, (socket) => socket.write(reply('080002 00000001 00', 3))],
    [{ kind: 'garbled' }, (socket) => socket.write('HTTP/1.1 400 Bad Request\r\n')],
    [{ kind: 'closed' }, (socket) => socket.end()],
  ])('fails with %o', async (error, answer) => {
    await expect((await connectTo(answer)).call(GREET, {})).rejects.toMatchObject(error);
  });

  it('ends at a timeout, and at an abort', async () => {
    const silent = await connectTo(() => {}, { timeoutMs: 20, connectTimeoutMs: 20_000 });
    await expect(silent.call(GREET, {})).rejects.toMatchObject({ kind: 'timeout' });
    const stop = new AbortController();
    const stopped = await connectTo(() => stop.abort(new Error('stopped')), { signal: stop.signal });
    await expect(stopped.call(GREET, {})).rejects.toThrow('stopped');
    expect([silent.isOpen, stopped.isOpen]).toEqual([false, false]);
  });

  it('is never sent to a server that ends a login early', async () => {
    const sasl = { name: 'X', step: async () => ({ response: Buffer.alloc(0), done: false }) };
    await expect(connectTo((socket) => socket.write(hex('05 00000000')), { sasl })).rejects.toMatchObject({
      kind: 'sasl',
    });
  });
});
