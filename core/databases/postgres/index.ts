import { hasCode } from '../../support/errors.ts';
import type { Database } from '../database.ts';
import { type Address, parseUrl } from '../connection/url.ts';
import { openClient } from './connect.ts';
import { PostgresSession } from './session.ts';

export const database: Database = {
  async connect(connection) {
    const address = parseUrl(connection);
    return address.postgres.otherHosts.reduce(
      (earlier, host) =>
        earlier.catch((error: unknown) => {
          if (!hasCode(error, 'CONNECTION')) throw error;
          return open({ ...address, ...host });
        }),
      open(address),
    );
  },
};

async function open(address: Address): Promise<PostgresSession> {
  const { client, server } = await openClient(address);
  return new PostgresSession(client, address, server);
}
