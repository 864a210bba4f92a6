// What the source must still be like for a checkpoint to hold.
import { indexOfField } from '../../../batch/types.ts';
import { quoted, SluiceError } from '../../../support/errors.ts';
import { RELOAD, TRUST } from '../../../dataset/reload-advice.ts';
import { valueAt } from './check-column.ts';
import type { Checkpoint, Samples, Span } from './checkpoint.ts';
import { joinWithOr } from './condition.ts';
import { MAX_RUNS } from './id-runs.ts';
import type { SourceProbe } from './probe.ts';
import { findReusedId, hasOwnIds, nextSamples, readSamples, type SampleRequest } from './samples.ts';

/** Refuses a source whose ids have started again, and gives the samples for the next run. */
export async function checkIds(probe: SourceProbe, request: SampleRequest): Promise<Samples | undefined> {
  const { before, ends } = request;
  if (!before && ends.length === 0) return undefined;
  const { description, check } = probe;
  const now = await readSamples(probe, request);
  const reused = before && now && findReusedId(before, now);
  if (reused === undefined) return now && nextSamples(before, now, hasOwnIds(probe));
  const problem = `The values of ${quoted(check.column)} in ${description.label} seem to have started again: ${reused} names another row than it did, and such rows would never come.`;
  throw new SluiceError('SCHEMA_CHANGED', problem, `${RELOAD} If the rows were only updated, ${TRUST}.`);
}

/** Below a list's floor only the number of ids is known, which still shows that some have come late. Gives that number. */
export async function checkUnlisted(
  probe: SourceProbe,
  floor: number,
  imported: number,
  skipped: Span[],
): Promise<number> {
  const below = valueAt('number', floor);
  const count = await probe.count(`${probe.sql} < ${below}`, ...probe.bounds.outside(skipped));
  const late = count - imported;
  if (late <= 0) return count;
  const problem = `${late} rows have appeared in ${probe.description.label} with ids below ${below}, and only the highest ${MAX_RUNS} gaps between ids are remembered.`;
  throw new SluiceError('LIMIT', problem, RELOAD);
}

/** A column that the job did not have before, and in which rows that it has imported have values. */
export async function findFilledColumn(
  probe: SourceProbe,
  { last }: Checkpoint,
  columns: { now: string[]; before: string[] },
): Promise<string | undefined> {
  const { session, description, bounds } = probe;
  const imported = joinWithOr([bounds.undated(), ...(last === null ? [] : [bounds.upTo(last)])]);
  const before = columns.before.map((name) => ({ name }));
  for (const name of columns.now.filter((each) => indexOfField(before, each) < 0)) {
    const source = description.fields[indexOfField(description.fields, name)]?.name;
    if (source === undefined || (await probe.hasRows(`${session.quoteName(source)} IS NOT NULL`, imported)))
      return name;
  }
  return undefined;
}
