// What a run records of where its rows come from, and what it asks of the files that are there.
import { createHmac } from 'node:crypto';
import { indexOfField } from '../../batch/types.ts';
import type { Connection, Description, Session } from '../../databases/database.ts';
import { parseUrl } from '../../databases/connection/url.ts';
import type { Committed, DatasetState, Origin, Selection } from '../../dataset/record.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import type { ImportJob } from '../../job/schema.ts';
import type { ConverterSettings, Transforms } from '../../job/transforms.ts';
import { hides, lineage } from '../../transform/lineage.ts';
import { digest, filledFiles } from '../../sources/sql/incremental/ownership.ts';
import { RELOAD, TRUST } from '../../dataset/reload-advice.ts';

/** The key of the filters among the treatments. No column has an empty name. */
const ROWS = '';

/** `from` has its placeholders filled in, or not, as the job counts as another from day to day. */
export function selectionOf(
  session: Session,
  connection: Connection,
  description: Description,
  { query, where, schema }: ImportJob['from'],
): Selection {
  const { host, port, database, postgres } = parseUrl(connection);
  const { table } = description.source;
  const sql = table === undefined ? undefined : session.probeSql({ ...description, source: { table } }, '1');
  const relation = digest([database, sql ?? [schema, postgres.currentSchema]]);
  return {
    // The same however the table is spelled: in another letter case, in quotes, or after its schema.
    table: table?.replace(/^.*\.|["`]/gs, '').toLowerCase(),
    relation,
    source: digest([host, port, relation]),
    filter: (query ?? where) === undefined ? undefined : digest([query?.trim(), where?.trim()]),
  };
}

/** A digest of what converters do to each column, and to the rows. It changes with a hash's key, and not with its name. */
export async function treatmentsOf(
  { fields }: Description,
  stages: Transforms[],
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
  const treatments: Record<string, string> = {};
  for (const { name, from } of treatedColumns(fields, stages)) {
    const effects = [
      ...from,
      ...(await Promise.all(lineage(stages, name).converters.map((each) => effect(each, name)))),
    ];
    if (effects.length > 0) treatments[name] = digest(effects);
  }
  const filters = stages.flatMap(({ converters = [] }) =>
    converters.filter((each) => each.type === 'filter'),
  );
  if (filters.length > 0)
    treatments[ROWS] = digest(
      filters.map(({ column, operator, value }) => [column.toLowerCase(), operator, value]),
    );
  return Object.keys(treatments).length > 0 ? treatments : undefined;
}

/** The source's columns, and those that are taken out of its JSON values. */
function treatedColumns(
  fields: Description['fields'],
  stages: Transforms[],
): { name: string; from: unknown[] }[] {
  const extracted = stages.flatMap(({ converters = [] }) =>
    converters.flatMap((each) =>
      each.type === 'json'
        ? each.fields.map(({ name, path, as }) => ({ name, from: [each.column, path, as] }))
        : [],
    ),
  );
  return [...fields.map(({ name }) => ({ name, from: [] })), ...extracted];
}

/** What files that do not say so are taken to have been treated with: that of the first run that went on after them. */
export const TREATED_NOTE = 'treatments';
export type Treated = Pick<Committed, 'origin' | 'columns'>;

/** Rows that are kept in step must all have met the same converters: else old ones stay in clear, or a key is there twice. */
export function refuseOtherTreatment(
  dataset: DatasetState,
  { fields }: Description,
  stages: Transforms[],
  { treatments = {} }: Origin,
  { isOwn, doubtsStrangers }: { isOwn: (origin: Origin) => boolean; doubtsStrangers: boolean },
): void {
  const names = treatedColumns(fields, stages).map(({ name }) => name);
  const assumed = dataset.notes[TREATED_NOTE] as unknown as Treated | undefined;
  const masked = names.filter((name) => hides(stages, name, ['hash', 'redact']));
  const earlier = new Map<string, Treated>();
  for (const { committed } of filledFiles(dataset)) {
    const treated = committed?.origin.selection ? committed : assumed;
    if (treated && isOwn(treated.origin))
      earlier.set(JSON.stringify([treated.origin.treatments, treated.columns]), treated);
    if (treated || !doubtsStrangers || masked.length === 0) continue;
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
      [name, lineage(stages, name).name].some((each) => indexOfField(stored, each) >= 0);
    const changed = [ROWS, ...names.filter(isStored)].find(
      (name) => origin.treatments?.[name] !== treatments[name],
    );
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
}
