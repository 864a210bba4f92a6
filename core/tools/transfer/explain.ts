import type { Explanation } from '../../runner/tool.ts';
import { planTable } from './plan.ts';
import type { Planning } from './state.ts';
import { listTables } from './tables.ts';
import type { Transfer } from './transfer.ts';

/** What a transfer would do. Nothing is written. */
export async function explain(transfer: Transfer): Promise<Explanation> {
  const { isList, tables, notices } = await listTables(transfer);
  if (!isList) return explainTable(transfer, tables[0]);
  const each = [];
  for (const table of tables.toSorted((a, b) => (a.name! < b.name! ? -1 : 1)))
    each.push({
      name: table.name,
      ...(await explainTable(transfer, table, tables.length > 1 ? transfer.id : undefined)),
    });
  return {
    lines: [[...each.map(({ lines }) => lines.join('\n')), ...notices].join('\n\n')],
    json: { tables: each.map(({ name, json }) => ({ name, ...json })), notices },
  };
}

async function explainTable(transfer: Transfer, table: Planning, cohort?: string): Promise<Explanation> {
  const { plan, read, branches } = await planTable(transfer, table, 'dry-run', cohort);
  const explained = branches.map(
    ({ target, state: { location } }) =>
      target.explanation ?? { lines: [`Target: ${location}`], json: { location }, notices: [] },
  );
  const plain = {
    lines: [`Source: ${plan.label}`, ...explained.flatMap(({ lines }) => lines)],
    json: {},
    notices: [],
  };
  const source = (await read.explain?.(explained)) ?? plain;
  const notices = [...explained.flatMap((each) => each.notices), ...source.notices, ...plan.notices];
  const json = explained.map((each, branch) => ({ name: transfer.branches[branch].name, ...each.json }));
  return { lines: [...source.lines, ...notices], json: { ...source.json, targets: json, notices } };
}
