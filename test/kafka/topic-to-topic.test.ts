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
  await sluiceReport(copy(from, merged, '--merge-key', 'id'));
  const odd = ['5', '{"id": 5, "n": 1.5, "nested": {"a": [1]}}'];
  await produce(from, [odd]);
  await sluiceReport(copy(from, raw));
  expect(await readTexts(raw)).toEqual([...EVENTS, odd]);
  expect((await readTexts(merged)).sort()).toEqual([EVENTS[4], EVENTS[3]]);
  expect((await sluice(copy(from, await createTopic(), '--record-key', 'n'))).stderr).toMatch(
    /tombstone.*--merge-key/,
  );
});

test('a topic is not copied into itself', async () => {
  const topic = await createTopic();
  expect((await sluice(copy(`${topic}*`, topic))).stderr).toContain('and writes to it');
});

test('a copy that would lose its keys, or go on from the offsets of another filter, is refused', async () => {
  const [from, to] = [await createTopic(), await createTopic()];
  await produce(from, EVENTS);
  expect((await sluice(copy(from, to, '--columns', 'id'))).stderr).toContain('would lose their keys');
  const only = (value) => [
    '--stages',
    writeScratch({ converters: [{ type: 'filter', column: 'n', operator: '=', value }] }),
  ];
  await sluiceReport(copy(from, to, ...only(1)));
  expect((await sluice(copy(from, to, ...only(2)))).stderr).toContain('The filter converters are not those');
});
