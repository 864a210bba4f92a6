// The worker under another role: it runs the stages whose tasks may commit to the lake.
export { handler } from './worker.ts';
