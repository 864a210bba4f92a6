// What a user is told of a target's plan.
import { FORMATS } from '../../formats/registry.ts';
import { typeName } from '../../batch/types.ts';
import { hiveType } from '../../catalog/names.ts';
import type { Layout } from '../../dataset/record.ts';
import { quoted, setting } from '../../support/errors.ts';
import type { FoundTarget, PlannedDirectory } from './target.ts';

export function explainTarget({ dataset }: FoundTarget, { plan, writer }: PlannedDirectory) {
  const { location, layout, route } = writer;
  const [{ mode }, { name: format, codec }] = [plan.change, layout.format];
  const table = writer.table && `${writer.table.table.database}.${writer.table.table.name}`;
  // A copy of another dataset is never a catalog table.
  const spell = route.kind === 'shuffle' && route.oldLocation ? typeName : hiveType;
  const columns = layout.fields.map(({ name, type }) => ({ name, type: spell(type) }));
  const partitions = layout.partitions.map(({ name }) => name);
  return {
    lines: [
      `Target: ${location} (${mode}, ${format}, codec ${codec}${table ? `, table ${table}` : ''})`,
      ...columns.map(({ name, type }) => `  ${JSON.stringify(name)}: ${type}`),
      ...partitions.map((name) => `  ${JSON.stringify(name)}: partition`),
    ],
    json: { location, mode, format, codec, table, columns, partitions },
    notices: [dataset.unfinished, dataset.catalogPending].filter((each) => each !== undefined),
  };
}

export function listCollisions({ format, fields }: Layout): string[] {
  const first = new Map<string, string>();
  return (FORMATS[format.name].selfDescribing ? fields : []).flatMap(({ name }) => {
    const other = first.get(name.toLowerCase());
    if (other !== undefined)
      return `Columns ${quoted(other)} and ${quoted(name)} differ in letter case only. Both are kept, but Hive, Athena and Spark cannot tell them apart. Rename one with AS in ${setting('query')}.`;
    first.set(name.toLowerCase(), name);
    return [];
  });
}
