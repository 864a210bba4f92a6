import type { Link } from './links.ts';
import type { Job } from '../job/schema.ts';

/** What a deployed stack tells its clients. It is the `Comment` of the import state machine, as JSON. */
export interface StackManifest {
  formatVersion: 1;
  /** Where the stack keeps its runs. */
  home: string;
  links: Link[];
  jobs: Record<string, Job>;
}

export function stateMachineName(stack: string, tool: Job['tool']): string {
  return `${stack}-${tool === 'export' ? 'export' : 'import'}`;
}
