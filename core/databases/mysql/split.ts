import type { Session, Split, SplitRequest } from '../database.ts';
import { joinWithAnd, filterSql, selectFrom } from '../source-sql.ts';
import type { SplitProbes } from '../splits/key-ranges.ts';
import { planSplits } from '../splits/plan-splits.ts';
import type { KeyColumn, KeyKind } from '../splits/split-keys.ts';
import type { Client } from './client.ts';
import type { MysqlColumn, MysqlDescription } from './describe.ts';
import { explain, explainRows } from './estimate.ts';
import { quoteName, quoteText } from './dialect.ts';

/** A text key may be sorted by its first max_sort_length bytes only, but it is compared whole. */
const SORT_WHOLE_KEYS = 'SET max_sort_length = CAST(GREATEST(@@max_sort_length, 12288) AS UNSIGNED)';
/** The longest text that can be indexed whole. Longer keys are cut by their first characters. */
const MAX_KEY_CHARACTERS = 768;
const NULL_SAMPLE_ROWS = 5000;

export async function splitSource(
  session: Session,
  client: Client,
  whole: MysqlDescription,
  request: SplitRequest,
): Promise<Split[]> {
  const ownTransaction = !client.reading;
  if (ownTransaction) await client.run('START TRANSACTION READ ONLY');
  try {
    await client.run(SORT_WHOLE_KEYS);
    const description = { ...whole, primaryKey: seekableKey(whole) };
    return await planSplits({ session, description, probes: createProbes(client, description) }, request);
  } finally {
    if (client.usable) await client.run('SET max_sort_length = DEFAULT');
    if (client.usable && ownTransaction) await client.run('ROLLBACK');
  }
}

/** MySQL's index does not reach past an ENUM that is compared with members to come, so each probe would scan. */
function seekableKey({ primaryKey, columns, isMariadb }: MysqlDescription): string[] {
  const isEnum = (name: string) => columns.some((column) => column.name === name && column.family === 'enum');
  const at = primaryKey.findIndex(isEnum);
  return isMariadb || at < 0 ? primaryKey : primaryKey.slice(0, at + 1);
}

function createProbes(client: Client, description: MysqlDescription): SplitProbes {
  return {
    randomSql: 'RAND()',
    keyColumn(name) {
      const column = description.columns.find((candidate) => candidate.name === name);
      return column?.readable ? keyColumn(column, description.primaryKey.includes(name)) : undefined;
    },
    estimateRows: (condition) => estimateRows(client, description, condition),
    async canSeek(select) {
      const plan = await explain(client, select);
      return plan.length > 0 && !plan.some(({ extra }) => /filesort|temporary/.test(extra));
    },
  };
}

async function estimateRows(client: Client, description: MysqlDescription, condition?: string) {
  const { syntax, source, from, estimatedRows: all } = description;
  const where = joinWithAnd(filterSql(syntax, source), condition) ?? 'TRUE';
  const rows = await explainRows(client, `SELECT 1 FROM ${from} WHERE ${where}`);
  if (/NULL\)*$/.test(condition ?? '')) {
    if (rows < all) return rows;
    // With no index to ask, the optimizer takes every row for NULL. The first rows tell more.
    const first = `${selectFrom(description, `(${condition}) IS TRUE AS met`)} LIMIT ${NULL_SAMPLE_ROWS}`;
    const [{ share }] = await client.records(`SELECT AVG(met) AS share FROM (${first}) AS sluice_sample`);
    return rows * Number(share);
  }
  // InnoDB puts no range at more than half of the table. For such a one, what lies outside it tells more.
  if (Math.abs(rows - all / 2) > all / 20) return rows;
  const outside = await explainRows(client, `SELECT 1 FROM ${from} WHERE NOT (${where})`);
  // Where no index knows that either, too many is the safer guess: it makes no split too long.
  return outside > all * 0.9 ? all : Math.max(rows, all - outside);
}

