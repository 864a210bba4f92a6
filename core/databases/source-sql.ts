import { indexOfField } from '../batch/types.ts';
import { setting, quoted, SluiceError } from '../support/errors.ts';
import type { SettingName } from '../support/settings.ts';
import type { Description, Session, SqlSource } from './database.ts';

type Named = { name: string };
/** As much of a description as selecting from it takes. */
export type Selectable = Pick<Description, 'syntax' | 'source' | 'from'>;

const WORD = String.raw`[\w\u0080-\uffff][\w$\u0080-\uffff]*`;
const PLACEHOLDER = String.raw`\\?\$CONDITIONS\b(?!\$)`;

/** With these, two runs of a query may give different rows, even under one snapshot. */
const UNREPEATABLE =
  /^(limit|fetch|offset|tablesample|over|rownum|rand|random|uuid\w*|sys_guid|gen_random_uuid|clock_timestamp|:=)$/i;

const usage = (problem: string, wayOut?: string) => new SluiceError('USAGE', problem, wayOut);

/** The tokens of `sql`, white space included, with a space in place of each comment. One left open ends them with `/*`. */
export function tokenize(syntax: string, sql: string): string[] {
  const pattern = new RegExp([syntax, PLACEHOLDER, WORD, String.raw`\s+|:=|.`].join('|'), 'sy');
  const tokens: string[] = [];
  for (let match = pattern.exec(sql); match; match = pattern.exec(sql)) {
    const comment = match.groups?.comment;
    // Where comments nest, the syntax matches only their start.
    const marks = /\/\*|\*\//g;
    for (let depth = comment === '/*' ? 1 : 0; depth > 0; pattern.lastIndex = marks.lastIndex) {
      marks.lastIndex = pattern.lastIndex;
      const mark = marks.exec(sql);
      if (!mark) return [...tokens, '/*'];
      depth += mark[0] === '/*' ? 1 : -1;
    }
    tokens.push(comment ? ' ' : match[0]);
  }
  return tokens;
}

/**
 * A user's query or condition, ready to stand in parentheses. `$CONDITIONS` becomes true: a split's condition
 * goes around the query instead, where no OR, GROUP BY or outer join can change what it means.
 */
export function embeddable(syntax: string, sql: string, name: SettingName): string {
  const tokens = tokenize(syntax, sql.trim());
  while (tokens.length > 0 && /^(\s+|;)$/.test(tokens[tokens.length - 1])) tokens.pop();
  const refuse = (problem: string) => usage(`${setting(name)} ${problem}: ${quoted(sql)}`);
  if (tokens.length === 0) throw refuse('holds no SQL');
  if (tokens.includes('/*')) throw refuse('has a comment that is never closed');
  if (tokens.includes(';')) throw refuse('must be one statement, with no semicolon inside it');
  let depth = 0;
  for (const token of tokens) {
    if (token === '(') depth++;
    if (token === ')' && --depth < 0) break;
  }
  if (depth !== 0) throw refuse('has unbalanced parentheses or quotes');
  const placeholder = new RegExp(`^${PLACEHOLDER}$`, 'i');
  return tokens.map((token) => (placeholder.test(token) ? '(1 = 1)' : token)).join('');
}

/** The FROM item for a query. */
export function queryAsTable(syntax: string, query: string): string {
  return `(${embeddable(syntax, query, 'query')}) AS sluice_query`;
}

/** The conjunction of those conditions that are given. */
export function joinWithAnd(...conditions: (string | undefined)[]): string | undefined {
  const given = conditions.filter((condition) => condition !== undefined);
  return given.length > 1 ? given.map((condition) => `(${condition})`).join(' AND ') : given[0];
}

export function limitSql(select: string, rows: number, skip = 0): string {
  return `${select} LIMIT ${rows}${skip > 0 ? ` OFFSET ${skip}` : ''}`;
}

/** The source's filter, in parentheses. */
export function filterSql(syntax: string, { where }: SqlSource): string | undefined {
  return where?.trim() ? `(${embeddable(syntax, where, 'where')})` : undefined;
}

/** `SELECT list FROM` the source, under its filter and `condition`. ORDER BY may follow it. */
export function selectFrom({ syntax, source, from }: Selectable, list: string, condition?: string): string {
  const where = joinWithAnd(filterSql(syntax, source), condition);
  return `SELECT ${list} FROM ${from}${where === undefined ? '' : ` WHERE ${where}`}`;
}

