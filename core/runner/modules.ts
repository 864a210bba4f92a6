import { quoted, SluiceError } from '../support/errors.ts';
import type { Run } from './tool.ts';

/** The function by which a user's module makes a source or a sink. */
export async function loadFactory<Made>(
  { context }: Run,
  module: string,
  name: string,
): Promise<(run: Run) => Made> {
  const factory = ((await context.loadModule(module)) as Record<string, unknown>)[name];
  if (typeof factory === 'function') return factory as (run: Run) => Made;
  throw new SluiceError(
    'USAGE',
    `The module ${quoted(module)} has no function ${name}.`,
    'Export one by that name.',
  );
}
