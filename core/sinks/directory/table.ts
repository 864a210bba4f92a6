import { indexOfField } from '../../batch/types.ts';
import type { Table, TableColumn } from '../../catalog/catalog.ts';
import { type Comments, withComments } from '../../catalog/comments.ts';
import { hiveType, parseHiveType, tableColumns } from '../../catalog/names.ts';
import type { Layout } from '../../dataset/record.ts';
import { loadFormat } from '../../formats/registry.ts';
import type { FoundTarget } from './target.ts';

/** The catalog's entry for a layout. */
export async function tableFor(
  {
    catalog: { name, existing, metastore },
    dataset,
    to,
  }: FoundTarget & Required<Pick<FoundTarget, 'catalog'>>,
  { format, fields, partitions, template }: Layout,
  comments: Comments,
  declared: boolean,
): Promise<Table> {
  const asked = Object.entries(to.table?.columnTypes ?? {}).map(([column, type]) => ({ name: column, type }));
  const spellings = [...asked, ...(existing?.columns ?? []), ...(existing?.partitionColumns ?? [])];
  const { storedFields, hiveStorage, declaredType } = await loadFormat(format.name);
  // Keeps a varchar(20) from turning into a string.
  const spelled = (column: TableColumn): TableColumn => {
    const type = spellings[indexOfField(spellings, column.name)]?.type.toLowerCase().replace(/\s/g, '');
    if (!type?.includes('char') || hiveType(parseHiveType(type)) !== column.type) return column;
    return { ...column, type: declaredType?.(type) ?? type };
  };
  const columns = tableColumns([
    ...(storedFields?.(fields) ?? fields),
    ...partitions.map(({ name, field }) => ({ ...field, name })),
  ]).map(spelled);
  const table = {
    ...name,
    location: dataset.location,
    columns: columns.slice(0, fields.length),
    partitionColumns: columns.slice(fields.length),
    storage: hiveStorage(format, fields),
    template,
    inferred: !declared,
    ownsFiles: metastore && (to.table ? !to.table.location : dataset.table?.table.ownsFiles),
  };
  return withComments(table, comments, existing, dataset.table?.table);
}
