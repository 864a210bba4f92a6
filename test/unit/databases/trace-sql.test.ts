import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { dialect as mysql } from '../../../core/databases/mysql/dialect.ts';
import { dialect as postgres } from '../../../core/databases/postgres/dialect.ts';
import { traceSql } from '../../../core/databases/trace-sql.ts';

const traced = vi.hoisted(() => []);
vi.mock('../../../core/support/trace.ts', () => ({ trace: (line) => traced.push(line()) }));

const DIALECTS = { mysql, postgres };

function show(dialect, sql) {
  traceSql(dialect, sql);
  return traced.pop();
}

test.each([
  ['postgres', 'BEGIN;\n  SELECT \';\' AS "a;1" ;', 'BEGIN\nSQL: SELECT ? AS "a;1"'],
  ['postgres', "ALTER ROLE a PASSWORD E'x' /* y /* z */ */ -- w", 'ALTER ROLE a PASSWORD ?'],
  ['postgres', "DO $body$ x; 'y' $body$", 'DO ?'],
  ['postgres', 'SELECT c1 /* x', 'SELECT c1 ?'],
  ['postgres', 'SELECT "a\nSQL: b\u001b\u2028"', 'SELECT "a\\u{a}SQL: b\\u{1b}\\u{2028}"'],
  ['postgres', 'WHERE a >= -1.5e-7 AND b-.5 < 0x1F OR c IS NULL', 'WHERE a >= ? AND b-? < ? OR c IS NULL'],
  ['mysql', 'CREATE USER `a` IDENTIFIED BY "x" # y', 'CREATE USER `a` IDENTIFIED BY ?'],
  ['mysql', "SET a = 1 /*!80003 , b = 'x' */", 'SET a = ? ?'],
  [
    'mysql',
    "UPDATE t SET a = NULL,b = _utf8mb4 X'5c',c = X'00',d = TRUE",
    'UPDATE t SET a = ?,b = ?,c = ?,d = ?',
  ],
  ['mysql', "INSERT INTO t VALUES (NULL,'a'),(-2,NULL)", 'INSERT INTO t VALUES (…)'],
  ['mysql', 'WHERE (e IN (0,1,2)) AND f <=> NULL', 'WHERE (e IN (…)) AND f <=> NULL'],
  // Under NO_BACKSLASH_ESCAPES, the first string ends after its backslash.
  ['mysql', "WHERE a = 'x\\' AND b >= 'bound'", 'WHERE a = ? …'],
])('%s: %j', (engine, sql, shown) => expect(show(DIALECTS[engine], sql)).toBe(`SQL: ${shown}`));

test.each(Object.keys(DIALECTS))('%s: no text shows or starts a line, whatever it holds', (engine) => {
  const dialect = DIALECTS[engine];
  const unit = fc.constantFrom('SECRET', '--', '/*', '*/', '$$', ...'\'"`\\;#\n\r ?e');
  const text = fc.string({ unit, maxLength: 8 });
  fc.assert(
    fc.property(text, text, text, (name, low, high) => {
      const column = dialect.quoteName(name.replaceAll('SECRET', 'name'));
      const shown = show(
        dialect,
        `WHERE ${column} BETWEEN ${dialect.quoteText(low)} AND ${dialect.quoteText(high)}`,
      );
      expect(shown).toMatch(/^SQL: WHERE .* BETWEEN \?( AND \?)?( …)?$/);
    }),
    { seed: 1, numRuns: 2000 },
  );
});
