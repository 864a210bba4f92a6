import { SluiceError } from '../../support/errors.ts';
import type { QueryResult } from '../database.ts';
import { serverError } from './errors.ts';
import { quoteText } from './dialect.ts';
import type { Client } from './client.ts';
import { askedSettings, transactionModes } from './settings.ts';

/** A statement that cannot run in a transaction, such as VACUUM, and a procedure that commits. */
const NEEDS_NO_TRANSACTION = ['25001', '2D000'];
const DOLLAR_QUOTED = /\$(\w*)\$.*?\$\1\$/gs;
const COMMENT = String.raw`--[^\n]*\n|/\*.*?\*/`;
const GOES_ON_AFTER_COMMIT = new RegExp(
  String.raw`(^|;)(\s|${COMMENT})*(commit|end|rollback|abort|prepare\s+transaction)\b[^;]*;[\s;]*[^\s;]`,
  'is',
);
const NO_RESULT: QueryResult = { columns: [], rows: [], affectedRows: 0 };

/** Runs a user's own SQL, which may step out of the transaction that holds the settings. */
export async function evaluate(client: Client, sql: string, schema?: string): Promise<QueryResult> {
  const { address, server } = client;
  const path = schema === undefined ? [] : [`search_path = ${quoteText(schema)}`];
  const modes = transactionModes(address);
  // A failed try is rolled back, but not the numbers that a procedure has drawn from sequences.
  const mayCommit = !server.pooled && /^\s*(call|do)\b/i.test(sql);
  if (!mayCommit && !GOES_ON_AFTER_COMMIT.test(sql.replace(DOLLAR_QUOTED, "''"))) {
    try {
      return (await client.run(sql, [...modes, ...server.settings, ...path])).at(-1) ?? NO_RESULT;
    } catch (error) {
      if (!NEEDS_NO_TRANSACTION.includes(serverError(error)?.code ?? '')) throw error;
      await client.run('ROLLBACK', []);
    }
  }
  if (!server.pooled) {
    // No other client will ever have this server process.
    const settings = [...modes.map((mode) => `default_${mode}`), ...server.settings, ...path];
    await client.run(settings.map((setting) => `SET ${setting}`).join('; '), []);
  } else if ([...modes, ...askedSettings(address), ...path].length > 0) {
    throw new SluiceError(
      'UNSUPPORTED',
      'This SQL does not stay in one transaction, so through a pooler it would run without the schema or options that were asked for.',
      'Leave those out and name the schema in the SQL, or connect to the server itself.',
    );
  }
  return (await client.run(sql, [])).at(-1) ?? NO_RESULT;
}
