import { deflateSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { format as sequenceFile } from '../../../../core/formats/sequencefile/index.ts';
import { writeRows } from '../../../support/formats.ts';
import { columns, readBack, readSections } from '../text/support.ts';

const formatOf = (codec = 'none') => ({ name: 'sequencefile', codec, recordName: 't' });
const HEADER = Buffer.from('SEQ\x06\x21org.apache.hadoop.io.LongWritable\x01t');
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');

test.each([
  ['int16', null, '01'],
  ['int16', -7, '00 fffffff9'],
  ['int64', 2n ** 53n + 1n, '00 0020000000000001'],
  ['boolean', true, '00 01'],
  ['float32', 1.5, '00 3fc00000'],
  ['decimal(30,4)', 75000n, '00 00000004 01 00000000000124f8'],
  [
    'decimal(30,0)',
    2n ** 63n - 1n,
    `00 00000000 00 13 ${Buffer.from('9223372036854775807').toString('hex')}`,
  ],
  ['string 2', '-1.50', '00 00000002 01 ffffffffffffff6a'],
  ['string', 'a'.repeat(200), `00 8fc8 ${'61'.repeat(200)}`],
  ['date', -1, '00 fffffffffad9a400'],
  ['string 92', '00:00:01.5', '00 00000000000005dc'],
  ['timestamp', -1n, '00 ffffffffffffffff 3b9ac618'],
  ['binary', Buffer.of(255), '00 00000001 ff'],
  ['binary -4', Buffer.of(255), '00 00 00000001 ff'],
])("a %s is in Sqoop's layout", async (type, value, expected) => {
  const fields = columns(`c ${type}`);
  const bytes = await writeRows(formatOf(), fields, [[value]]);
  expect(bytes.subarray(0, HEADER.length + 6)).toEqual(Buffer.concat([HEADER, Buffer.alloc(6)]));
  const record = bytes.subarray(HEADER.length + 22);
  expect(record.readInt32BE()).toBe(record.length - 8);
  expect(record.subarray(4)).toEqual(hex(`00000008 0000000000000000 ${expected}`));
  const format = { ...formatOf(), timeZone: 'UTC' };
  expect((await readSections(bytes, { format, fields })).rows).toEqual([[value]]);
});

test('times keep their microseconds and their range', async () => {
  const fields = columns('c string 92');
  const rows = ['23:59:59.999999', '24:00:00', '-838:59:59.000001', '838:59:59', '-00:00:00.0005'].map(
    (time) => [time],
  );
  expect(await readBack(await writeRows(formatOf(), fields, rows), formatOf(), fields)).toEqual(rows);
});

test.each([
  ['string 2', 'NaN'],
  ['string 92', '07:05:00+02'],
])('%s cannot hold %s', async (type, value) => {
  await expect(writeRows(formatOf(), columns(`c ${type}`), [[value]])).rejects.toThrow(
    /--map-column-java "c=String"/,
  );
});

test('records that are compressed one by one', async () => {
  const value = deflateSync(hex('00 0000002a'));
  const record = Buffer.concat([
    hex('000000'),
    Buffer.of(8 + value.length),
    hex('00000008'),
    Buffer.alloc(8),
    value,
  ]);
  const codec = Buffer.from('\x01\x00\x2aorg.apache.hadoop.io.compress.DefaultCodec');
  const bytes = Buffer.concat([HEADER, codec, Buffer.alloc(20), record, record]);
  expect(await readBack(bytes, formatOf(), columns('n int32'))).toEqual([[42], [42]]);
});

test("Sqoop's booleans load into TINYINT(1), and other columns get a message", async () => {
  const bytes = await writeRows(formatOf(), columns('a boolean; b int32'), [[true, 2]]);
  const read = async (text) =>
    (await readSections(bytes, { format: formatOf(), fields: columns(text) })).rows;
  expect(await read('a int8 -7; b int32')).toEqual([[1, 2]]);
  await expect(read('a boolean')).rejects.toThrow(/record 1: it holds more than/);
  await expect(read('a boolean; b int64')).rejects.toThrow(/record 1, column "b" \(int64\).*--columns/);
});

test.each(sequenceFile.codecs)('a %s file that is cut short is refused', async (codec) => {
  const fields = columns('s string; d decimal(30,2); t timestamp; l list<int8>; b binary');
  const bytes = await writeRows(
    formatOf(codec),
    fields,
    Array(4).fill(['é', 10n ** 25n, 5n, [1], Buffer.of(1)]),
  );
  await expect(readBack(bytes.subarray(0, -1), formatOf(codec), fields)).rejects.toThrow(/incomplete/);
});
