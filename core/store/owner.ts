export { hasEnded, processTag } from '../support/liveness.ts';
