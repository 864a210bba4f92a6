export { abortRun, commitRun, hasCommitted, findUnfinishedDatasets } from './commit.ts';
export { requireCatalog } from './pending-catalog.ts';
export { readDataset, readFinishedDataset, settleDataset } from './state.ts';
