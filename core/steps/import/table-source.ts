import type { Field } from '../../batch/types.ts';
import type { Description, Session } from '../../databases/database.ts';
import type { FoundTarget } from '../../sinks/directory/target.ts';

/** The source's fields and comment as a catalog table needs them. The server is asked only if a target is one. */
export async function describeForTables(
  session: Session,
  source: Description,
  targets: readonly FoundTarget[],
): Promise<{ fields: Field[]; comment?: string }> {
  if (!targets.some(({ catalog }) => catalog)) return { fields: source.fields };
  const comments = await session.readComments(source);
  const types = new Map(source.columns.map(({ name, sourceType }) => [name, sourceType]));
  // MySQL's default is whole seconds, but the types of a query's columns come without their digits.
  const unstated = session.engine === 'mysql' && source.kind !== 'query' ? 0 : undefined;
  const fields = source.fields.map((field) => {
    const timestamp = /^(?:timestamp|datetime)\b(?:\((\d)\))?/.exec(types.get(field.name) ?? '');
    const fractionDigits = timestamp?.[1] ? Number(timestamp[1]) : timestamp ? unstated : undefined;
    return { ...field, comment: comments.get(field.name), fractionDigits };
  });
  return { fields, comment: comments.get('') };
}
