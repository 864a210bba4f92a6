import type { Connection, Session } from '../database.ts';
import { connect } from '../connect.ts';

/** Passes one idle connection from step to step on a thread, which saves a handshake for each. */
export class SessionPool {
  #idle: { key: string; session: Session } | undefined;

  /** `work` must leave no transaction open. If it fails, the session is closed. */
  async use<T>(connection: Connection, work: (session: Session) => Promise<T>): Promise<T> {
    const session = await this.take(connection);
    const result = await work(session).catch(async (error: unknown) => {
      await session.close();
      throw error;
    });
    await this.giveBack(connection, session);
    return result;
  }

  async take(connection: Connection): Promise<Session> {
    const idle = this.#idle;
    this.#idle = undefined;
    if (idle?.key === JSON.stringify(connection) && idle.session.usable) return idle.session;
    await idle?.session.close();
    return connect(connection);
  }

  async giveBack(connection: Connection, session: Session): Promise<void> {
    await this.close();
    this.#idle = { key: JSON.stringify(connection), session };
  }

  async close(): Promise<void> {
    const idle = this.#idle;
    this.#idle = undefined;
    await idle?.session.close();
  }
}
