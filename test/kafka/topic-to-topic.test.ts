import { expect, test } from 'vitest';
import { sluice, sluiceReport } from '../support/command.ts';
import { writeScratch } from './support/files.ts';
import { createTopic, kafkaUrl, kcat, readTexts } from './support/kafka.ts';

const produce = (topic, records) =>
  kcat(
    ['-P', '-t', topic, '-K', '|', '-Z'],
    records.map(([key, value]) => `${key}|${value ?? ''}\n`).join(''),
  );
const copy = (from, to, ...flags) => [
  'import',
  '--connect',
  kafkaUrl(),
  '--topic',
  from,
  '--to',
  kafkaUrl('plain', {}, to),
  ...flags,
];
const EVENTS = [
  ['1', '{"id":1,"n":1}'],
  ['2', '{"id":2,"n":2}'],
  ['1', null],
  ['2', null],
  ['1', '{"id":1,"n":3}'],
];

test('keys and tombstones keep their order and pass the checks by, and the next run goes on', async () => {
  const [from, to] = [await createTopic(), await createTopic()];
  await produce(from, EVENTS);
  const stages = writeScratch({
    converters: [{ type: 'filter', column: 'n', operator: '!=', value: 2 }],
    checks: [{ type: 'not-null', column: 'id' }],
  });
  expect(await sluiceReport(copy(from, to, '--stages', stages))).toMatchObject({ deleted: 2, dropped: 1 });
  await produce(from, [['3', '{"id":3,"n":4,"late":true}']]);
  await sluiceReport(copy(from, to, '--stages', stages));
  expect(await readTexts(to)).toEqual([...EVENTS.toSpliced(1, 1), ['3', '{"id":3,"n":4,"late":true}']]);
});

test('bytes are copied as they are, and a merge key sends only the last event of each key', async () => {
  const [from, raw, merged] = [await createTopic(), await createTopic(), await createTopic()];
  await produce(from, EVENTS);
  await sluiceReport(copy(from, raw, '--value-format', 'bytes', '--to-value-format', 'bytes'));
  expect(await readTexts(raw)).toEqual(EVENTS);
  await sluiceReport(copy(from, merged, '--merge-key', 'id'));
  expect((await readTexts(merged)).sort()).toEqual([EVENTS[4], EVENTS[3]]);
  expect((await sluice(copy(from, await createTopic(), '--record-key', 'n'))).stderr).toMatch(
    /tombstone.*--merge-key/,
  );
});

test('a topic is not copied into itself', async () => {
  const topic = await createTopic();
  expect((await sluice(copy(`${topic}*`, topic))).stderr).toContain('and writes to it');
});
