import type { Handler } from './handlers.ts';

/** Which functions get each right. All of them keep the runs' own files. */
const HOLDERS = {
  /** A planner finishes the commit that an earlier run left, and an aborter that of its own run. */
  commit: ['planner', 'importer', 'publisher', 'aborter'],
  stage: ['worker'],
  /** Only exports and merges read a place that they do not write. */
  readOnlyPlace: ['planner', 'worker', 'publisher'],
  /** A publisher plans again when a run starts over. */
  hashKey: ['planner', 'worker', 'publisher'],
  /** An aborter drops an export's staging tables. */
  mysql: ['planner', 'worker', 'importer', 'publisher', 'aborter', 'holder'],
  postgresql: ['planner', 'worker', 'importer', 'publisher', 'aborter', 'holder'],
} satisfies Record<string, Handler[]>;

type Right = keyof typeof HOLDERS;

export function granteesOf<Grantee>(right: Right, functions: Record<Handler, Grantee>): Grantee[] {
  return HOLDERS[right].map((handler) => functions[handler]);
}
