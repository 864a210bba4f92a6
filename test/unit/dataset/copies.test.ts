import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readDataset } from '../../../core/dataset/index.ts';
import { findWrittenLayout } from '../../../core/dataset/stored-file.ts';
import { openStore } from '../../../core/store/registry.ts';
import { readRows, writeRows } from '../../support/formats.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { columns, textFormat } from '../formats/text/support.ts';
import { Lake } from './lake.ts';

const KEY = 'part-m-00000';
const TYPED = columns('id int32; name string');
const TEXTS = columns('id string; name string');
const PIPES = textFormat({ fieldSeparator: '|' });
const ROWS = [
  [1, 'a|b'],
  [2, '"quoted"'],
  [3, 'null'],
  [4, '\\N'],
  [5, null],
];

/** Commits one file, copies the dataset as `cp -r` does, and then replaces the file with one of the same size. */
async function copied(format, fields, rows, replacement?) {
  const lake = new Lake(scratchDirectory());
  const bytes = await writeRows(format, fields, rows);
  const upload = await (await lake.store()).stage(KEY, 'one');
  await upload.write(bytes);
  const add = [{ ...(await upload.finish()), rows: rows.length }];
  await lake.write('one', {
    partitions: [],
    add,
    layout: { format, fields, partitions: [] },
    table: undefined,
  });
  const location = lake.location('copy');
  cpSync(lake.location(), location, { recursive: true });
  if (replacement)
    writeFileSync(join(location, KEY), Buffer.concat([Buffer.from(replacement)], bytes.length));
  const [file] = (await readDataset(location)).files;
  expect(file.recorded).toBeUndefined();
  const written = await findWrittenLayout(file, (await openStore(location)).open(file));
  const request = { format: written?.format ?? format, fields, writtenFields: written?.fields };
  return { written, read: () => readRows(format.name, join(location, KEY), request) };
}

describe('a copied file has no record', () => {
  test.each([
    ['text', PIPES],
    ['gzipped text', { ...PIPES, codec: 'gzip' }],
    ["a table's text", textFormat({}, 'hive')],
    ['a SequenceFile', { name: 'sequencefile', codec: 'none', recordName: 'Row' }],
  ])("but %s is read exactly, in the dataset's dialect", async (_, format) => {
    expect(await (await copied(format, TYPED, ROWS)).read()).toEqual(ROWS);
  });

  test.each(['parquet', 'avro'])('and %s speaks for itself', async (name) => {
    const { written, read } = await copied({ name, codec: 'none' }, TYPED, ROWS);
    expect([written, await read()]).toEqual([undefined, ROWS]);
  });

  test('so a first row that could be a header is refused', async () => {
    await expect(copied(PIPES, TEXTS, [['ID', 'name']])).rejects.toThrow(/may be a header or a row/);
  });
});

describe('a text file that was replaced with one of the same size', () => {
  const replaced = (fields, content) =>
    copied(
      PIPES,
      fields,
      [[fields === TYPED ? 1 : '1', 'x'.repeat(Buffer.byteLength(content) - 3)]],
      content,
    );

  test.each([
    ['other values', TYPED, '7|y\n', 7],
    ['CRLF', TYPED, '7|y\r\n', 7],
    ['a header', TYPED, 'Id|Name\r\n7|y\n', 7],
    ['a header in another order', TYPED, 'name|id\ny|7\n', 7],
    ['a BOM', TEXTS, '\ufeff7|y\n', '7'],
  ])('gives its own rows with %s', async (_, fields, content, id) => {
    expect(await (await replaced(fields, content)).read()).toEqual([[id, 'y']]);
  });

  test.each([
    ['another separator', TEXTS, '7,y\n', /has 1 field, but 2 are expected/],
    ['a header over columns of text', TEXTS, 'name|id\ny|7\n', /may be a header or a row/],
  ])('is refused with %s', async (_, fields, content, message) => {
    await expect(replaced(fields, content).then(({ read }) => read())).rejects.toThrow(message);
  });

  test('is not taken for text if it is of another format', async () => {
    expect((await replaced(TEXTS, 'PAR1....PAR1')).written).toBeUndefined();
  });
});
