import { indexOfField } from '../batch/types.ts';
import { setting, quoted, SluiceError } from '../support/errors.ts';
import type { Description, EngineName, Session, SqlSource } from './database.ts';

const WORD = String.raw`[\w\u0080-\uffff][\w$\u0080-\uffff]*`;
const PLACEHOLDER = String.raw`\\?\$CONDITIONS\b(?!\$)`;

/** MySQL's `sql_mode` decides between which quotes a backslash escapes the next character. */
export type Dialect = EngineName | 'mysql-ansi-quotes' | 'mysql-no-backslash-escapes';

function mysqlTokens(escaping: string[]): string[] {
  const quoted = ["'", '"', '`'].map((quote) =>
    escaping.includes(quote)
      ? String.raw`${quote}(?:[^${quote}\\]+|\\.)*${quote}?`
      : `(?:${quote}[^${quote}]*${quote}?)+`,
  );
  return [
    String.raw`(?<comment>(?:--(?=\s|$)|#)[^\n]*|/\*(?![!+]|M!).*?\*/)`,
    ...quoted,
    String.raw`/\*.*?\*/`,
  ];
}

/** Just enough of each grammar to tell code from comments, strings and quoted names. */
const TOKENS: Record<Dialect, string[]> = {
  postgres: [
    String.raw`(?<comment>--[^\n\r]*|/\*)`,
    String.raw`[eE]'(?:[^'\\]+|\\.|'')*'?|'[^']*'?|(?:"[^"]*")+`,
    String.raw`(?<tag>\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$).*?\k<tag>`,
  ],
  mysql: mysqlTokens(["'", '"']),
  'mysql-ansi-quotes': mysqlTokens(["'"]),
  'mysql-no-backslash-escapes': mysqlTokens([]),
};

/** With these, two runs of a query may give different rows, even under one snapshot. */
const UNREPEATABLE =
  /^(limit|fetch|offset|tablesample|over|rownum|rand|random|uuid\w*|sys_guid|gen_random_uuid|clock_timestamp|:=)$/i;

/** The tokens of `sql`, white space included, with a space in place of each comment. */
function tokenize(dialect: Dialect, sql: string): string[] {
  const pattern = new RegExp([...TOKENS[dialect], PLACEHOLDER, WORD, String.raw`\s+|:=|.`].join('|'), 'sy');
  const tokens: string[] = [];
  for (let match = pattern.exec(sql); match; match = pattern.exec(sql)) {
    const comment = match.groups?.comment;
    if (comment === '/*') pattern.lastIndex = endOfNestedComment(sql, pattern.lastIndex);
    tokens.push(comment ? ' ' : match[0]);
  }
  return tokens;
}

function endOfNestedComment(sql: string, start: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = start;
  for (let depth = 1; depth > 0;) {
    const mark = marks.exec(sql);
    if (!mark) throw new SluiceError('USAGE', `A comment is never closed in ${quoted(sql)}. End it with */.`);
    depth += mark[0] === '/*' ? 1 : -1;
  }
  return marks.lastIndex;
}

/**
 * A user's query or condition, ready to stand in parentheses. `$CONDITIONS` becomes true: a split's condition
 * goes around the query instead, where no OR, GROUP BY or outer join can change what it means.
 */
