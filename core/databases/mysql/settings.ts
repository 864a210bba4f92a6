import { setting, SluiceError } from '../../support/errors.ts';
import type { MysqlAddress } from './address.ts';

/**
 * Modes that change stored values on their way out, or refuse stored dates as literals. Those that only change
 * the grammar, such as ANSI_QUOTES, stay: users' SQL then means what it does in their own client.
 */
const UNWANTED_MODES = [
  'PAD_CHAR_TO_FULL_LENGTH',
  'EMPTY_STRING_IS_NULL',
  'NO_ZERO_DATE',
  'NO_ZERO_IN_DATE',
  'TRADITIONAL',
  'ORACLE',
];

const SQL_MODE = UNWANTED_MODES.reduce(
  (modes, mode) => `REPLACE(${modes}, ',${mode},', ',')`,
  "CONCAT(',', @@sql_mode, ',,')",
);

/** Results depend on these. */
const FIXED = [
  'NAMES utf8mb4',
  "time_zone = '+00:00'",
  `sql_mode = TRIM(BOTH ',' FROM ${SQL_MODE})`,
  'sql_select_limit = 18446744073709551615',
  'sql_auto_is_null = 0',
  'autocommit = 1',
  'completion_type = 0',
].join(', ');
const CLASHES = /\b(?:time_zone(?!\s*=\s*['"]?(?:utc|[+ ]0?0:00))|sql_select_limit)\b/i;

/**
 * Limits meant for short queries, and the day for which MySQL keeps a table's size. The server waits on a reader for
 * as long as the reader's upload stalls.
 */
const LIFTED =
  'net_write_timeout = 3600, net_read_timeout = 3600, wait_timeout = 28800, sql_big_selects = 1, sql_buffer_result = 0' +
  ' /*M!100101 , max_statement_time = 0 */ /*!50708 , max_execution_time = 0 */' +
  ' /*!80003 , information_schema_stats_expiry = 0 */';

/** The statements that start a session. The URL's `sessionVariables` may put the limits back. */
export function sessionSettings({ sessionVariables }: MysqlAddress): string[] {
  if (!sessionVariables) return [`SET ${LIFTED}, ${FIXED}`];
  const [clash] = CLASHES.exec(sessionVariables) ?? [];
  if (clash) {
    const problem = `sessionVariables cannot set ${clash}: Sluice reads every row, in UTC.`;
    const wayOut = `Remove it, and write times in ${setting('where')} and ${setting('query')} in UTC.`;
    throw new SluiceError('UNSUPPORTED', problem, wayOut);
  }
  const assignments = sessionVariables.replace(/('[^']*'|"[^"]*")|;/g, (_, quoted?: string) => quoted ?? ',');
  return [`SET ${LIFTED}`, `SET ${assignments}`, `SET ${FIXED}`];
}
