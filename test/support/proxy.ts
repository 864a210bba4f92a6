import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/**
 * A loopback proxy in front of a test's database, for the rest of the test. `watch` sees each chunk before it
 * is passed on. If it answers 'cut', both sides are dropped instead; if 'hold', nothing more is passed on in
 * that direction; a buffer is passed on in the chunk's place; and a promise delays the chunk.
 * `flags` connect through it without TLS. A server that advertises its address gives the `proxyPort` that it names.
 */
export async function proxyTo(database, watch = (_chunk, _link) => undefined) {
  const sockets = new Set();
  const counts = { open: 0, most: 0 };
  const server = createServer((client) => {
    const upstream = connect(database.server.port, '127.0.0.1');
    const link = { sent: '', received: 0, toServer: true };
    counts.most = Math.max(counts.most, ++counts.open);
    client.once('close', () => counts.open--);
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from.setNoDelay());
      from.on('error', () => {}).on('close', () => to.end());
      from.on('data', (chunk) => {
        link.toServer = from === client;
        if (link.toServer) link.sent = link.sent.slice(-4000) + chunk.toString('latin1');
        else link.received += chunk.length;
        const verdict = watch(chunk, link);
        if (verdict === 'cut') [client, upstream].forEach((socket) => socket.destroy());
        else if (verdict === 'hold') from.pause();
        else if (verdict instanceof Promise) {
          const resume = () => (to.write(chunk), from.resume());
          from.pause();
          verdict.then(resume, resume);
        } else if (!to.write(Buffer.isBuffer(verdict) ? verdict : chunk)) {
          from.pause();
          to.once('drain', () => from.resume());
        }
      });
    }
  }).listen(database.proxyPort ?? 0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const plain = database.engine === 'postgres' ? 'sslmode=disable' : 'sslMode=DISABLED';
  const url = `${database.url.replace(/:\d+\//, `:${server.address().port}/`)}?${plain}`;
  return { url, flags: database.flags.with(1, url), counts };
}
