import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { sluiceReport } from '../../support/command.ts';
import { uniqueName } from '../../support/databases.ts';
import { IcebergReader } from '../../support/iceberg.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { refusal } from '../import/support.ts';

export const MERGE = ['--incremental', 'lastmodified', '--check-column', 'changed', '--merge-key', 'id'];
export const APPEND = ['--incremental', 'append', '--check-column', 'id'];

export function fileWith(content) {
  const path = join(scratchDirectory(), 'file');
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

/** A source table of `id`, `region`, `amount` and `changed`, and the Iceberg table of the same name. */
export async function newTable(
  db,
  rows,
  { warehouse = scratchDirectory(), place = ['--warehouse-dir', warehouse] } = {},
) {
  const name = uniqueName('t');
  const sql = (text) => db.sql(text.replaceAll('$', name));
  await sql(`CREATE TABLE $ (id int PRIMARY KEY, region varchar(9), amount decimal(9,2), changed ${db.engine === 'mysql' ? 'datetime(6)' : 'timestamp'});
    INSERT INTO $ SELECT n, concat('r', n % 3), n * 0.25, '2024-01-01' FROM ${db.series(rows)};
    ANALYZE ${db.engine === 'mysql' ? 'TABLE' : ''} $`);
  const flags = (tool, ...more) => [tool, ...db.flags, '--table', name, '--as-iceberg', ...place, ...more];
  const table = {
    name,
    warehouse,
    sql,
    flags,
    lake: new IcebergReader(`${warehouse}/${name}`),
    load: (...more) => sluiceReport(flags('import', ...more)),
    refuse: (...more) => refusal(flags('import', ...more)),
    tend: (action, ...more) => sluiceReport(['table', `--${action}`, name, ...place, ...more]),
    change: (where, set = 'amount = amount + 1') =>
      sql(`UPDATE $ SET ${set}, changed = LOCALTIMESTAMP(6) WHERE ${where}`),
    insert: (...ids) =>
      sql(
        `INSERT INTO $ (id, region, changed) VALUES ${ids.map((id) => `(${id}, 'new', LOCALTIMESTAMP(6))`)}`,
      ),
    async expectSource(list = 'id, region, amount') {
      const [found, wanted] = [await table.lake.rows(list), await sql(`SELECT ${list} FROM $ ORDER BY 1`)];
      expect(found.find((row, at) => JSON.stringify(row) !== JSON.stringify(wanted[at]))).toBeUndefined();
      expect(found.length).toBe(wanted.length);
      expect(await table.lake.orphans()).toEqual([]);
    },
  };
  return table;
}
