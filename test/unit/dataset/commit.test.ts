import { existsSync, mkdirSync, readdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { readDataset } from '../../../core/dataset/index.ts';
import { useAws } from '../../support/aws/index.ts';
import { newLocation, STORES } from '../../support/aws/places.ts';
import { finished, Lake, LAYOUT } from './lake.ts';

const aws = useAws();
const newLake = (kind) => new Lake(newLocation(kind, aws));
const bytes = (text) => Buffer.from(text);
afterEach(() => vi.useRealTimers());

describe.each(STORES)('a dataset on the %s store', (kind) => {
  test('records its layout, notes, table and files', async () => {
    const lake = newLake(kind);
    expect(await lake.settle()).toEqual({
      location: lake.location(),
      number: 0,
      committed: new Map(),
      lost: [],
      quarantined: [],
      notes: {},
      files: [],
      exists: false,
    });
    await lake.write('one', { notes: { kept: 1, cleared: 2 } });
    const wider = { ...LAYOUT, fields: [...LAYOUT.fields, { name: 'more', type: { kind: 'date' } }] };
    await lake.write('two', { layout: wider, notes: { cleared: null } });
    const state = await lake.settle();
    expect(state).toMatchObject({ number: 2, layout: wider, exists: true, table: { table: { name: 'a' } } });
    expect(state.notes).toEqual({ kept: 1, last: 'two' });
    expect(state.files.map(({ recorded }) => recorded)).toEqual(
      [LAYOUT, wider].map((layout) => ({ rows: 1, layout })),
    );
    expect(await readDataset(lake.location())).toEqual(state);
  });

  const withFormat = (format) => ({ layout: { ...LAYOUT, format } });
  test.each([
    ['two appends', {}, {}, true],
    ['another codec', withFormat({ name: 'parquet', codec: 'zstd' }), {}, true],
    ['a claim on a directory with a like name', { partitions: [10] }, { claims: ['p=1'] }, true],
    ['different notes', { notes: { a: 1 } }, { notes: { b: 1 } }, true],
    ['the same note', { notes: { a: 1 } }, { notes: { a: 1 } }, false],
    ['a claimed directory', { partitions: [1] }, { claims: ['p=1/'] }, false],
    ['an overwrite after an append', {}, { overwrite: true }, false],
    ['another format', withFormat({ name: 'avro', codec: 'snappy' }), {}, false],
    ['other columns', { layout: { ...LAYOUT, fields: [] } }, {}, false],
  ])('settles a race with %s', async (_, winner, loser, commits) => {
    const lake = newLake(kind);
    const proposal = await lake.propose('loser', loser);
    await lake.write('winner', winner);
    const before = await lake.seen();
    expect(await lake.commit([proposal]).catch(({ code }) => code)).toBe(commits ? 'committed' : 'CONFLICT');
    expect(await lake.seen()).toEqual(
      commits ? finished([...before.files, proposal.add[0].key], 'loser') : before,
    );
    expect(aws.s3.openUploads(lake.root)).toEqual([]);
  });

  test('never writes over a file that no commit made', async () => {
    const lake = newLake(kind);
    const store = await lake.store();
    const staged = await (await store.stage('part-m-00000', 'one')).finish();
    const proposal = await lake.propose('one', { partitions: [], add: [{ ...staged, rows: 0 }] });
    await store.put('part-m-00000', bytes('mine'));
    await expect(lake.commit([proposal])).rejects.toThrow(/already has a file "part-m-00000"/);
    expect(String((await store.get('part-m-00000')).bytes)).toBe('mine');
  });

  test('neither vouches for nor removes a file that was replaced by hand', async () => {
    const lake = newLake(kind);
    await lake.write('old', { partitions: [1, 2] });
    const overwrite = await lake.propose('new', { overwrite: true });
    await (await lake.store()).put('p=1/part-old', bytes('own'));
    await lake.commit([overwrite]);
    const { files } = await lake.settle();
    expect(files.map(({ key, recorded }) => [key, recorded?.rows])).toEqual([
      ['p=1/part-old', undefined],
      ['p=new/part-new', 1],
    ]);
  });

  test('stays absent when its first commit is voided', async () => {
    const lake = newLake(kind);
    const proposal = await lake.propose('one', { partitions: [1, 2] });
    await (await lake.store()).discard(proposal.add[0]);
    await expect(lake.commit([proposal])).rejects.toThrow(/removed before they could be published/);
    expect(await lake.settle()).toMatchObject({ exists: false, layout: undefined, files: [] });
  });

  test('is made again after being deleted, and the catalog follows', async () => {
    const lake = newLake(kind);
    for (const run of ['one', 'two']) await lake.write(run, { partitions: [1] });
    const stale = await lake.propose('stale', { partitions: [] });
    const store = await lake.store();
    await store.delete((await store.list('')).map(({ key }) => key));
    await expect(lake.commit([stale])).rejects.toThrow(/was deleted during the run/);
    await lake.write('again', { partitions: [1] });
    expect(await lake.seen()).toEqual(finished(['p=1/part-again'], 'again'));
  });

  test('keeps a partition that another run has filled since the plan', async () => {
    const lake = newLake(kind);
    const proposal = await lake.propose('loser');
    proposal.table.dropPartitions = ['p=winner'];
    await lake.write('winner');
    await lake.commit([proposal]);
    expect((await lake.seen()).partitions).toEqual(['loser', 'winner']);
  });

  test('rebuilds a damaged summary from the log, and refuses a newer format', async () => {
    const lake = newLake(kind);
    for (const run of ['one', 'two', 'three']) await lake.write(run);
    const [state, store] = [await lake.settle(), await lake.store()];
    await store.put('_sluice/summary.json', bytes(''));
    expect(await readDataset(lake.location())).toEqual(state);
    expect(await lake.settle()).toEqual(state);
    await store.put('_sluice/log/0000000004.commit.json', bytes('{"formatVersion":3}'));
    await expect(lake.settle()).rejects.toThrow(/format version 3.*Upgrade Sluice/);
  });

  test("sweeps a dead run's uploads, and keeps a live one's", async () => {
    const lake = newLake(kind);
    const [live, dead] = [await lake.propose('live'), await lake.propose('dead')];
    await lake.settle();
    expect(await lake.commit([live])).toBe('committed');
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 8 * 24 * 3600 * 1000 });
    await lake.settle();
    expect(await (await lake.store()).complete(dead.add[0])).toBeUndefined();
  });

  test('publishes very many files over several calls, and completes none twice', async () => {
    const lake = newLake(kind);
    const partitions = Array.from({ length: 600 }, (_, index) => index);
    await lake.write('old', { partitions: ['gone'] });
    const proposal = await lake.propose('new', { partitions, overwrite: true });
    const firstCall = aws.calls.length;
    let calls = 1;
    while ((await lake.commit([proposal], { deadlineMs: 0 })) === 'unfinished') {
      expect([1, 600]).toContain((await lake.read()).length);
      expect(++calls).toBeLessThan(10);
    }
    expect(calls).toBeGreaterThan(3);
    expect(await lake.seen()).toEqual(
      finished(
        proposal.add.map(({ key }) => key),
        'new',
      ),
    );
    const completions = aws.calls
      .slice(firstCall)
      .filter(({ operation }) => operation === 'CompleteMultipartUpload');
    expect(completions).toHaveLength(kind === 's3' ? 600 : 0);
    expect(await (await lake.store()).list('_sluice/pending/')).toEqual([]);
  });
});

