import { type Handler, HANDLERS } from './handlers.ts';

/** Which functions get each right. All of them keep the runs' own files. */
const GRANTEES = {
  /** A planner finishes the commit that an earlier run left, and an aborter that of its own run. */
  commit: ['planner', 'importer', 'publisher', 'aborter'],
  stage: ['worker'],
  /** For a source that lies in the lake. A publisher plans again when a run starts over. */
  readOnlyPlace: ['planner', 'worker', 'importer', 'publisher'],
  hashKey: ['planner', 'worker', 'importer', 'publisher'],
  /** A user's source or sink may need its secret in any step, even to hold a lease or to abort. */
  moduleSecret: HANDLERS,
  /** Whichever of them ends a run tells of its commits. */
  events: ['planner', 'publisher', 'aborter'],
  /** An aborter drops an export's staging tables. */
  database: HANDLERS,
  /** Kafka has no snapshot to hold. An aborter that finishes a commit sets the consumer group's offsets. */
  cluster: ['planner', 'worker', 'importer', 'publisher', 'aborter'],
  produce: ['worker', 'importer'],
} satisfies Record<string, readonly Handler[]>;

type Right = keyof typeof GRANTEES;

export function listGrantees<Grantee>(right: Right, functions: Record<Handler, Grantee>): Grantee[] {
  return GRANTEES[right].map((handler) => functions[handler]);
}
