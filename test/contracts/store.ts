import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { getStoreTraits } from '../../core/store/kinds.ts';
import { resolveLocation } from '../../core/store/location.ts';
import { openStore } from '../../core/store/registry.ts';

const bytes = (text) => Buffer.from(text);

/** What every store must do. `openUploads(location)` lists the uploads that are neither completed nor aborted there. */
export function testStoreContract({ newLocation, openUploads }) {
  const newStore = async () => openStore(await newLocation());
  const listKeys = async (store, ...where) => (await store.list(...where)).map(({ key }) => key);
  const stage = async (store, key, run, text) => {
    const upload = await store.stage(key, run);
    await upload.write(bytes(text));
    return JSON.parse(JSON.stringify(await upload.finish()));
  };

  test('is empty until written', async () => {
    const store = await newStore();
    expect([await store.get('a'), await store.head('a'), await store.list('')]).toEqual([
      undefined,
      undefined,
      [],
    ]);
    await store.delete(['a/b']);
    await store.discardRun('run');
  });

  test.each(['plain', 'a b+c', 'p=a%2Fb/x', '日本/😀', `q?#&<>'"`, 'line\nbreak'])(
    'keeps the key %j',
    async (key) => {
      const store = await newStore();
      await store.put(key, bytes('text'));
      const { bytes: found, etag } = await store.get(key);
      expect(found.toString()).toBe('text');
      expect(await store.head(key)).toMatchObject({ key, size: 4, etag });
      expect(await store.list('')).toMatchObject([{ key, size: 4, etag }]);
      await store.delete([key]);
      expect(await store.list('')).toEqual([]);
    },
  );

  test.each(['../x', 'a/../../x', './x', 'a\0'])('refuses the key %j', async (key) => {
    const store = await newStore();
    const calls = [
      store.get(key),
      store.put(key, bytes('')),
      store.delete([key]),
      store.stage(key, 'run'),
      store.list(`${key}/`),
    ];
    for (const { reason } of await Promise.allSettled(calls)) expect(reason).toMatchObject({ code: 'USAGE' });
  });

  test('lists a directory in key order, without its neighbours or an excepted one', async () => {
    const store = await newStore();
    for (const key of ['a/z', 'a/b/c', 'a.x', 'ab', 'b']) await store.put(key, bytes(''));
    await (await openStore(`${store.location}2`)).put('other', bytes(''));
    expect(await listKeys(store, '')).toEqual(['a.x', 'a/b/c', 'a/z', 'ab', 'b']);
    expect(await listKeys(store, 'a/')).toEqual(['a/b/c', 'a/z']);
    expect(await listKeys(store, '', 'a/')).toEqual(['a.x', 'ab', 'b']);
    expect([await store.get('a'), await store.head('a'), await store.get('b/c')]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });

  test('lists the names directly in a directory, up to a limit', async () => {
    const store = await newStore();
    for (const key of ['a/x', 'a/y/deep', 'a/z', 'b']) await store.put(key, bytes(''));
    expect((await store.listNames('', 10)).sort()).toEqual(['a', 'b']);
    expect((await store.listNames('a/', 10)).sort()).toEqual(['x', 'y', 'z']);
    expect(await store.listNames('a/', 2)).toHaveLength(2);
    expect(await store.listNames('missing/', 10)).toEqual([]);
  });

  test('has the traits that its location shows, and a location that resolves to itself', async () => {
    const store = (await newStore()).at('a');
    expect(store.traits).toEqual(getStoreTraits(store.location));
    expect(resolveLocation(store.location)).toBe(store.location);
    expect(store.location).toMatch(store.traits.isLocal ? /^\// : `${store.traits.scheme}://`);
  });

  test('gives the store of one of its directories', async () => {
    const store = await newStore();
    await store.at('a/b').put('c', bytes(''));
    expect(await listKeys(store, '')).toEqual(['a/b/c']);
  });

  test('lets one of many conditional puts win', async () => {
    const store = await newStore();
    const race = async (round, condition) => {
      const wins = await Promise.all(
        [0, 1, 2, 3, 4].map((n) => store.put('key', bytes(`${round}${n}`), condition)),
      );
      expect(wins.filter(Boolean)).toHaveLength(1);
      expect((await store.get('key')).bytes.toString()).toBe(`${round}${wins.indexOf(true)}`);
    };
    await race('a', { ifAbsent: true });
    const { etag } = await store.head('key');
    await race('b', { ifMatch: etag });
    expect(await store.put('key', bytes('c0'), { ifMatch: etag })).toBe(false);
    expect(await store.put('missing', bytes('c0'), { ifMatch: etag })).toBe(false);
    expect(await listKeys(store, '')).toEqual(['key']);
  });

  test('reads ranges, and notices a file that changed', async () => {
    const store = await newStore();
    await store.put('key', bytes('0123456789'));
    const source = store.open(await store.head('key'));
    const ranges = await Promise.all([
      source.read(2, 5),
      source.read(8, 99),
      source.read(4, 4),
      source.read(10, 12),
    ]);
    expect(ranges.map(String)).toEqual(['234', '89', '', '']);
    await store.put('key', bytes('abcdefghij'));
    await expect(source.read(0, 1)).rejects.toThrow(/changed or removed/);
  });

  test.each([0, 1, 70_000, 5 << 20, (11 << 20) + 3])(
    'stages %i bytes unseen, from a reused buffer',
    async (size) => {
      const store = await newStore();
      const content = randomBytes(size);
      const upload = await store.stage('p=1/part', 'run');
      const reused = Buffer.alloc(60_001);
      for (let at = 0; at < size; at += reused.length)
        await upload.write(reused.subarray(0, content.copy(reused, 0, at)));
      const staged = await upload.finish();
      expect(await listKeys(store, '', '_sluice/')).toEqual([]);
      const entry = await (await openStore(store.location)).complete(staged);
      expect(entry).toMatchObject({ key: 'p=1/part', size, etag: (await store.head('p=1/part')).etag });
      expect((await store.get('p=1/part')).bytes.equals(content)).toBe(true);
      expect((await store.complete(staged)).etag).toBe(entry.etag);
    },
  );

  test("never takes another attempt's file for its own, nor brings back a deleted one", async () => {
    const store = await newStore();
    const [loser, winner] = [
      await stage(store, 'part', 'run', 'same'),
      await stage(store, 'part', 'run', 'same'),
    ];
    await store.complete(winner);
    await store.discard(loser);
    await store.discard(winner);
    expect(await store.complete(loser)).toBeUndefined();
    expect(await listKeys(store, '')).toEqual(['part']);
    await store.delete(['part']);
    expect(await store.complete(winner)).toBeUndefined();
  });

  test('discards the uploads of one run only', async () => {
    const store = await newStore();
    const [own, other] = [await stage(store, 'part', 'a', '1'), await stage(store, 'part', 'a-b', '2')];
    expect(await store.abandonedRuns()).toEqual([]);
    await store.discardRun('a');
    expect(await store.complete(own)).toBeUndefined();
    expect(await store.complete(other)).toBeDefined();
  });

  test.each([false, true])('leaves no trace of a discarded upload (finished: %s)', async (finished) => {
    const store = await newStore();
    const upload = await store.stage('part', 'run');
    await upload.write(Buffer.alloc(9 << 20));
    if (finished) await upload.finish();
    await upload.discard();
    await upload.discard();
    await expect(upload.finish()).rejects.toMatchObject({ code: 'STOPPED' });
    expect([await store.list(''), await openUploads(store.location)]).toEqual([[], []]);
  });

  test('refuses a key that is too long before any data moves', async () => {
    await expect((await newStore()).stage(`p=${'é'.repeat(600)}/part`, 'run')).rejects.toMatchObject({
      code: 'LIMIT',
    });
  });
}
