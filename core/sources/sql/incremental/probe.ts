import type { Description, Session } from '../../../databases/database.ts';
import { joinWithAnd } from '../../../databases/source-sql.ts';
import { setting, quoted, SluiceError } from '../../../support/errors.ts';
import type { Incremental } from '../../../job/schema.ts';
import { type CheckColumn, normalValue } from './check-column.ts';
import { Bounds } from './condition.ts';

/** The planner's questions to the source about its check column. */
export class SourceProbe {
  readonly bounds: Bounds;
  readonly sql: string;

  constructor(
    readonly session: Session,
    readonly description: Description,
    readonly check: CheckColumn,
    mode: Incremental['mode'],
  ) {
    this.sql = session.quoteName(check.column);
    this.bounds = new Bounds(this.sql, check, mode === 'append');
  }

  /** The lowest and the highest check value, if there are rows. */
  async ends(): Promise<string[]> {
    const [lowest, highest] = await this.#values(`MIN(${this.sql}), MAX(${this.sql})`);
    if (highest === null || highest.startsWith('0000-00-00')) return [];
    const value = normalValue(this.check.domain, highest);
    if (value !== undefined) return [normalValue(this.check.domain, lowest ?? '') ?? value, value];
    const problem = `The greatest check value of ${this.description.label} is ${quoted(highest)}, and no later row could exceed it.`;
    throw new SluiceError('BAD_VALUE', problem, `Leave such rows out with ${setting('where')}.`);
  }

  async hasUndatedRows(): Promise<boolean> {
    return this.check.mayBeUndated && this.hasRows(this.bounds.undated());
  }

  async hasRows(...conditions: string[]): Promise<boolean> {
    const rows = this.session.probeSql(this.description, '1', joinWithAnd(...conditions));
    return (await this.session.query(this.session.limitSql(rows, 1))).rows.length > 0;
  }

  async count(...conditions: string[]): Promise<number> {
    return Number((await this.#values('COUNT(*)', joinWithAnd(...conditions)))[0]);
  }

  async #values(list: string, condition?: string): Promise<(string | null)[]> {
    return (await this.session.query(this.session.probeSql(this.description, list, condition))).rows[0];
  }
}