test('opening a dataset takes the same few calls however long its log is', async () => {
  const lake = newLake('s3');
  await lake.write('one');
  const objects = aws.s3.buckets.get(lake.root.split('/')[2]);
  const record = objects.get('lake/data/a/_sluice/log/0000000001.commit.json');
  for (let number = 0; number < 8000; number++) objects.set(`lake/data/a/_sluice/log/old-${number}`, record);
  const before = aws.calls.length;
  expect((await lake.settle()).files).toHaveLength(1);
  // One for each of the three directories above it.
  expect(aws.calls.length - before).toBeLessThanOrEqual(5 + 3);
});

test('a commit with no rival makes few calls on its dataset', async () => {
  const lake = newLake('s3');
  await lake.write('one');
  const proposal = await lake.propose('two', { overwrite: true, table: undefined });
  const before = aws.calls.length;
  expect(await lake.commit([proposal])).toBe('committed');
  const calls = aws.calls.slice(before).filter(({ key }) => !key?.includes('/home/'));
  expect(calls.length).toBeLessThanOrEqual(14);
});

test('a local dataset can be moved', async () => {
  const lake = newLake('local');
  await lake.write('one');
  renameSync(lake.location('a'), lake.location('moved'));
  expect((await lake.settle('moved')).files[0].recorded).toEqual({ rows: 1, layout: LAYOUT });
});

test('an aborted first run removes the directories that it made, and no others', async () => {
  const lake = newLake('local');
  await lake.abort([await lake.propose('one', { dataset: 'new/deep' })]);
  expect(existsSync(lake.location('new'))).toBe(false);
  mkdirSync(lake.location('a'));
  await lake.abort([await lake.propose('two')]);
  expect(readdirSync(dirname(lake.location('a')), { recursive: true }).sort()).toEqual([
    'a',
    'home',
    'home/one-p',
    'home/two-a',
  ]);
});

test('a dataset of format version 1 opens', async () => {
  expect(await readDataset(join(import.meta.dirname, 'format-1'))).toMatchObject({
    number: 2,
    layout: LAYOUT,
    notes: { watermark: 7, last: 'two' },
    files: [{ key: 'p=two/part-two', size: 3 }],
    exists: true,
  });
});

test('the next run restores a partition that a late publisher dropped before it died', async () => {
  const lake = newLake('s3');
  await lake.write('old', { partitions: [1] });
  const proposal = await lake.propose('new', { partitions: [2], overwrite: true });
  const overtake = async () => {
    await lake.write('later', { partitions: [1] });
    const first = aws.calls.length;
    aws.intercept((call) => (aws.calls.indexOf(call) >= first ? 403 : undefined));
  };
  aws.atCall(1, overtake, ({ input }) => input?.PartitionsToDelete?.length > 0);
  await expect(lake.commit([proposal])).rejects.toMatchObject({ code: 'DENIED' });
  aws.clearFaults();
  expect((await lake.seen()).partitions).toEqual(['2']);
  await lake.settle();
  expect((await lake.seen()).partitions).toEqual(['1', '2']);
});
