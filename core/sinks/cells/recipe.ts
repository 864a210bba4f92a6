// An incremental run leaves the earlier rows as they are, so it must make its own in the same way. Else the old ones would
// stay in clear, or would never get their new row key.
import { createHmac } from 'node:crypto';
import type { Json } from '../../dataset/record.ts';
import type { CellSettings } from '../../job/cells.ts';
import type { Context } from '../../runner/context.ts';
import { digest } from '../../support/digest.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import type { TargetRequest } from '../sink.ts';
import type { CellLayout } from './layout.ts';

/** How a source's rows become cells. It is a note beside the checkpoint. */
export type Recipe = { rowKey: string[]; addRowKey: boolean; converters: string };

/** A table has one recipe, whatever the filter. */
export function nameRecipe({ selection }: TargetRequest): string {
  return `cells:${digest([selection?.relation, selection?.table ?? selection?.filter])}`;
}

export async function describeRecipe(
  { converters = [], addRowKey = false }: CellSettings,
  { key, qualifiers }: CellLayout,
  context: Context,
): Promise<Recipe> {
  // Where a key or a module lies makes no difference to the rows.
  const effects = converters.map(async (each) => {
    if (each.type === 'module') return [each.type, each.options];
    if (each.type !== 'hash') return each;
    return [each.columns, createHmac('sha256', await context.secret(each.secret)).digest('hex')];
  });
  const rowKey = key.map((index) => qualifiers[index]);
  return { rowKey, addRowKey, converters: digest(await Promise.all(effects)) };
}

export function refuseOtherRecipe(stored: Json | undefined, now: Recipe, location: string): void {
  const change = stored && findChange(stored as Recipe, now);
  if (!change) return;
  throw new SluiceError(
    'SCHEMA_CHANGED',
    `The rows in ${location} were written ${change}.`,
    `Run it once with ${setting('reload')}. That removes nothing, so empty the table first if row keys change or a column goes.`,
  );
}

function findChange(before: Recipe, now: Recipe): string | undefined {
  const [was, is] = [before, now].map(({ rowKey }) => rowKey.join());
  if (was !== is) return `with the row key ${quoted(was)}, and this run has ${quoted(is)}`;
  if (before.addRowKey !== now.addRowKey)
    return `${before.addRowKey ? 'with' : 'without'} cells for the row key's columns`;
  return before.converters === now.converters
    ? undefined
    : 'with other converters, or another key for a hash';
}
