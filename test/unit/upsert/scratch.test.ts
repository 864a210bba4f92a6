import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { rowsToBatch, batchToRows } from '../../../core/batch/values.ts';
import { IndexWriter, listBlocks, scratchTotals, segmentKey } from '../../../core/shuffle/spill-index.ts';
import { BlockReader } from '../../../core/shuffle/spill-file.ts';
import { Sorter } from '../../../core/shuffle/sorter.ts';
import { openStore } from '../../../core/store/registry.ts';
import { fieldsOf, firstDifference, sampleRows, TYPES } from '../../support/tables.ts';
import { newLocation, series } from './support.ts';

test('rows of every type come back under their tags, in order, whatever the budget', async () => {
  const fields = fieldsOf(TYPES);
  const rows = sampleRows(fields, 60);
  const store = await openStore(newLocation());
  const groupings = fc.array(fc.nat(3), { minLength: 60, maxLength: 60 });
  const property = fc.asyncProperty(
    groupings,
    fc.integer({ min: 1, max: 60_000 }),
    async (groups, budget) => {
      const sorter = new Sorter(store, 'run', fields, budget, String);
      for (let from = 0; from < 60; from += 10)
        await sorter.add(
          rowsToBatch(fields, rows.slice(from, from + 10)),
          Int32Array.from(groups.slice(from)),
        );
      const reader = new BlockReader(
        store,
        await listBlocks(store, [await sorter.finish()], ['1', '3']),
        fields,
      );
      for (const group of [1, 3]) {
        const read = [];
        await reader.readNext((batch) => void read.push(...batchToRows(batch)));
        const expected = rows.filter((_, row) => groups[row] === group);
        expect(firstDifference(read, expected)).toBeUndefined();
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 15 });
});

test("a task reads only its own tags' entries, from each of an index's tables", async () => {
  const store = await openStore(newLocation());
  const index = new IndexWriter(store, 'run/a', 250);
  const pieceOf = (segment, tag) => ({ start: tag, end: tag + 1, rows: segment, bytes: 7 });
  for (let segment = 0; segment < 10; segment++) {
    for (let tag = 100; tag < 200; tag++) index.add(String(tag), segment, pieceOf(segment, tag));
    await index.storeIfFull();
  }
  await index.finish();
  const lengths = [];
  const open = store.open.bind(store);
  vi.spyOn(store, 'open').mockImplementation((entry) => ({
    read: (start, end) => (lengths.push(end - start), open(entry).read(start, end)),
  }));
  const piecesOf = (tag) =>
    series(10, (segment) => ({ key: segmentKey('run/a', segment), ...pieceOf(segment, tag) }));
  expect(await listBlocks(store, ['run/a'], ['150', '151', 'none'])).toEqual([
    piecesOf(150),
    piecesOf(151),
    [],
  ]);
  expect(lengths).toEqual([120, 120, 120, 40]);
  expect((await scratchTotals(store, ['run/a'])).get('199')).toEqual({ rows: 45, bytes: 70 });
});
