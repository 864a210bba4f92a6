export { abortRun, commitRun, hasCommitted } from './commit.ts';
export { readDataset, settleDataset } from './state.ts';
export { writtenLayout } from './written-layout.ts';
