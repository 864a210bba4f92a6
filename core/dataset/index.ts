export { abortRun, commitRun, hasCommitted, unfinishedPlaces } from './commit.ts';
export { requireCatalog } from './pending-catalog.ts';
export { readDataset, readFinishedDataset, settleDataset } from './state.ts';
export { writtenLayout } from './written-layout.ts';
