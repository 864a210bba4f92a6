import { quoted, SluiceError } from '../support/errors.ts';
import type { Run } from './tool.ts';

/** The function by which a user's module makes a source or a sink. */
export async function loadFactory<Made>({ context }: Run, module: string, name: string) {
  const factory = ((await context.loadModule(module)) as Record<string, unknown>)[name];
  if (typeof factory === 'function') return factory as (run: Run) => Made;
  const problem = `The module ${quoted(module)} has no function ${name}.`;
  throw new SluiceError('USAGE', problem, 'Export one by that name.');
}
