import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import type { Hdfs } from './hdfs.ts';
import { toOrigin } from './web.ts';

const remote = (exception, message) => JSON.stringify({ RemoteException: { exception, message } });
const ANSWERS = {
  500: [500, remote('RuntimeException', 'struck')],
  503: [503, '<html>Service Unavailable</html>'],
  standby: [403, remote('StandbyException', 'Operation category WRITE is not supported in state standby.')],
  denied: [403, remote('AccessControlException', 'Permission denied: struck')],
};

/**
 * Stands before a NameNode and its DataNode, or before HttpFS. An interceptor sees each call, may hold it up, and may
 * answer with a fault: a key of `ANSWERS`, `dropped`, `lost-reply` or `cut-reply`.
 */
export async function startProxy({ certificate }: Hdfs, url: string) {
  const tls = { cert: readFileSync(certificate), key: readFileSync(certificate.replace(/crt$/, 'key')) };
  const interceptors = new Set<(call) => unknown>();
  const [fronts, servers] = [new Map(), []];

  const relay = async (origin, request, response) => {
    const { method, headers } = request;
    const { pathname, searchParams: query } = new URL(request.url, origin);
    const path = decodeURIComponent(pathname.slice('/webhdfs/v1'.length));
    let fault;
    for (const intercept of interceptors)
      fault ??= await intercept({ method, op: query.get('op'), path, query, headers });
    if (fault === 'dropped') return request.socket.destroy();
    if (fault in ANSWERS) return response.writeHead(ANSWERS[fault][0]).end(ANSWERS[fault][1]);
    const onward = https.request(origin, {
      method,
      path: request.url,
      headers: { ...headers, host: new URL(origin).host },
    });
    response.on('close', () => response.writableFinished || onward.destroy());
    const [reply] = await once(
      request.pipe(onward).on('error', () => {}),
      'response',
    );
    const body = await buffer(reply);
    if (fault === 'lost-reply') return request.socket.destroy();
    const [to] = /^https:\/\/[^/]+/.exec(reply.headers.location ?? '') ?? [];
    if (to) reply.headers.location = reply.headers.location.replace(to, await frontOf(to));
    response.writeHead(reply.statusCode, reply.headers);
    if (fault !== 'cut-reply') return response.end(body);
    response.write(body.subarray(0, body.length / 2), () => request.socket.destroy());
  };
  const listen = async (origin) => {
    const server = https.createServer(tls, (request, response) =>
      relay(origin, request, response).catch(() => request.socket.destroy()),
    );
    servers.push(server);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return `https://localhost:${server.address().port}`;
  };
  const frontOf = (origin) => fronts.get(origin) ?? fronts.set(origin, listen(origin)).get(origin);

  return {
    url: (await frontOf(toOrigin(url))).replace('https', 'swebhdfs'),
    /** Gives the way to stop. */
    intercept(interceptor) {
      interceptors.add(interceptor);
      return () => void interceptors.delete(interceptor);
    },
    close() {
      for (const server of servers) server.close().closeAllConnections();
    },
  };
}