export function embeddable(dialect: Dialect, sql: string, flag: string): string {
  const tokens = tokenize(dialect, sql.trim());
  while (tokens.length > 0 && /^(\s+|;)$/.test(tokens[tokens.length - 1])) tokens.pop();
  const refuse = (problem: string) => new SluiceError('USAGE', `${flag} ${problem}: ${quoted(sql)}`);
  if (tokens.length === 0) throw refuse('holds no SQL');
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

/** The FROM item for `--query`. */
export function queryAsTable(dialect: Dialect, query: string): string {
  return `(${embeddable(dialect, query, setting('query'))}) AS sluice_query`;
}

/** The conjunction of those conditions that are given. */
export function allOf(...conditions: (string | undefined)[]): string | undefined {
  const given = conditions.filter((condition) => condition !== undefined);
  return given.length > 1 ? given.map((condition) => `(${condition})`).join(' AND ') : given[0];
}

/** MySQL's IS NULL can also match an all-zero date, which IS NOT NULL matches too. */
export function isNullSql(engine: EngineName, sql: string): string {
  return engine === 'mysql' ? `${sql} <=> NULL` : `${sql} IS NULL`;
}

export function limitSql(select: string, rows: number, skip = 0): string {
  return `${select} LIMIT ${rows}${skip > 0 ? ` OFFSET ${skip}` : ''}`;
}

/** The source's `--where`, in parentheses. */
export function filterSql(dialect: Dialect, { where }: SqlSource): string | undefined {
  return where?.trim() ? `(${embeddable(dialect, where, setting('where'))})` : undefined;
}

/** `SELECT list FROM from` under the source's filter and `condition`. ORDER BY and LIMIT may follow it. */
export function selectFrom(
  dialect: Dialect,
  source: SqlSource,
  from: string,
  list: string,
  condition?: string,
): string {
  const where = allOf(filterSql(dialect, source), condition);
  return `SELECT ${list} FROM ${from}${where === undefined ? '' : ` WHERE ${where}`}`;
}

/** The definitions of the views with some lower-case names, as far as the account may see them. */
const VIEWS_NAMED: Record<EngineName, string> = {
  postgres: 'SELECT definition FROM pg_catalog.pg_views WHERE lower(viewname) IN',
  // The catalog's own character set cannot be compared with every text.
  mysql:
    'SELECT view_definition FROM information_schema.views WHERE lower(CONVERT(table_name USING utf8mb4)) IN',
};

/** Whether each split would see the same rows. A query or view with a LIMIT, say, may pick others each time. */
export async function isRepeatable(
  session: Session,
  { dialect, kind, source }: Description,
): Promise<boolean> {
  const { engine } = session;
  const asked = new Set<string>();
  let texts = kind === 'table' ? [] : [source.query ?? session.quoteName(source.table ?? '')];
  while (texts.length > 0) {
    // A view's definition is in the server's own spelling, whatever its modes.
    const words = texts.flatMap((text) => significantTokens(text === source.query ? dialect : engine, text));
    const distinctOn = (word: string, at: number) => /^distinct on$/i.test(`${word} ${words[at + 1]}`);
    if (words.some((word, at) => UNREPEATABLE.test(word) || distinctOn(word, at))) return false;
    const names = words
      .map((word) => unquoted(word).toLowerCase())
      .filter((name) => !asked.has(name) && asked.add(name));
    if (names.length === 0) break;
    const { rows } = await session.query(
      `${VIEWS_NAMED[engine]} (${names.map((name) => session.quoteText(name))})`,
    );
    texts = rows.map(([definition]) => definition ?? '');
  }
  return true;
}

function significantTokens(dialect: Dialect, sql: string): string[] {
  return tokenize(dialect, sql).filter((token) => token.trim() !== '');
}

export function sourceLabel(source: SqlSource): string {
  if (source.table === undefined) return 'the query';
  return `table ${source.schema === undefined ? '' : `${quoted(source.schema)}.`}${quoted(source.table)}`;
}

function unquoted(name: string): string {
  const match = /^(["`])(.*)\1$/s.exec(name);
  return match ? match[2].replaceAll(match[1].repeat(2), match[1]) : name;
}

/** The item that a user means: by its exact name, or else in quotes or another letter case if only one fits. */
export function findNamed<T extends { name: string }>(items: readonly T[], typed: string): T | undefined {
  for (const name of [typed, unquoted(typed.trim())]) {
    const found = items[indexOfField(items, name)];
    if (!found) continue;
    const alike = items.filter((item) => item.name.toLowerCase() === name.toLowerCase());
    if (found.name === name || alike.length === 1) return found;
    const names = alike.map((item) => quoted(item.name)).join(' or ');
    throw new SluiceError('USAGE', `${quoted(typed)} could mean ${names}. Type it in its exact letter case.`);
  }
  return undefined;
}

export function noSuchColumn(
  columns: readonly { name: string }[],
  typed: string,
  flag: string,
  label: string,
): SluiceError {
  const names = columns.slice(0, 30).map((column) => quoted(column.name));
  const list = `${names.join(', ')}${columns.length > names.length ? ', …' : ''}`;
  return new SluiceError(
    'USAGE',
    `${flag} names ${quoted(typed)}, which is not a column of ${label}. It has ${list}.`,
  );
}

/** The columns to import, in order. Two of one name, as a join gives, are refused. */
export function chooseColumns<T extends { name: string }>(columns: readonly T[], source: SqlSource): T[] {
  const label = sourceLabel(source);
  refuseRepeats(columns, (name) => `Two columns of ${label} are named ${name}. Rename one with AS.`);
  const chosen = source.columns?.map((typed) => {
    const column = findNamed(columns, typed);
    if (!column) throw noSuchColumn(columns, typed, setting('columns'), label);
    return column;
  }) ?? [...columns];
  refuseRepeats(chosen, (name) => `${setting('columns')} names ${name} twice. List each column once.`);
  if (chosen.length === 0) throw new SluiceError('USAGE', `There are no columns in ${label} to import.`);
  return chosen;
}

function refuseRepeats(columns: readonly { name: string }[], message: (name: string) => string): void {
  const seen = new Set<string>();
  for (const { name } of columns) {
    if (seen.has(name)) throw new SluiceError('USAGE', message(quoted(name)));
    seen.add(name);
  }
}

/** The column that a flag such as `--split-by` means. In a query, `o.id` is the output column that it becomes. */
export function findSourceColumn(
  dialect: Dialect,
  description: Description,
  typed: string,
): string | undefined {
  const { columns, source } = description;
  const direct = findNamed(columns, typed);
  if (direct) return direct.name;
  const plain = (token: string) => unquoted(token).toLowerCase();
  const wanted = significantTokens(dialect, typed);
  const query = significantTokens(dialect, source.query ?? '');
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
