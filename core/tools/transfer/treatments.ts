// What converters did to a target's rows, and whether a run does the same.
import { createHmac } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type Field, indexOfField } from '../../batch/types.ts';
import type { Committed, Json, Origin } from '../../dataset/record.ts';
import { AFTER_PARTIAL, RELOAD, TRUST } from '../../dataset/reload-advice.ts';
import { filledFiles, type Ownership, type TargetState } from '../../dataset/target-state.ts';
import type { ConverterSettings, Transforms } from '../../job/transforms.ts';
import type { SourceTable } from '../../sources/source.ts';
import { digest } from '../../support/digest.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import { hides, lineage } from '../../transform/lineage.ts';

/** The key of the filters among the treatments. No column has an empty name. */
export const ROWS = '';

/** A digest of what converters do to each column, and to the rows. It changes with a hash's key, and not with its name. */
export async function digestTreatments(
  fields: Field[],
  transforms: Transforms[],
  secret: (id: string) => Promise<string>,
): Promise<Origin['treatments']> {
  const effect = async (settings: ConverterSettings, column: string): Promise<unknown> => {
    switch (settings.type) {
      case 'hash':
        return [
          'hash',
          createHmac('sha256', await secret(settings.secret))
            .update('')
            .digest('hex'),
        ];
      case 'cast':
        return [
          'cast',
          Object.entries(settings.columns).find(([name]) => name.toLowerCase() === column.toLowerCase())?.[1],
        ];
      case 'redact':
      case 'one-line':
        return [settings.type, settings.with];
      case 'module':
        return ['module', settings.options];
      default:
        return 'drop';
    }
  };
  const treatments = new Map<string, string>();
  for (const { name, from } of treatedColumns(fields, transforms)) {
    const effects = [
      ...from,
      ...(await Promise.all(lineage(transforms, name).converters.map((each) => effect(each, name)))),
    ];
    if (effects.length > 0) treatments.set(name, digest(effects));
  }
  const filters = transforms.flatMap(({ converters = [] }) =>
    converters.filter((each) => each.type === 'filter'),
  );
  if (filters.length > 0)
    treatments.set(
      ROWS,
      digest(filters.map(({ column, operator, value }) => [column.toLowerCase(), operator, value])),
    );
  return treatments.size > 0 ? Object.fromEntries(treatments) : undefined;
}

/** The source's columns, and those that are taken out of its JSON values. */
function treatedColumns(fields: Field[], transforms: Transforms[]): { name: string; from: unknown[] }[] {
  const extracted = transforms.flatMap(({ converters = [] }) =>
    converters.flatMap((each) =>
      each.type === 'json'
        ? each.fields.map(({ name, path, as }) => ({ name, from: [each.column, path, as] }))
        : [],
    ),
  );
  return [...fields.map(({ name }) => ({ name, from: [] })), ...extracted];
}

/** What files that do not say so are taken to have been treated with: that of the first run that went on after them. */
const TREATED_NOTE = 'treatments';
type Treated = Pick<Committed, 'origin' | 'columns'>;

export function vouchFor(origin: Origin, columns: string[]): Record<string, Json> {
  return { [TREATED_NOTE]: { origin, columns } as unknown as Json };
}

/**
 * Rows that are kept in step must all have met the same converters: else old ones stay in clear, or a key is there twice.
 * True if the run is the first to go on after files that do not say what they met, and must vouch for them.
 */
export function checkTreatments(
  { fields, increment, resumes }: SourceTable,
  transforms: Transforms[],
  { treatments = {}, selection }: Origin,
  dataset: TargetState,
  ownership: Ownership | undefined,
): boolean {
  if (resumes) refuseChangeSincePartial(dataset, { treatments, selection });
  if (!(increment || dataset.merges) || ownership?.reload) return false;
  const isOwn = (other: Origin): boolean =>
    (ownership?.wrote(other) ?? other.selection?.source === selection?.source) ||
    (dataset.merges && other.selection?.table === selection?.table);
  const names = treatedColumns(fields, transforms).map(({ name }) => name);
  const assumed = dataset.notes[TREATED_NOTE] as unknown as Treated | undefined;
  const masked = names.filter((name) => hides(transforms, name, ['hash', 'redact']));
  const earlier = new Map<string, Treated>();
  for (const { committed } of filledFiles(dataset)) {
    const treated = committed?.origin.selection ? committed : assumed;
    if (treated && isOwn(treated.origin))
      earlier.set(JSON.stringify([treated.origin.treatments, treated.columns]), treated);
    if (treated || !ownership?.doubtsStrangers || masked.length === 0) continue;
    const problem = `The column ${quoted(masked[0])} is masked, but nothing says that it is in the files that ${dataset.location} holds.`;
    throw new SluiceError(
      'SCHEMA_CHANGED',
      problem,
      `${RELOAD} If they were masked in the same way, ${TRUST}.`,
    );
  }
  for (const { origin, columns } of earlier.values()) {
    const stored = columns.map((name) => ({ name }));
    const isStored = (name: string): boolean =>
      [name, lineage(transforms, name).name].some((each) => indexOfField(stored, each) >= 0);
    const [before, now] = [origin.treatments ?? {}, treatments].map((own) => new Map(Object.entries(own)));
    const changed = [ROWS, ...names.filter(isStored)].find((name) => before.get(name) !== now.get(name));
    if (changed === undefined) continue;
    const what =
      changed === ROWS
        ? 'The filter converters'
        : `The converters of the column ${quoted(changed)}, or the key of its hash,`;
    throw new SluiceError(
      'SCHEMA_CHANGED',
      `${what} are not those that the rows in ${dataset.location} were written with.`,
      RELOAD,
    );
  }
  return !assumed && filledFiles(dataset).some(({ committed }) => !committed?.origin.selection);
}

function refuseChangeSincePartial(
  { committed, location }: TargetState,
  { treatments, selection }: Origin,
): void {
  const own = [...committed.values()].filter(
    ({ origin }) => digest(origin.selection ?? null) === digest(selection),
  );
  const partial = own.toSorted((a, b) => a.commit - b.commit).at(-1);
  if (!partial || isDeepStrictEqual(partial.origin.treatments ?? {}, treatments)) return;
  throw new SluiceError(
    'SCHEMA_CHANGED',
    `The converters have changed since a partial run wrote to ${location}.`,
    AFTER_PARTIAL,
  );
}
