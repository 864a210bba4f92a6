import { isDeepStrictEqual } from 'node:util';
import { type ColumnType, type Field, typeName } from '../../../batch/types.ts';
import type { Description } from '../../../databases/database.ts';
import type { Incremental } from '../../../job/schema.ts';
import { type Hashed, type Identity, listHashed } from './checkpoint.ts';

type Keyed = Pick<Description, 'fields' | 'primaryKey'>;

/** What a run lists of each row in its window. */
export function chooseIdentity(
  source: Keyed,
  check: string,
  mode: Incremental['mode'],
  lastPosition: number,
): Identity {
  const { fields, primaryKey } = source;
  const keyed = mode === 'append' && primaryKey.length > 0;
  if (keyed && integerKey(source) === check && Math.abs(lastPosition) < Number.MAX_SAFE_INTEGER) return 'ids';
  return fields
    .filter(({ name }) => !keyed || primaryKey.includes(name))
    .map(({ name, type }) => ({ name, form: hashedForm(type) }));
}

/** The primary key, if it is one column of whole numbers. */
export function integerKey({ fields, primaryKey }: Keyed): string | undefined {
  const key = fields.find(({ name }) => isDeepStrictEqual(primaryKey, [name]));
  return key && hashedForm(key.type) === 'scale 0' ? key.name : undefined;
}

/** Whether the source still has the columns of an identity, in forms that give the same hashes. */
export function isHashable(fields: readonly Field[], identity: Identity): boolean {
  const isThere = ({ name, form }: Hashed): boolean =>
    fields.some((field) => field.name === name && hashedForm(field.type) === form);
  return identity === 'ids' || identity.every(isThere);
}

/** Whether an identity stays the same when a row changes. */
export function isKey({ primaryKey }: Keyed, identity: Identity): boolean {
  return identity === 'ids' || isDeepStrictEqual(new Set(listHashed(identity)), new Set(primaryKey));
}

/** Whether a query's rows may differ from run to run although nobody has changed them. */
export function readsClock({ source }: Pick<Description, 'source'>): boolean {
  const volatile =
    /\b(now|current_(date|time|timestamp)|cur(date|time)|local(time|timestamp)|sysdate|utc_\w+|\w+_timestamp\s*\(|rand|random|\w*uuid\w*\s*\()(?!\w)/i;
  return volatile.test(source.query ?? '');
}

/** Equal for two types that give every value the same hash. */
function hashedForm(type: ColumnType): string {
  if (type.kind === 'decimal') return `scale ${type.scale}`;
  return type.kind.startsWith('int') ? 'scale 0' : typeName(type);
}
