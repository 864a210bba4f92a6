import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadHadoopSettings } from '../../core/hadoop/settings.ts';
import { openStore } from '../../core/store/registry.ts';
import { testStoreContract } from '../contracts/store.ts';
import { getCluster } from './servers/cluster.ts';
import { startProxy } from './servers/proxy.ts';
import { openWeb } from './servers/web.ts';

const { hdfs } = getCluster();
const bytes = (text) => Buffer.from(text);
const newPath = () => `/tmp/${randomUUID()}`;
let web;

beforeAll(async () => {
  await loadHadoopSettings({ files: [`${hdfs.conf}/hdfs-site.xml`], properties: new Map() });
  web = await openWeb(hdfs);
});

const namesUnder = async (path) => (await web.tree(path)).map((each) => each.path.slice(path.length + 1));

async function stage(store, key, content) {
  const upload = await store.stage(key, 'run');
  await upload.write(content);
  return upload.finish();
}

describe.each([
  ['NameNodes', hdfs.url, hdfs.nameNodes[0]],
  ['HttpFS', hdfs.httpFs, hdfs.httpFs],
])('the store on %s, with Kerberos and TLS', (_, root, server) => {
  let proxy;
  beforeAll(async () => void (proxy = await startProxy(hdfs, server)));
  afterAll(() => proxy.close());

  /** A store, and the same place behind the proxy. */
  async function openBoth(path = newPath()) {
    return { path, store: await openStore(root + path), proxied: await openStore(proxy.url + path) };
  }

  /** Runs `work` once for each of its calls that change something, and gives that call and the later ones to `strike`. */
  async function atEachChange(strike, prepare, work) {
    for (let nth = 1; ; nth++) {
      const both = await openBoth();
      const prepared = await prepare(both);
      let changes = 0;
      const stop = proxy.intercept(({ method }) => {
        if (method !== 'GET') changes++;
        return changes >= nth
          ? strike(method !== 'GET' && changes === nth, { ...both, ...prepared })
          : undefined;
      });
      await work({ ...both, ...prepared }, stop).finally(stop);
      if (changes < nth) return expect(nth).toBeGreaterThan(1);
    }
  }

  const withOld = async ({ store }) => {
    await store.put('key', bytes('old'));
    return { ifMatch: (await store.head('key')).etag };
  };
  const read = async (store) => String((await store.get('key'))?.bytes);

  testStoreContract({
    newLocation: () => root + newPath(),
    openUploads: (location) => namesUnder(location.slice(root.length)),
  });

  test('gives a file the very name that it was asked to', async () => {
    const { path, store } = await openBoth();
    const names = ['a+b c', '%2F%25%', 'x;y=1,2', '[a]{b}*?\\', '^`|~$', 'é\u0301😀', ' ', '\t\r'];
    const content = (name) => bytes(name.repeat(3));
    await Promise.all(names.map((name) => store.put(`put/${name}/${name}`, content(name))));
    await Promise.all(
      names.map(async (name) => store.at(name).complete(await stage(store.at(name), name, content(name)))),
    );
    const keys = names.flatMap((name) => [`put/${name}/${name}`, `${name}/${name}`]).sort();
    const files = (await web.tree(path)).filter(({ type }) => type === 'FILE');
    expect(files.map((file) => file.path.slice(path.length + 1)).sort()).toEqual(keys);
    for (const key of keys) expect((await store.get(key)).bytes).toEqual(content(key.split('/').at(-1)));
    await expect(store.put('a:b', bytes(''))).rejects.toThrow(/holds a colon/);
  });

  test('lists a directory of several pages, and no empty directories', async () => {
    const { path, store } = await openBoth();
    await Promise.all(
      Array.from({ length: 230 }, (_each, n) => web.mkdir(`${path}/d ${n}+%${n % 3 ? ' ' : ''}`)),
    );
    await Promise.all([web.write(`${path}/a`, ''), web.write(`${path}/d 99+%/z`, 'z')]);
    expect((await store.list('')).map(({ key }) => key)).toEqual(['a', 'd 99+%/z']);
    const names = await store.listNames('', 1000);
    expect([names.length, new Set(names).size]).toEqual([231, 231]);
  });

  test('streams writes of any sizes', async () => {
    const sizes = fc.array(fc.constantFrom(0, 1, 16_383, 16_384, 16_385, 245_760, 262_144, 700_001), {
      maxLength: 9,
    });
    const streams = fc.asyncProperty(sizes, async (lengths) => {
      const { path, store } = await openBoth();
      const chunks = lengths.map((length) => randomBytes(length));
      const upload = await store.stage('part', 'run');
      for (const chunk of chunks) await upload.write(chunk);
      await store.complete(await upload.finish());
      expect((await web.read(`${path}/part`)).equals(Buffer.concat(chunks))).toBe(true);
    });
    await fc.assert(streams, { seed: 1, numRuns: 8 });
  });

  test.concurrent('keeps an upload whole while its source is silent', async () => {
    const { path, store } = await openBoth();
    const [first, second] = [randomBytes(300_000), randomBytes(300_000)];
    const upload = await store.stage('part', 'run');
    await upload.write(first);
    await sleep(Number(process.env.SLUICE_TEST_SILENCE_MS ?? 4500));
    await upload.write(second);
    await store.complete(await upload.finish());
    expect((await web.read(`${path}/part`)).equals(Buffer.concat([first, second]))).toBe(true);
  });

  test('removes the directories that it made, and no others', async () => {
    const path = newPath();
    await web.mkdir(`${path}/kept`);
    for (const place of ['kept', 'kept/new/deep']) {
      const store = await openStore(`${root}${path}/${place}`);
      await stage(store, 'p=1/part', bytes('rows'));
      await store.discardRun('run');
      await store.put('a/b/c', bytes('')).then(() => store.delete(['a/b/c']));
      expect(await namesUnder(path)).toEqual(
        place === 'kept' ? ['kept'] : ['kept', 'kept/new', 'kept/new/deep'],
      );
    }
    const store = await openStore(`${root}${path}/other/deep`);
    await store.discard(await stage(store, 'part', bytes('rows')));
    expect(await web.stat(`${path}/other`)).toBeUndefined();
  });

  test('follows the umask, even under a directory that anyone may write', async () => {
    const { path, store } = await openBoth();
    await store.put('a/put', bytes(''));
    await store.complete(await stage(store, 'b/staged', bytes('')));
    const modes = await Promise.all(
      ['', '/a', '/b', '/a/put', '/b/staged'].map((name) => web.stat(path + name)),
    );
    expect(modes.map(({ permission, owner }) => `${owner} ${permission}`)).toEqual(
      ['755', '755', '755', '644', '644'].map((mode) => `etl ${mode}`),
    );
  });

  test('never moves a file into a directory of its name', async () => {
    const { path, store } = await openBoth();
    await web.mkdir(`${path}/key`);
    await expect(store.put('key', bytes(''), { ifAbsent: true })).rejects.toThrow(/is a directory/);
    await expect(store.complete(await stage(store, 'key', bytes('')))).rejects.toThrow(/is a directory/);
    expect(await namesUnder(`${path}/key`)).toEqual([]);
  });

  test('loses no update among racing writers, and always has the file for a reader', async () => {
    const { store } = await openBoth();
    await store.put('key', bytes('0'));
    const count = async () => {
      for (let done = 0; done < 3;) {
        const found = await store.get('key');
        if (await store.put('key', bytes(String(Number(found.bytes) + 1)), { ifMatch: found.etag })) done++;
        expect((await store.list('')).map(({ key }) => key)).toEqual(['key']);
      }
    };
    await Promise.all([count(), count(), count()]);
    expect(await read(store)).toBe('9');
  });

  test('knows its own work when a reply is lost', async () => {
    const loseReply = (isChosen) => (isChosen ? 'lost-reply' : undefined);
    await atEachChange(loseReply, withOld, async ({ proxied, store, ifMatch }) => {
      expect([await proxied.put('key', bytes('new'), { ifMatch }), await read(store)]).toEqual([true, 'new']);
    });
    await atEachChange(
      loseReply,
      async () => {},
      async ({ proxied, store }) => {
        expect([await proxied.put('key', bytes('new'), { ifAbsent: true }), await read(store)]).toEqual([
          true,
          'new',
        ]);
      },
    );
    const overOld = async (both) => ({
      ...(await withOld(both)),
      staged: await stage(both.store, 'key', bytes('new')),
    });
    await atEachChange(loseReply, overOld, async ({ proxied, store, staged }) => {
      expect([await proxied.complete(staged), await read(store)]).toEqual([await store.head('key'), 'new']);
    });
  });

  test('keeps a whole file, and lets others write, wherever a writer dies', async () => {
    await atEachChange(
      () => 'denied',
      withOld,
      async ({ path, proxied, store, ifMatch }) => {
        await proxied.put('key', bytes('new'), { ifMatch }).catch(() => {});
        const { bytes: found, etag } = await store.get('key');
        expect(['old', 'new']).toContain(String(found));
        expect(await store.list('')).toMatchObject([{ key: 'key', etag }]);
        for (const { path: each, type } of await web.tree(path))
          if (type !== 'FILE') await web.call('PUT', each, { op: 'SETTIMES', modificationtime: 1 });
        expect(await store.put('key', bytes('other'), { ifAbsent: true })).toBe(false);
        expect(await store.put('key', bytes('next'), { ifMatch: etag })).toBe(true);
        expect([await read(store), await namesUnder(path)]).toEqual(['next', ['key']]);
      },
    );
  });

  test('lets only one of a stalled writer and its rival win', async () => {
    let rival;
    const overtake = async (isChosen, { store, ifMatch }) => {
      if (isChosen) rival = await store.put('key', bytes('rival'), { ifMatch });
    };
    await atEachChange(overtake, withOld, async ({ proxied, store, ifMatch }) => {
      rival = false;
      const won = await proxied.put('key', bytes('stalled'), { ifMatch });
      expect([rival, await read(store)]).toEqual([!won, won ? 'stalled' : 'rival']);
    });
  });
});

test('asks for a ticket once, and has the NameNode issue one token for many reads', async () => {
  const proxy = await startProxy(hdfs, hdfs.nameNodes[0]);
  const calls = [];
  proxy.intercept((call) => void calls.push(call));
  const store = await openStore(proxy.url + newPath());
  await store.put('key', bytes('text'));
  for (let reads = 0; reads < 3; reads++) await store.get('key');
  proxy.close();
  expect(calls.filter(({ headers }) => headers.authorization)).toHaveLength(1);
  expect(new Set(calls.flatMap(({ query }) => query.get('delegation') ?? [])).size).toBe(1);
  const toDataNode = calls.filter(({ query }) => query.has('namenoderpcaddress'));
  expect(toDataNode.map(({ headers }) => headers.cookie)).toEqual(Array(4).fill(undefined));
});
