// What stands on the brokers' `front` ports for the rest of a test: a proxy that sees whole requests, or MSK's IAM login.
import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { Reader, Writer } from '@platformatic/kafka';
import { onTestFinished } from 'vitest';
import { kafka } from './kafka.ts';

export const API = { produce: 0, fetch: 1, saslHandshake: 17, saslAuthenticate: 36 };
const [UNSUPPORTED_SASL_MECHANISM, SASL_AUTHENTICATION_FAILED] = [33, 58];

/** A buffer answers in the broker's place. With `lose-answer`, the broker gets the request and the client is cut off. */
type Verdict = Buffer | 'lose-answer' | 'cut' | undefined;
type Watch = (api: number, request: Buffer) => Verdict | Promise<Verdict>;

/** `watch` is called for each connection. */
export async function standInFront(watch: () => Watch, { tls = false } = {}) {
  const sockets = new Set<Socket>();
  const identity = { cert: readFileSync(kafka.certificate), key: readFileSync(kafka.key) };
  for (const { front, behind } of kafka.brokers) {
    const serve = async (client: Socket) => {
      const [broker, judge] = [connect(behind, '127.0.0.1'), watch()];
      const cut = () => [client, broker].forEach((socket) => socket.destroy());
      for (const socket of [client, broker])
        sockets.add(socket.setNoDelay().on('error', cut).on('close', cut));
      broker.pipe(client);
      for await (const request of readFrames(client)) {
        const verdict = await judge(request.readInt16BE(4), request);
        if (verdict === 'cut') return cut();
        if (verdict === 'lose-answer') broker.unpipe().on('data', cut).resume();
        if (Buffer.isBuffer(verdict)) client.write(verdict);
        else broker.write(request);
      }
    };
    const accept = (client: Socket) => void serve(client).catch(() => {});
    const server = (tls ? createTlsServer(identity, accept) : createServer(accept)).listen(
      front,
      '127.0.0.1',
    );
    await once(server, 'listening');
    onTestFinished(async () => {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), 'close');
    });
  }
}

async function* readFrames(socket: Socket): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of socket) {
    rest = Buffer.concat([rest, chunk]);
    for (
      let end;
      rest.length >= 4 && rest.length >= (end = 4 + rest.readInt32BE());
      rest = rest.subarray(end)
    )
      yield rest.subarray(0, end);
  }
}

/** Takes only SASL/OAUTHBEARER over TLS, with a token that is signed for the Region with the secret key `test`. Gives the key ids. */
export async function standInForMsk(region: string) {
  const logins: string[] = [];
  const watch = (): Watch => {
    let isIn = false;
    return (api, request) => {
      if (api !== API.saslHandshake && api !== API.saslAuthenticate) return isIn ? undefined : 'cut';
      const body = Reader.from(request.subarray(14 + request.readInt16BE(12)));
      const answer = Writer.create().appendInt32(request.readInt32BE(8));
      if (api === API.saslHandshake) {
        answer.appendInt16(body.readString(false) === 'OAUTHBEARER' ? 0 : UNSUPPORTED_SASL_MECHANISM);
        return answer.appendInt32(1).appendString('OAUTHBEARER', false).prependLength().buffer;
      }
      const [, token] = /^n,,\x01auth=Bearer ([\w-]+)\x01\x01$/.exec(String(body.skip(1).readBytes())) ?? [];
      const keyId = token && checkToken(token, region);
      isIn = Boolean(keyId && logins.push(keyId));
      answer
        .appendTaggedFields()
        .appendInt16(isIn ? 0 : SASL_AUTHENTICATION_FAILED)
        .appendString(isIn ? null : 'Access denied');
      return answer
        .appendBytes(Buffer.alloc(0))
        .appendInt64(isIn ? 900_000n : 0n)
        .appendTaggedFields()
        .prependLength().buffer;
    };
  };
  await standInFront(watch, { tls: true });
  return logins;
}

/** A token is the base64url of a URL for `kafka-cluster:Connect`, presigned with Signature Version 4. */
function checkToken(token: string, region: string): string | undefined {
  const { host, searchParams: query } = new URL(Buffer.from(token, 'base64url').toString());
  const [time, signature] = [query.get('X-Amz-Date')!, query.get('X-Amz-Signature')];
  const scope = [time.slice(0, 8), region, 'kafka-cluster', 'aws4_request'];
  const signed = [...query].filter(([name]) => !['X-Amz-Signature', 'User-Agent'].includes(name));
  const canonical = signed
    .map((pair) => pair.map(encodeURIComponent).join('='))
    .sort()
    .join('&');
  const hash = (text: string) => createHash('sha256').update(text).digest('hex');
  const request = ['GET', '/', canonical, `host:${host}\n`, 'host', hash('')].join('\n');
  const toSign = ['AWS4-HMAC-SHA256', time, scope.join('/'), hash(request)].join('\n');
  const expected = [...scope, toSign].reduce(
    (key, part) => createHmac('sha256', key).update(part).digest(),
    Buffer.from('AWS4test'),
  );
  const isValid =
    host === `kafka.${region}.amazonaws.com` &&
    query.get('Action') === 'kafka-cluster:Connect' &&
    query.get('X-Amz-Expires') === '900' &&
    signature === expected.toString('hex');
  return isValid ? query.get('X-Amz-Credential')!.split('/')[0] : undefined;
}
