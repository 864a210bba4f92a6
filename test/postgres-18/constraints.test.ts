import { beforeAll, expect, it } from 'vitest';
import { lakeRows, newTarget, runImport } from '../built/import/support.ts';
import { useDatabase } from '../support/databases.ts';

const db = useDatabase('postgres');
const ROWS = 40_000;

beforeAll(() =>
  db.sql(`CREATE TABLE t (id int PRIMARY KEY, late int, twice int GENERATED ALWAYS AS (id * 2) VIRTUAL);
    INSERT INTO t SELECT n, nullif(n % 10, 0) * n FROM ${db.series(ROWS)}; ANALYZE t;
    ALTER TABLE t ADD CONSTRAINT filled NOT NULL late NOT VALID, ADD CHECK (id < 10) NOT ENFORCED`),
);

it.each([[['--split-by', 'late']], [['--incremental', 'append', '--check-column', 'late']]])(
  'imports the NULLs of a column that is NOT NULL but NOT VALID (%j)',
  async (flags) => {
    const target = newTarget();
    expect(await runImport(db, 't', target, ...flags)).toMatchObject({ rows: ROWS, splits: 4 });
    expect(await lakeRows(target, 'count(DISTINCT id), count(late), max(twice)')).toEqual([
      [ROWS, ROWS * 0.9, ROWS * 2].map(String),
    ]);
  },
);
