// Reaches HDFS with none of the product's code, and faster than a JVM starts.
import { once } from 'node:events';
import https from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { type Hdfs, runHdfs } from './hdfs.ts';

export const toOrigin = (url) => url.replace(/^swebhdfs/, 'https').replace(/^webhdfs/, 'http');

/** A client of the first NameNode, with a token that Hadoop's own command fetches as `user`. */
export async function openWeb(hdfs: Hdfs, user = {}) {
  const token = await fetchToken(hdfs, user);
  const call = async (method, path, parameters, body?) => {
    const query = new URLSearchParams({ ...parameters, delegation: token.encoded });
    const encoded = path.split('/').map(encodeURIComponent).join('/');
    let response = await send(method, `${toOrigin(hdfs.nameNodes[0])}/webhdfs/v1${encoded}?${query}`);
    if (response.statusCode === 307) response = await send(method, response.resume().headers.location, body);
    const bytes = await buffer(response);
    if (response.statusCode === 404) return undefined;
    if (response.statusCode > 201) throw new Error(`${parameters.op} ${path}: ${bytes}`);
    return bytes;
  };
  const web = {
    token,
    call,
    read: (path) => call('GET', path, { op: 'OPEN' }),
    write: (path, bytes) => call('PUT', path, { op: 'CREATE', overwrite: true }, bytes),
    remove: (path) => call('DELETE', path, { op: 'DELETE', recursive: true }),
    mkdir: (path, permission = '755') => call('PUT', path, { op: 'MKDIRS', permission }),
    stat: async (path) => JSON.parse((await call('GET', path, { op: 'GETFILESTATUS' })) ?? '{}').FileStatus,
    /** Every file and directory below a path, hidden ones included. */
    async tree(path) {
      const listing = await call('GET', path, { op: 'LISTSTATUS' });
      const below = async (status) => {
        const own = { ...status, path: `${path}/${status.pathSuffix}` };
        return status.type === 'FILE' ? [own] : [own, ...(await web.tree(own.path))];
      };
      return listing
        ? (await Promise.all(JSON.parse(listing).FileStatuses.FileStatus.map(below))).flat()
        : [];
    },
  };
  return web;
}

async function send(method, url, body?) {
  return (await once(https.request(url, { method }).end(body), 'response'))[0];
}

async function fetchToken(hdfs: Hdfs, user) {
  const file = join(process.env.SLUICE_TEST_SCRATCH, `token-${Math.random()}`);
  await runHdfs(hdfs, ['fetchdt', file], user);
  const printed = await runHdfs(hdfs, ['dtutil', 'print', file], user);
  return { file, encoded: /\w[\w-]{60,}/.exec(printed)[0] };
}
