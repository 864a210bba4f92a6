import type { Client } from './connect.ts';

/** A load balancer may need a few connections to come round to the same server. */
const TRIES = 4;

/** Tells a session from one with the same id on another server, or on this one after a restart. */
export function identitySql(id: string): string {
  return `SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id, user, host) FROM information_schema.processlist WHERE id = ${id}`;
}

/** Closes the connection. Without KILL, the server would run its statement to the end before it noticed. Never fails. */
export async function interrupt(client: Client, id: number, identity: string): Promise<void> {
  if (!client.usable) return;
  // A proxy that gives out ids of its own would take the server's id for another of its clients.
  const hasOwnIds = client.driver.threadId !== id;
  const running = client.busy;
  client.close();
  if (hasOwnIds || !running) return;
  const kill = async (): Promise<boolean> => {
    const killer = await client.another();
    try {
      const ours = (await killer.run(identitySql(String(id)))).rows[0]?.[0] === identity;
      if (ours) await killer.run(`KILL ${id}`);
      return ours;
    } finally {
      killer.close();
    }
  };
  for (let tries = 0; tries < TRIES; tries++) if (await kill().catch(() => true)) return;
}
