import { setting } from '../support/errors.ts';

const EFFECT =
  "which reads everything again and replaces this job's rows. Rows that the source no longer has will go: to keep them, copy the dataset first.";

export const RELOAD = `Run it once with ${setting('reload')}, ${EFFECT}`;
export const OR_RELOAD = `Or run it once with ${setting('reload')}, ${EFFECT}`;
export const TRUST = `run it once with ${setting('trust-checkpoint')}`;
export const AFTER_PARTIAL = `Complete that run with the job as it was. Or replace all rows, with ${setting('overwrite')} and ${setting('commit-policy', 'all')}, or for an incremental job with ${setting('reload')}.`;
