import type { ToolName } from './tools.ts';

/** `accepted` has no meaning here. `refused` is an error before anything is read. */
export type FlagClass = 'works' | 'accepted' | 'refused';

export interface Flag {
  class: FlagClass;
  /** What the help calls the value; empty for a switch. */
  value: string;
  /** What it does, why it has no meaning, or why it is refused and what to do instead. */
  help: string;
  alias?: string;
  /** In place of the group's. */
  tools?: readonly ToolName[];
  repeats?: boolean;
  /** The variable that takes the value for this command, so that no job stores it. */
  variable?: string;
  /** Values of a refused flag that only ask for what happens anyway. */
  unless?: RegExp;
}

export interface FlagGroup {
  title: string;
  tools: readonly ToolName[];
  flags: Record<string, Flag>;
}

function inClass(kind: FlagClass) {
  return (value: string, help: string, more?: Partial<Flag>): Flag => ({ class: kind, value, help, ...more });
}

export const works = inClass('works');
export const accepted = inClass('accepted');
export const refused = inClass('refused');

export function isRefused(flag: Flag, value: string): boolean {
  return flag.class === 'refused' && !flag.unless?.test(value);
}
