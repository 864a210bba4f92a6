import type { Connection, Database, EngineName, Session } from './database.ts';
import { engineOf } from './connection/url.ts';

// Loaded on demand, so that a run pays the start-up time of its own driver only.
const databases: Record<EngineName, () => Promise<{ database: Database }>> = {
  postgres: () => import('./postgres/index.ts'),
  mysql: () => import('./mysql/index.ts'),
};

export async function loadDatabase(engine: EngineName): Promise<Database> {
  return (await databases[engine]()).database;
}

export async function connect(connection: Connection): Promise<Session> {
  return (await loadDatabase(engineOf(connection.url))).connect(connection);
}
