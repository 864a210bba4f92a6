import type { Client } from './client.ts';

interface PlanNode {
  'Node Type': string;
  'Plan Rows': number;
  'Plan Width': number;
  'Total Cost': number;
  'Relation Name'?: string;
  'Custom Plan Provider'?: string;
  Filter?: string;
  Plans?: PlanNode[];
}

export async function explain(client: Client, select: string) {
  const json = await client.value(`EXPLAIN (FORMAT JSON) ${select}`);
  const [{ Plan: top }] = JSON.parse(json ?? '') as { Plan: PlanNode }[];
  const flatten = (node: PlanNode): PlanNode[] => [node, ...(node.Plans ?? []).flatMap(flatten)];
  const nodes = flatten(top);
  return {
    rows: top['Plan Rows'],
    width: top['Plan Width'],
    cost: top['Total Cost'],
    /** Whether any step is of one of these kinds, such as `Seq Scan`. */
    uses: (...nodeTypes: string[]) => nodes.some((node) => nodeTypes.includes(node['Node Type'])),
    /** Whether any step reads rows only to test them. */
    filters: nodes.some((node) => node.Filter !== undefined),
    /** Whether any rows come from another server. */
    isRemote: nodes.some(
      (node) => node['Node Type'] === 'Foreign Scan' || node['Custom Plan Provider']?.startsWith('Citus'),
    ),
    /** The names of the tables that it scans. */
    tables: nodes.flatMap((node) => node['Relation Name'] ?? []),
  };
}

/** Enough for a row count that is right within a few percent. */
export const PAGES_TO_COUNT = 400;

/** A FROM item for about `wanted` random pages of a table that has `pages`, and the share of it that they are. */
export function samplePages(table: string, pages: number, wanted: number): { from: string; share: number } {
  const share = Math.min(1, wanted / Math.max(1, pages));
  // With a fixed seed, an unchanged table gets the same plan each time.
  return { from: `${table} TABLESAMPLE SYSTEM (${share * 100}) REPEATABLE (1)`, share };
}