/** Whether each split would see the same rows. A query or view with a LIMIT, say, may pick others each time. */
export async function isRepeatable(session: Session, description: Description): Promise<boolean> {
  const { syntax, kind, source } = description;
  const asked = new Set<string>();
  let texts = kind === 'table' ? [] : [source.query ?? session.quoteName(source.table ?? '')];
  while (texts.length > 0) {
    // A view's definition is in the server's own spelling, whatever its modes.
    const getSyntax = (text: string) => (text === source.query ? syntax : session.syntax);
    const words = texts.flatMap((text) => significantTokens(getSyntax(text), text));
    const distinctOn = (word: string, at: number) => /^distinct on$/i.test(`${word} ${words[at + 1]}`);
    if (words.some((word, at) => UNREPEATABLE.test(word) || distinctOn(word, at))) return false;
    const names = words
      .map((word) => unquoted(word).toLowerCase())
      .filter((name) => !asked.has(name) && asked.add(name));
    if (names.length === 0) break;
    texts = await session.readViews(names);
  }
  return true;
}

function significantTokens(syntax: string, sql: string): string[] {
  return tokenize(syntax, sql).filter((token) => token.trim() !== '');
}

export function sourceLabel(source: SqlSource): string {
  if (source.table === undefined) return 'the query';
  return `table ${source.schema === undefined ? '' : `${quoted(source.schema)}.`}${quoted(source.table)}`;
}

export function unquoted(name: string): string {
  const match = /^(["`])(.*)\1$/s.exec(name);
  return match ? match[2].replaceAll(match[1].repeat(2), match[1]) : name;
}

/** The item that a user means: by its exact name, or else in quotes or another letter case if only one fits. */
export function findNamed<T extends Named>(items: readonly T[], typed: string): T | undefined {
  for (const name of [typed, unquoted(typed.trim())]) {
    const found = items[indexOfField(items, name)];
    if (!found) continue;
    const alike = items.filter((item) => item.name.toLowerCase() === name.toLowerCase());
    if (found.name === name || alike.length === 1) return found;
    const names = alike.map((item) => quoted(item.name)).join(' or ');
    throw usage(`${quoted(typed)} could mean ${names}.`, 'Type it in its exact letter case.');
  }
  return undefined;
}

export function noSuchColumn(columns: readonly Named[], typed: string, namedBy: string, label: string) {
  const names = columns.slice(0, 30).map((column) => quoted(column.name));
  const list = `${names.join(', ')}${columns.length > names.length ? ', …' : ''}`;
  return usage(`${namedBy} names ${quoted(typed)}, which is not a column of ${label}.`, `It has ${list}.`);
}

/** The columns to import, in order. Two of one name, as a join gives, are refused. */
export function chooseColumns<T extends Named>(columns: readonly T[], source: SqlSource): T[] {
  const label = sourceLabel(source);
  const repeated = findRepeat(columns);
  if (repeated) throw usage(`Two columns of ${label} are named ${repeated}.`, 'Rename one with AS.');
  const chosen = source.columns?.map((typed) => {
    const column = findNamed(columns, typed);
    if (!column) throw noSuchColumn(columns, typed, setting('columns'), label);
    return column;
  }) ?? [...columns];
  const twice = findRepeat(chosen);
  if (twice) throw usage(`${setting('columns')} names ${twice} twice.`, 'List each column once.');
  if (chosen.length === 0) throw usage(`There are no columns in ${label} to import.`);
  return chosen;
}

function findRepeat(columns: readonly Named[]): string | undefined {
  const seen = new Set<string>();
  const repeat = columns.find(({ name }) => seen.has(name) || !seen.add(name));
  return repeat && quoted(repeat.name);
}

/** The column that a setting such as `splitBy` means. In a query, `o.id` is the output column that it becomes. */
export function findSourceColumn(description: Description, typed: string): string | undefined {
  const { columns, source, syntax } = description;
  const direct = findNamed(columns, typed);
  if (direct) return direct.name;
  const plain = (token: string) => unquoted(token).toLowerCase();
  const wanted = significantTokens(syntax, typed);
  const query = significantTokens(syntax, source.query ?? '');
  for (let at = 0; at < query.length; at++) {
    if (!wanted.every((token, index) => plain(token) === plain(query[at + index] ?? ''))) continue;
    const [next = '', afterNext = ''] = query.slice(at + wanted.length, at + wanted.length + 2);
    const renamed = findNamed(columns, plain(next) === 'as' ? afterNext : next);
    if (renamed) return renamed.name;
  }
  const qualified =
    wanted.length > 2 && wanted.every((token, index) => (token === '.') === (index % 2 === 1));
  return qualified ? findNamed(columns, wanted[wanted.length - 1])?.name : undefined;
}
