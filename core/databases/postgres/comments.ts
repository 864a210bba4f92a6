import type { PostgresDescription } from './describe.ts';

/** Gives each comment as hexadecimal UTF-8, since a SQL_ASCII database may hold bytes that it would refuse to send as text. */
export function commentsSql({ oid }: PostgresDescription): string | undefined {
  if (oid === undefined) return undefined;
  const encoding = `CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END`;
  return `SELECT a.attname, encode(convert_to(d.description, ${encoding}), 'hex')
    FROM pg_catalog.pg_description d
    LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = d.objoid AND a.attnum = d.objsubid
    WHERE d.classoid = 'pg_catalog.pg_class'::regclass AND d.objoid = ${oid}`;
}
