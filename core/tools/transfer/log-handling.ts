// A log is read once, so a target that changes how it takes the events would keep rows that were taken the old way.
import { isDeepStrictEqual } from 'node:util';
import { type Field, typeName } from '../../batch/types.ts';
import type { Json, Origin } from '../../dataset/record.ts';
import { RELOAD } from '../../dataset/reload-advice.ts';
import { HANDLING_NOTE, type TargetState } from '../../dataset/target-state.ts';
import type { Transforms } from '../../job/transforms.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import { hides } from '../../transform/lineage.ts';
import { ROWS } from './treatments.ts';

type Handling = {
  /** Empty where every event is a row. */
  key: string[];
  /** The types that the key's hashed columns have in the source, since another type has other hashes. */
  hashed: string[];
  filters: string | null;
};

/** `key` is the merge key after the converters, and `inputs` are the source's columns that it is made of. */
export function describeHandling(
  key: Field[],
  inputs: Field[],
  transforms: Transforms[],
  { treatments }: Origin,
): Handling {
  return {
    key: key.map(({ name }) => name.toLowerCase()).sort(),
    hashed: inputs
      .filter(({ name }) => hides(transforms, name, ['hash']))
      .map(({ type }) => typeName(type).replace(/^int\d+$/, 'integer'))
      .sort(),
    filters: treatments?.[ROWS] ?? null,
  };
}

/** Gives the note that the commit must leave. */
export function keepHandling(
  now: Handling,
  { notes, location }: TargetState,
  reloads: boolean,
): Record<string, Json> {
  const before = (reloads ? undefined : (notes[HANDLING_NOTE] as Handling | undefined)) ?? now;
  const describe = ({ key }: Handling): string =>
    key.length > 0 ? `merges by ${quoted(key.join())}` : 'keeps every record';
  const change = !isDeepStrictEqual(before.key, now.key)
    ? `The job ${describe(now)}, and the one that has filled ${location} ${describe(before)}.`
    : !isDeepStrictEqual(before.hashed, now.hashed)
      ? `The merge key is hashed as ${now.hashed.join()}, and that of the rows in ${location} as ${before.hashed.join()}.`
      : before.filters !== now.filters &&
        `The filter converters are not those of the job that has filled ${location}.`;
  if (change)
    throw new SluiceError(
      'SCHEMA_CHANGED',
      change,
      `If this is another job, give it a target of its own. ${RELOAD}`,
    );
  return { [HANDLING_NOTE]: now };
}
