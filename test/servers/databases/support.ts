import { vi } from 'vitest';

/** The connection under a session, which is an instance of its engine's class `Client`. */
export async function findClient(session, Client) {
  const query = vi.spyOn(Client.prototype, 'query');
  await session.query('SELECT 1');
  const [client] = query.mock.contexts;
  query.mockRestore();
  return client;
}
