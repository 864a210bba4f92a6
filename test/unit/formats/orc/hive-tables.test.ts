// Which column of Hive's files is which, in exports and merges.
import { mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openCatalog } from '../../../../core/catalog/registry.ts';
import { settleDataset } from '../../../../core/dataset/index.ts';
import { format } from '../../../../core/formats/orc/index.ts';
import { chooseLayout } from '../../../../core/sinks/directory/layout.ts';
import { matchColumns } from '../../../../core/tools/export/columns.ts';
import { findInput } from '../../../../core/tools/export/input.ts';
import { datasetRows, field, layoutOf, newLocation, sorted, upsert } from '../../upsert/support.ts';
import { integers, rawFile, strings } from './raw-file.ts';

const text = (name) => field(name, 'string');
const FIELDS = ['id', 'first', 'last'].map(text);

/** One row, whose values are a, b and so on. */
const fileOf = (...names) =>
  rawFile(
    1,
    Object.fromEntries(names.map((name, at) => [name, { kind: 'STRING', streams: strings(['abc'[at]]) }])),
  );
const NUMBERED = fileOf('_col0', '_col1', '_col2');

/** The last file is the newest. */
function directoryOf(...files) {
  const location = newLocation();
  mkdirSync(location);
  files.forEach((file, at) => {
    writeFileSync(join(location, `00000${at}_0`), file);
    utimesSync(join(location, `00000${at}_0`), at + 1, at + 1);
  });
  return location;
}

async function tableOf(file, tableParameters = {}) {
  const [warehouse, location] = [directoryOf(), directoryOf(file)];
  const storage = { ...format.hiveStorage({ name: 'orc', codec: 'none' }, FIELDS), tableParameters };
  const columns = FIELDS.map(({ name }) => ({ name, type: 'string' }));
  const table = { database: 'default', name: 't', location, columns, partitionColumns: [], storage };
  const change = { warehouse, table, addPartitions: [], dropPartitions: [] };
  await (await openCatalog(warehouse)).apply(change, { dataset: 'd', number: 1 });
  return { warehouse, table: { name: 't' } };
}

/** For each kind of file, the places of its columns that fill `id`, `last` and `first`. */
async function exportPlaces(from, to = {}) {
  const run = { job: { tool: 'export', from, to }, context: { checkLocation() {}, env: {} }, startedMs: 0 };
  const columns = ['id', 'last', 'first'].map((name) => ({ ...text(name), sqlType: 'text', limits: {} }));
  const { shapes } = matchColumns(to, { name: 'o', label: 'table o', columns }, (await findInput(run)).files);
  return shapes.map(({ places }) => places);
}

describe('an export of a table', () => {
  const renamed = fileOf('id', 'first', 'surname');

  test('goes by position where the numbers have gaps', async () => {
    expect(await exportPlaces(await tableOf(fileOf('_col0', '_col2', '_col3')))).toEqual([[0, 2, 1]]);
  });

  test('refuses a renamed column, but not an added one', async () => {
    await expect(exportPlaces(await tableOf(renamed))).rejects.toThrow(/"surname" in the place of "last"/);
    expect(await exportPlaces(await tableOf(fileOf('id', 'first')))).toEqual([[0, 1]]);
  });

  test.each(['orc.force.positional.evolution', 'orc.column.index.access'])('follows %s', async (key) => {
    expect(await exportPlaces(await tableOf(renamed, { [key]: 'TRUE' }))).toEqual([[0, 2, 1]]);
    expect(await exportPlaces(await tableOf(renamed, { [key]: 'false' }))).toEqual([[0, 1]]);
  });
});

describe('an export of a directory', () => {
  test("gives numbered columns the dataset's names", async () => {
    const directory = directoryOf(NUMBERED);
    await upsert(directory, layoutOf(FIELDS, 'orc'), [[['x', 'y', 'z']]]);
    expect(new Set((await exportPlaces({ directory })).map(String))).toEqual(new Set(['0,2,1']));
  });

  test('refuses positions that a named file contradicts, or that are too few', async () => {
    const from = { directory: directoryOf(NUMBERED, fileOf('id', 'first', 'last')) };
    await expect(exportPlaces(from)).rejects.toThrow(/column 2 would go to "last"/);
    await expect(exportPlaces(from, { columns: ['id', 'last'] })).rejects.toThrow(/3 columns with no names/);
    expect(await exportPlaces(from, { columns: ['id', 'first', 'last'] })).toEqual([
      [0, 1, 2],
      [0, 1, 2],
    ]);
  });
});

describe('an import into a directory', () => {
  const choose = async (files, fields) =>
    chooseLayout({ to: {}, dataset: await settleDataset(directoryOf(...files)) }, fields, {});

  test('must have the number and types of numbered columns', async () => {
    expect((await choose([NUMBERED], FIELDS)).fields).toEqual(FIELDS);
    await expect(choose([fileOf('_col0', '_col1')], FIELDS)).rejects.toThrow(/2 columns with no names/);
    await expect(choose([NUMBERED], FIELDS.slice(1))).rejects.toThrow(/3 columns with no names/);
    await expect(choose([NUMBERED], FIELDS.with(1, field('n', 'date')))).rejects.toThrow(/would be misread/);
  });

  test('looks past a file with no columns', async () => {
    const { fields } = await choose([fileOf('id', 'first', 'last'), rawFile(0, {})], FIELDS.toReversed());
    expect(fields).toEqual(FIELDS);
  });
});

describe('a merge', () => {
  const layout = layoutOf([text('k'), field('v', 'int32')], 'orc');
  const merge = async (name, keys, row) => {
    const key = { kind: 'CHAR', maximumLength: 3, streams: strings(keys) };
    const location = directoryOf(
      rawFile(2, { [name]: key, v: { kind: 'INT', streams: { DATA: integers([1, 1]) } } }),
    );
    await upsert(location, layout, [[row]], { mergeKey: ['k'] });
    return sorted(await datasetRows(location));
  };

  test('refuses a char key that may be padded otherwise', async () => {
    await expect(merge('k', ['abc', 'de '], ['de', 2])).rejects.toThrow(/"k" as char\(3\)/);
    await expect(merge('K', ['abc', 'dé'], ['dé ', 2])).rejects.toThrow(/as char\(3\)/);
    expect(await merge('k', ['abc', 'déf'], ['abc', 2])).toEqual(
      sorted([
        ['abc', 2],
        ['déf', 1],
      ]),
    );
  });

  test('refuses a key that was renamed, which would match no old row', async () => {
    await expect(merge('old', ['abc', 'def'], ['abc', 2])).rejects.toThrow(/"old" in the place of "k"/);
  });
});
