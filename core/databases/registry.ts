import { engineOf, parseUrl } from './connection/url.ts';
import type { Connection, Session } from './database.ts';
import type { Engine } from './engine.ts';

export async function loadDatabase(engine: Engine): Promise<void> {
  await engine.load();
}

export async function connect(connection: Connection): Promise<Session> {
  return (await engineOf(connection.url).load()).connect(parseUrl(connection));
}
