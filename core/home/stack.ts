import type { Link } from './links.ts';
import { writesTo } from '../job/resources.ts';
import type { Job } from '../job/schema.ts';

/** What a deployed stack tells its clients. It is the `Comment` of the import state machine, as JSON. */
export interface StackManifest {
  formatVersion: 1;
  /** Where the stack keeps its runs. */
  home: string;
  links: Link[];
  jobs: Record<string, Job>;
}

/** Two machines, so that the right to write to databases can be given apart from the right to read them. */
export const MACHINE_KINDS = ['import', 'export'] as const;

export type MachineKind = (typeof MACHINE_KINDS)[number];

export function chooseMachine(job: Job): MachineKind {
  return writesTo(job, 'databases') ? 'export' : 'import';
}

export function stateMachineName(stack: string, kind: MachineKind): string {
  return `${stack}-${kind}`;
}
