import { resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { SavedJobs } from '../../../core/home/saved-jobs.ts';
import { chooseMachine } from '../../../core/home/stack.ts';
import { listLocations } from '../../../core/job/locations.ts';
import { parseJob } from '../../../core/job/parse.ts';
import { expandPlaceholders } from '../../../core/job/placeholders.ts';
import { listResources } from '../../../core/job/resources.ts';
import { openStore } from '../../../core/store/registry.ts';
import { checkJob } from '../../../functions/deployment.ts';
import { scratchDirectory } from '../../support/scratch.ts';

const sql = { kind: 'sql', link: 'shop', table: 'orders' };
const directory = { kind: 'directory', directory: 'out' };
const own = (module, options?) => ({ kind: 'module', module, options });
const transfer = (from, to, rest?) => ({ tool: 'transfer', from, to, ...rest });
const hash = { type: 'hash', columns: ['email'], secret: 'pepper' };

function summarize(given) {
  const job = parseJob(given);
  const { databases, tables, secrets, modules } = listResources(job);
  return [
    `${chooseMachine(job)} machine`,
    ...databases.map(({ database, use }) => `${use} database ${database.link}`),
    ...listResources(job).lakes.map(({ use }) => `${use} lake`),
    ...listLocations(job).map((location) => `at ${location}`),
    ...tables.map(({ database, name, use }) => `${use} table ${database}.${name}`),
    ...secrets.map(({ secret }) => `secret ${secret}`),
    ...modules.map(({ module }) => `module ${module}`),
  ].join(', ');
}

test.each([
  [
    {
      tool: 'import',
      from: { link: 'shop', table: 'orders' },
      to: { table: { database: 'raw', name: 'a' } },
      checks: [{ type: 'module', module: 'sane' }],
      forks: [{ name: 'masked', to: { table: { name: 'b', location: 'b' } }, converters: [hash] }],
    },
    'import machine, read database shop, write lake, write lake, at b, write table raw.a, write table raw.b, secret pepper, module sane',
  ],
  [
    { tool: 'import-all-tables', from: { link: 'shop' }, to: { warehouse: 'all' } },
    'import machine, read database shop, write lake, at all',
  ],
  [
    { tool: 'merge', from: { newData: 'new', onto: 'old' }, to: { directory: 'both', mergeKey: ['id'] } },
    'import machine, write lake, read lake, at both, at new, at old',
  ],
  [
    { tool: 'export', from: { table: { database: 'raw', name: 'a' } }, to: { link: 'shop', table: 'a' } },
    'export machine, write database shop, read lake, read table raw.a',
  ],
  [transfer(sql, directory), 'import machine, read database shop, write lake, at out'],
  [
    transfer(own('feed'), own('queue'), { converters: [hash] }),
    'import machine, secret pepper, module feed, module queue',
  ],
])('lists what job %# needs', (job, expected) => expect(summarize(job)).toBe(expected));

describe('a transfer job', () => {
  test.each([
    [transfer({ ...sql, kind: 'kafka' }, directory), /from.kind must be one of sql, module/],
    [transfer({ ...sql, query: 'SELECT 1' }, directory), /either --table/],
    [transfer({ kind: 'sql', link: 'shop', query: 'SELECT 1' }, { kind: 'directory' }), /has no name/],
    [transfer({ kind: 'sql', connect: 'mysql://a:b@db/shop', table: 't' }, own('q')), /cannot hold a pass/],
    [transfer(own('feed'), { ...directory, warehouse: 'w' }), /not both/],
    [transfer(own('feed'), { ...directory, directory: 's3://key:secret@lake/x' }), /cannot hold credentials/],
    [transfer(own('https://key:secret@host/x.js'), directory), /cannot hold credentials/],
  ])("is held to an import's rules, case %#", (job, message) => expect(() => parseJob(job)).toThrow(message));

  test("has its placeholders filled in, but not those in a module's options", () => {
    const fill = (job) => expandPlaceholders(parseJob(job), 0);
    const dated = { ...directory, directory: '${year}', partitions: [{ name: 'dt', value: '${date}' }] };
    expect(fill(transfer({ ...sql, where: '${date}' }, dated))).toMatchObject({
      from: { where: '1970-01-01' },
      to: { directory: '1970', partitions: [{ value: '1970-01-01' }] },
    });
    expect(fill(transfer(own('feed', { where: '${date}' }), dated)).from.options.where).toBe('${date}');
  });

  test('is saved with its paths fixed, and a deployed module keeps its name', async () => {
    const jobs = new SavedJobs(await openStore(scratchDirectory()), 's3://lake');
    await jobs.create({ name: 'in', job: transfer(own('./feed.ts'), directory) });
    await jobs.create({ name: 'out', job: transfer({ ...sql }, own('queue')) });
    expect((await jobs.list()).map(({ job }) => job)).toEqual([
      transfer(own(resolve('feed.ts')), { ...directory, directory: 's3://lake/out' }),
      transfer(sql, own('queue')),
    ]);
  });

  test.each([
    [transfer(own('feed'), own('other')), /module "other" is not part/],
    [transfer(own('./feed.ts'), directory), /module ".\/feed.ts" is not part/],
    [transfer(sql, own('feed')), /database link "shop" is not part/],
    [transfer(own('feed'), { kind: 'directory', table: { database: 'hr' } }), /database "hr" is not part/],
    [transfer(own('feed'), { ...directory, directory: 'file:///tmp/x' }), /may not write/],
  ])('may use only what a stack has, case %#', (job, message) => {
    const places = { home: 's3://lake/home', filesystem: 's3://lake', links: [] };
    const deployment = { ...places, modules: ['feed'], catalogDatabases: ['default'] };
    checkJob(deployment, parseJob(transfer(own('feed'), directory)));
    expect(() => checkJob(deployment, parseJob(job))).toThrow(message);
  });
});