function keyColumn(described: MysqlColumn, indexed: boolean): KeyColumn | undefined {
  const { name, family, sourceType, collation = '' } = described;
  const column = quoteName(name);
  const asNumber = `${column} + 0`;
  const key = (kind: KeyKind, literal = quoteText, sql = column, textSql = sql) => ({
    kind,
    literal,
    sql,
    textSql,
  });
  // Quoted, a number would be compared as a double.
  const number = (text: string): string =>
    /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text) ? text : quoteText(text);
  const decimal = (text: string): string => number(withoutExponent(text));
  const long = /text|blob/.test(sourceType) || Number(/\((\d+)\)/.exec(sourceType)?.[1]) > MAX_KEY_CHARACTERS;
  const prefix = long ? `LEFT(${column}, 200)` : column;
  const hex = (text: string): string => `X'${Buffer.from(text, 'hex').toString('hex')}'`;
  switch (family) {
    case 'integer':
      // As a literal beside a YEAR, 1 to 99 would mean a year of this century or the last.
      return key('integer', number, sourceType.startsWith('year') ? asNumber : column, asNumber);
    case 'bit':
      return key('integer', number, column, asNumber);
    case 'enum':
      // These sort by number, but compare with text as text.
      if (!indexed || !/^enum\((?:'(?:[^']|'')*',?){1,200}\)$/.test(sourceType))
        return key('integer', number, `CAST(${column} AS UNSIGNED)`);
      return { ...key('integer', number, column, asNumber), compare: enumComparer(column) };
    case 'decimal':
      // Every cut must be of one kind, or some would be compared as decimals and others as doubles.
      return key(/,0\)/.test(sourceType) ? 'integer' : 'number', decimal, column, asNumber);
    case 'float':
      // A column with fixed decimals is compared after rounding, and a FLOAT prints only six digits.
      return key('number', (text) => number(/e/i.test(text) ? text : `${text}e0`), column, `${column} + 0e0`);
    case 'date':
      return key(sourceType === 'date' ? 'date' : 'timestamp');
    case 'time':
      return key('other', (text) => `CAST(${quoteText(text)} AS TIME(6))`);
    case 'uuid':
      return key('hex', uuidLiteral, column, uuidInIndexOrder(column));
    case 'inet':
      return key('other');
    case 'binary':
      return key('hex', hex, prefix, `HEX(${prefix})`);
    case 'text':
      if (/^(utf|ucs2|latin1|ascii|$)/.test(collation)) return key('text', quoteText, prefix);
      // In the other character sets, not every value survives the trip to Unicode and back.
      return key('other', (text) => `_${collation.split('_')[0]} ${hex(text)}`, prefix, `HEX(${prefix})`);
    default:
      return undefined;
  }
}

/** Only IN uses an index on an ENUM. The list goes on to the last number of one byte, for members added later. */
function enumComparer(column: string): NonNullable<KeyColumn['compare']> {
  const members = Array.from({ length: 256 }, (_, member) => member);
  return (operator, text) => {
    const cut = Number(text) + (operator === '<=' || operator === '>' ? 1 : 0);
    const list = members.filter((member) => member < cut === (operator[0] === '<'));
    return list.length > 0 ? `${column} IN (${list.join(',')})` : 'FALSE';
  };
}

function withoutExponent(text: string): string {
  if (!/e/i.test(text)) return text;
  return Number(text).toLocaleString('en-US', { useGrouping: false, maximumSignificantDigits: 17 });
}

/** MariaDB sorts UUIDs of versions 1 to 5 by their groups in reverse. A final dash marks one that is given so. */
function uuidInIndexOrder(column: string): string {
  const text = `CAST(${column} AS CHAR)`;
  const groups = ['25, 12', '20, 4', '15, 4', '10, 4', '1, 8'].map((span) => `MID(${text}, ${span})`);
  return `IF(${text} REGEXP '^.{14}[1-5].{4}[89ab]', CONCAT(${groups.join(', ')}, '-'), REPLACE(${text}, '-', ''))`;
}

function uuidLiteral(text: string): string {
  const groups = /^(.{12})([89ab]...)([1-5]...)(.{4})(.{8})-$/.exec(text)?.slice(1).reverse();
  return quoteText(groups?.join('') ?? text.replaceAll('-', ''));
}
