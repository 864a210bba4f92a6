import type { Origin, Selection } from '../../../dataset/record.ts';
import { filledFiles, type Reload, type TargetState } from '../../../dataset/target-state.ts';
import { setting, quoted, SluiceError } from '../../../support/errors.ts';
import type { Entry } from '../../../store/store.ts';
import { type Checkpoint, readCheckpoints } from './checkpoint.ts';
import { covers, mayOverlap, wasWrittenBy } from './ownership.ts';

interface Owner {
  job?: string;
  /** The note of the job's checkpoint. */
  note: string;
  selection: Selection;
}

/** A job's own checkpoints, with those whose every row it reads too, and a test for the files that they wrote. */
export function findOwn(dataset: TargetState, { job, note, selection }: Owner) {
  const isOwn = ([name, each]: [string, Checkpoint]): boolean =>
    name === note || (job !== undefined && each.job === job) || covers(selection, each.selection);
  const all = [...readCheckpoints(dataset)];
  const own = all.filter(isOwn);
  const wrote = (origin: Origin): boolean => {
    const madeBy = ([, each]: [string, Checkpoint]) =>
      wasWrittenBy(origin, each) || (each.selection && covers(each.selection, origin.selection));
    return covers(selection, origin.selection) || (origin.selection !== undefined && own.some(madeBy));
  };
  const others = all.filter((each) => !isOwn(each)).map(([, each]) => each);
  return { notes: own.map(([name]) => name), others, wrote };
}

/** Finds the job's rows, or refuses where they cannot be told from those of other jobs. */
export function planReload(dataset: TargetState, owner: Owner): Reload {
  const { merges, location, files, committed, lost, quarantined } = dataset;
  const { notes, others, wrote } = findOwn(dataset, owner);
  const getOrigin = (key: string): Origin => committed.get(key)?.origin ?? {};
  const foreign = files.filter(({ key }) => getOrigin(key).selection && !wrote(getOrigin(key)));
  const isShared = others.length > 0 || foreign.length > 0;
  const isClear = ({ key }: Entry): boolean => {
    const origin = getOrigin(key);
    if (origin.mixed || !origin.selection) return !origin.mixed && !isShared;
    if (wrote(origin)) return true;
    // Without a checkpoint of its own, the job may be that other one under another name.
    const isAnothers = notes.length > 0 && others.some((other) => wasWrittenBy(origin, other));
    return !merges && (isAnothers || !mayOverlap(origin.selection, owner.selection));
  };
  const doubtful = filledFiles(dataset).find(({ file }) => !isClear(file))?.file;
  if (doubtful) {
    const problem = `Other jobs fill ${location} too, and it cannot be told whose rows ${quoted(doubtful.key)} holds.`;
    const wayOut = `Reload into a place of its own. Or replace the whole dataset by a plain import with ${setting('overwrite')}, and run each job again.`;
    throw new SluiceError('USAGE', problem, wayOut);
  }
  const goes = (origin: Origin): boolean => (origin.selection ? wrote(origin) : !isShared);
  return {
    checkpoints: notes,
    keys: new Set(files.map(({ key }) => key).filter((key) => goes(getOrigin(key)))),
    extras: [...lost, ...quarantined]
      .filter(({ origin }) => goes(origin))
      .map(({ key, etag }) => ({ key, etag })),
  };
}
