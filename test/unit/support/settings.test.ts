import { expect, test } from 'vitest';
import { toJSONSchema } from 'zod';
import { spellAsFlag } from '../../../cli/flags/spelling.ts';
import { findFlag } from '../../../cli/flags/table.ts';
import { jobSchema } from '../../../core/job/schema.ts';
import { SETTING_KEYS } from '../../../core/support/settings.ts';

/** Every key of every job, such as `to.partitions[].value`, with its schema. */
function listKeys(schema, path = '') {
  return [
    [path, schema],
    ...(schema.oneOf ?? schema.anyOf ?? []).flatMap((choice) => listKeys(choice, path)),
    ...(schema.items ? listKeys(schema.items, `${path}[]`) : []),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, each]) =>
      listKeys(each, path ? `${path}.${key}` : key),
    ),
  ];
}

const KEYS = listKeys(toJSONSchema(jobSchema, { io: 'input' }));

test.each(Object.entries(SETTING_KEYS))('the setting %s is a flag, and %s is in a job', (name, text) => {
  for (const flag of spellAsFlag(name).split(' or '))
    expect(findFlag(flag.replace(/^-+/, ''))?.class).toBe('works');

  const [key, value] = text.split(': ');
  const places = ['', 'from.', 'to.', 'driver.'].map((section) => section + key);
  const schemas = KEYS.filter(([path]) => places.includes(path)).map(([, schema]) => schema);
  const takes = (schema, given) => schema.enum?.includes(given) ?? schema.type === typeof given;
  expect(schemas.filter((schema) => value === undefined || takes(schema, JSON.parse(value)))).not.toEqual([]);
});
