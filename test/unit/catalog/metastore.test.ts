// test/hadoop/metastore has real servers.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fromHadoopPath, toHadoopPath } from '../../../core/catalog/metastore/paths.ts';
import { openCatalog } from '../../../core/catalog/registry.ts';
import { parseJob } from '../../../core/job/parse.ts';
import { resolveLocation } from '../../../core/store/location.ts';

test('a location comes back from the metastore as it went in', () => {
  const name = fc.stringMatching(/^[a-zé]([a-z=% #?]|%2F|%25){0,6}[a-z]$/);
  const roots = fc.constantFrom('', '/user/hive/warehouse', 's3://lake');
  const property = fc.property(roots, fc.array(name, { minLength: 1, maxLength: 3 }), (root, names) => {
    const location = [root, ...names].join('/');
    expect(toHadoopPath(location)).toMatch(/^(file:\/\w|file:\/é|s3a:\/\/)/);
    expect(resolveLocation(fromHadoopPath(toHadoopPath(location)))).toBe(location);
  });
  fc.assert(property, { seed: 1 });
});

const parse = (to) => parseJob({ tool: 'import', from: { link: 'shop', table: 'orders' }, to });

test.each(['thrift://a', 'thrift://a:1,b:2', 'thrift://a:1,thrift://[::1]:2/'])(
  '%s is an address',
  (address) => {
    expect(parse({ table: {}, catalog: { address } }).to.catalog).toEqual({ address });
  },
);

test.each([
  [{ table: {}, catalog: { address: 'thrift://user:secret@a:1' } }, 'thrift://HOST:PORT'],
  [{ directory: 'd', catalog: { address: 'thrift://a:1' } }, 'needs a table'],
  [{ format: 'iceberg', catalog: { address: 'glue', tls: true } }, 'are for a thrift:// address'],
])('%j is refused', (to, message) => {
  expect(() => parse(to)).toThrow(message);
});

test('a port out of range is refused by name', async () => {
  await expect(openCatalog('/', { address: 'thrift://localhost:99999' })).rejects.toThrow(
    'has a port over 65535',
  );
});
