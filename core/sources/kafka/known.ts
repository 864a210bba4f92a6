// The columns that are settled before any record is looked at: those of earlier runs, and those that the job gives.
import { parseTypeName } from '../../batch/text/parse.ts';
import { indexOfField } from '../../batch/types.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { isKeyColumn } from './columns.ts';
import { nameColumn, type ValueColumn } from './values/format.ts';
import type { ByPart } from './values/index.ts';
import { KEY_COLUMN } from './values/key.ts';

const PER_SECOND = new Map([
  ['epoch-seconds', 1],
  ['epoch-millis', 1e3],
  ['epoch-micros', 1e6],
]);

/** A type that was once given stays, even when a later run does not repeat it. */
export function listKnown(
  stored: ByPart<ValueColumn[]> = { value: [], key: [] },
  given: Record<string, string> = {},
): ByPart<ValueColumn[]> {
  const known = { value: [...stored.value], key: stored.key };
  const named: ValueColumn[] = [];
  for (const [name, spelling] of Object.entries(given)) {
    const perSecond = PER_SECOND.get(spelling.trim().toLowerCase());
    const type = parseTypeName(perSecond ? 'timestamptz' : spelling);
    if (isKeyColumn({ name })) {
      if (type.kind !== 'string' && type.kind !== 'binary')
        throw new SluiceError(
          'USAGE',
          `${setting('value-schema')} gives ${KEY_COLUMN} the type ${quoted(spelling)}.`,
          'Use string or binary, and a cast converter for any other.',
        );
      known.key = [{ name: KEY_COLUMN, type }];
      continue;
    }
    // Two names that differ in letter case only are two fields.
    const found = indexOfField(known.value, name);
    const index = found < 0 || named.includes(known.value[found]) ? known.value.length : found;
    const { name: own, key } = known.value[index] ?? nameColumn(name, known.value);
    named.push((known.value[index] = { name: own, key, type, isGiven: true, perSecond }));
  }
  return known;
}
