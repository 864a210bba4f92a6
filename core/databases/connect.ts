import { findEngine, parseUrl } from './connection/url.ts';
import type { Connection, Session } from './database.ts';

export async function connect(connection: Connection): Promise<Session> {
  return (await findEngine(connection.url).load()).connect(parseUrl(connection));
}
