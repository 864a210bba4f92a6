import { DuckDBInstance } from '@duckdb/node-api';

/** Fails unless DuckDB finds the same rows in two directories of files. */
export async function requireSameRows(
  table: { columns: (readonly [name: string, type: string, ...unknown[]])[]; rows: number },
  left: string,
  right: string,
  suffix = 'parquet',
): Promise<void> {
  const connection = await (await DuckDBInstance.create()).connect();
  await connection.run("SET TimeZone = 'UTC'");
  const values = table.columns.map(([name, type]) => `${name}::${type.replace('jsonb', 'text')}::text`);
  const digest = async (directory: string): Promise<string> => {
    const reader = await connection.runAndReadAll(
      `SELECT count(*), sum(hash(${values})) FROM '${directory}/**/part-*.${suffix}'`,
    );
    return reader.getRowsJson().join();
  };
  const [ours, theirs] = [await digest(left), await digest(right)];
  connection.closeSync();
  if (ours !== theirs || !ours.startsWith(`${table.rows},`))
    throw new Error(`${left} has ${ours} as its rows and checksum, but ${right} has ${theirs}`);
}
