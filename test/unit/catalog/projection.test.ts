import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DatePattern } from '../../../core/catalog/date-pattern.ts';
import { fillTemplate, matchTemplate, formatKeyValue } from '../../../core/catalog/path-template.ts';
import { isProjected, parseProjection } from '../../../core/catalog/projection.ts';

const NOW = Date.UTC(2024, 2, 31, 15, 30);
const days = { type: 'date', format: 'yyyy-MM-dd' };

function projection(keys, template?) {
  const settings = Object.entries(keys).flatMap(([name, [, domain]]) =>
    Object.entries(domain).map(([setting, value]) => [`projection.${name}.${setting}`, value]),
  );
  const tableParameters = {
    'projection.enabled': 'TRUE',
    ...Object.fromEntries(settings),
    'storage.location.template': template,
  };
  const partitionColumns = Object.entries(keys).map(([name, [type]]) => ({ name, type }));
  return parseProjection({
    database: 'd',
    name: 't',
    location: 's3://b/t',
    partitionColumns,
    storage: { tableParameters },
  });
}

test.each([
  [{ type: 'enum', values: 'a, b' }, ['a', ' b'], ['b', 'A']],
  [{ type: 'integer', range: '-5, 0100', interval: '5' }, ['-5', '0', '100'], ['-10', '1', '05', '105', 'x']],
  [{ type: 'integer', range: '1,200', digits: '2' }, ['01', '200'], ['1', '001']],
  [
    { ...days, range: '2024-01-01,NOW' },
    ['2024-01-01', '2024-03-31'],
    ['2023-12-31', '2024-04-01', '2024-02-30', '2024-1-1'],
  ],
  [{ ...days, range: 'NOW - 1 MONTH,NOW+2DAYS' }, ['2024-02-29', '2024-04-02'], ['2024-02-28', '2024-04-03']],
  [
    { ...days, range: '2024-01-01,NOW', interval: '1', 'interval.unit': 'weeks' },
    ['2024-03-25'],
    ['2024-03-26'],
  ],
  [{ type: 'date', format: 'yyyyMM', range: '201701,NOW', interval: '2' }, ['201701', '202403'], ['202402']],
  [
    { type: 'date', format: "d.M.yy'T'HH", range: '1.1.24T00,NOW', 'interval.unit': 'HOURS' },
    ['31.3.24T15'],
    ['31.3.24T16', '01.3.24T00'],
  ],
])('%j projects some texts and not others', (domain, inside, outside) => {
  expect([...inside, ...outside].filter((text) => isProjected(domain, text, NOW))).toEqual(inside);
});

test('values come back from the directory that they fill', () => {
  const { root, template } = projection(
    {
      day: ['date', { ...days, format: 'dd/MM/yyyy', range: '01/01/0001,NOW' }],
      n: ['int', { type: 'integer', range: '-999,999', digits: '2' }],
      zone: ['string', { type: 'enum', values: 'eu,eu-west,a.b' }],
    },
    's3a://b/t/x+y/(${Zone}-${n})/${day}/${n}/',
  );
  const day = fc.date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });
  const values = fc.tuple(
    day.map((each) => each.toISOString().slice(0, 10)),
    fc.integer({ min: -999, max: 999 }).map(String),
    fc.constantFrom('eu', 'eu-west', 'a.b'),
  );
  const property = fc.property(values, (given) => {
    const directory = fillTemplate(
      template,
      template.keys.map((key, level) => formatKeyValue(key, given[level])),
    );
    expect(matchTemplate(template, `${directory}/deep/file`)).toMatchObject({ directory, values: given });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  expect(root).toBe('s3://b/t/x+y');
});

test.each([
  [{ p: ['string', {}] }, undefined, /no valid settings for "p"/],
  [{ p: ['string', { ...days, range: '2024/01/01,NOW' }] }, undefined, /no valid settings/],
  [{ p: ['string', { type: 'injected' }] }, 's3://b/t/${q}/', /each partition column/],
  [{ p: ['string', { type: 'injected' }] }, 's3://b-${p}/t/', /variable bucket/],
])('refuses the projection %j at %s', (keys, template, message) => {
  expect(() => projection(keys, template)).toThrow(message);
});

test('refuses a date format that it does not know', () => {
  expect(() => new DatePattern('yyyy-MMM')).toThrow(/cannot follow "MMM"/);
});
