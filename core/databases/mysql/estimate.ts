import type { Client } from './client.ts';

/** The optimizer's plan, which is empty for a view whose tables the account may not see. */
export function explain(client: Client, select: string): Promise<Record<string, string>[]> {
  return client.recordsIfAllowed(`EXPLAIN FORMAT=TRADITIONAL ${select}`);
}

/** The optimizer's guess, which unlike the catalog's row count is there for views and queries too. */
export async function explainRows(client: Client, select: string): Promise<number> {
  const plan = await explain(client, select);
  const joined = plan.filter(({ id }) => id === plan[0].id).map(({ rows }) => Number.parseInt(rows) || 0);
  const rows = joined.reduce((product, factor) => product * Math.max(1, factor), Math.min(1, joined[0] ?? 0));
  return Math.min(rows, Number.MAX_SAFE_INTEGER);
}
