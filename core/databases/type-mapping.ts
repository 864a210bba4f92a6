import type { BatchConsumer } from '../batch/batch.ts';
import type { ColumnType, Field, Kind } from '../batch/types.ts';
import { indexOfField, INTEGER_DIGITS, JDBC, sameType, typeName } from '../batch/types.ts';
import { setting, quoted, SluiceError } from '../support/errors.ts';
import type { Description, SqlSource } from './database.ts';
import type { Tally } from './wire/row-stream.ts';

interface JavaType {
  jdbcType: number;
  /** What it can be made from, besides text. */
  from: readonly Kind[];
  type(natural: ColumnType): ColumnType;
}

const NUMBERS: Kind[] = ['boolean', 'int8', 'int16', 'int32', 'int64', 'float32', 'float64', 'decimal'];
const TIMES: Kind[] = ['date', 'timestamp'];

const number = (kind: 'boolean' | 'int32' | 'int64' | 'float32' | 'float64', jdbcType: number): JavaType => ({
  jdbcType,
  from: NUMBERS,
  type: () => ({ kind }),
});

const JAVA_TYPES: Record<string, JavaType> = {
  String: { jdbcType: JDBC.VARCHAR, from: [], type: () => ({ kind: 'string' }) },
  Boolean: number('boolean', JDBC.BIT),
  Integer: number('int32', JDBC.INTEGER),
  Long: number('int64', JDBC.BIGINT),
  Float: number('float32', JDBC.REAL),
  Double: number('float64', JDBC.DOUBLE),
  BigDecimal: {
    jdbcType: JDBC.DECIMAL,
    from: NUMBERS,
    type(natural) {
      const precision = natural.kind === 'boolean' ? 1 : INTEGER_DIGITS[natural.kind];
      if (precision) return { kind: 'decimal', precision, scale: 0 };
      // With no scale to go by, only text keeps every digit.
      return natural.kind === 'decimal' ? natural : { kind: 'string' };
    },
  },
  Date: { jdbcType: JDBC.DATE, from: TIMES, type: () => ({ kind: 'date' }) },
  Time: { jdbcType: JDBC.TIME, from: [], type: () => ({ kind: 'string' }) },
  Timestamp: {
    jdbcType: JDBC.TIMESTAMP,
    from: TIMES,
    type: (natural) => (natural.kind === 'timestamp' ? natural : { kind: 'timestamp', utc: false }),
  },
  BytesWritable: { jdbcType: JDBC.VARBINARY, from: ['binary'], type: () => ({ kind: 'binary' }) },
};

/**
 * Applies `mapColumnJava`. `fields` is what a read delivers. `decoded` is what the engine decodes: the natural
 * field, or a string where the mapping asks for the server's text. `castingConsumer` bridges the two.
 */
export function mapFields(
  natural: readonly Field[],
  source: Pick<SqlSource, 'mapColumnJava'>,
  label: string,
) {
  const [decoded, fields] = [[...natural], [...natural]];
  for (const [column, javaName] of Object.entries(source.mapColumnJava ?? {})) {
    const index = indexOfField(natural, column);
    if (index < 0) throw refuse(`names ${quoted(column)}, which is not among the columns read from ${label}`);
    const { name, type: from } = natural[index];
    const java = javaType(javaName);
    if (java !== JAVA_TYPES.String && from.kind !== 'string' && !java.from.includes(from.kind)) {
      const problem = `cannot make ${quoted(javaName)} from column ${quoted(name)} of ${label}, which is ${typeName(from)}`;
      throw refuse(problem, `Map it to String, or convert it in a ${setting('query')}.`);
    }
    fields[index] = { name, type: java.type(from), jdbcType: java.jdbcType };
    if (fields[index].type.kind === 'string') decoded[index] = fields[index];
  }
  return { decoded, fields };
}

function javaType(text: string): JavaType {
  const simple = text.trim().replace(/^(java\.(lang|math|sql)|org\.apache\.hadoop\.io)\./, '');
  const names = Object.keys(JAVA_TYPES);
  const name = names.find((known) => known.toLowerCase() === simple.toLowerCase());
  if (name) return JAVA_TYPES[name];
  throw refuse(`does not know the type ${quoted(text)}`, `Use one of ${names.join(', ')}.`);
}

function refuse(problem: string, wayOut?: string): SluiceError {
  return new SluiceError('USAGE', `${setting('map-column-java')} ${problem}.`, wayOut);
}

/** Takes batches of `decoded` and gives `consume` batches of `fields`. Most reads need no cast, and pay for none. */
export async function castingConsumer(
  { decoded, fields }: Description,
  consume: BatchConsumer,
  tally: Tally,
): Promise<BatchConsumer> {
  if (fields.every((field, index) => sameType(field.type, decoded[index].type)))
    return (batch) => consume({ fields, columns: batch.columns, rows: batch.rows });
  const { createCaster } = await import('../batch/ops/cast.ts');
  const cast = createCaster(decoded, fields, { onFailure: (error) => tally.cannotCast(error) });
  return (batch) => consume(cast(batch));
}
