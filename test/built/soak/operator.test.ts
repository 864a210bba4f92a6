import { JOBS, playOperators } from '../../faults/operator.ts';
import { ENGINES } from '../../support/databases.ts';

// A sample of `npm run test:faults`: the engines share the jobs out.
playOperators(
  (engine) => Object.keys(JOBS).flatMap((job, at) => (ENGINES[at % 2] === engine ? [[job, 1]] : [])),
  1,
);
