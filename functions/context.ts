import type { Connection } from '../core/databases/database.ts';
import { parseUrl } from '../core/databases/connection/url.ts';
import type { DatabaseLink } from '../core/home/links.ts';
import { memoize } from '../core/support/memoize.ts';
import { parseDatabaseSecret, readSecret } from '../core/support/secrets.ts';
import type { Context, Limits } from '../core/runner/context.ts';
import { SessionPool } from '../core/databases/connection/session-pool.ts';
import { openStore } from '../core/store/registry.ts';
import {
  checkLocation,
  checkModule,
  databaseLink,
  deployedCatalog,
  type Deployment,
  linkLocation,
  secretId,
} from './deployment.ts';

export interface LambdaContext extends Context {
  deployment: Deployment;
  limits: Limits;
}

/** Made anew for each invocation, so that a rotated secret is picked up by the next retry. */
export async function createContext(
  deployment: Deployment,
  invocation: Pick<LambdaContext, 'signal' | 'onRows' | 'limits'>,
): Promise<LambdaContext> {
  const read = memoize(readSecret);
  return {
    ...invocation,
    deployment,
    home: await openStore(deployment.home),
    filesystem: deployment.filesystem,
    sessions: new SessionPool(),
    connection: async (access) => resolveConnection(databaseLink(deployment, access), read),
    linkLocation: async (name) => linkLocation(deployment, name),
    checkLocation: (location, use) => checkLocation(deployment, location, use),
    secret: async (name) => read(secretId(deployment, name)),
    async catalogAccess(settings) {
      const { secret, ...catalog } = deployedCatalog(deployment, settings);
      return { ...catalog, secret: secret && (await read(secret)) };
    },
    loadModule: async (name) => import(`${process.env.SLUICE_MODULES}/${checkModule(deployment, name)}.mjs`),
  };
}

/** A secret's own `host` is ignored: only the link says where its password may go. */
async function resolveConnection(link: DatabaseLink, read: typeof readSecret): Promise<Connection> {
  const place = { url: link.connect, parameters: link.parameters };
  if (link.passwordSecret) {
    const { username, password } = parseDatabaseSecret(await read(link.passwordSecret));
    return { ...place, username: link.username ?? username, password };
  }
  if (link.connector === 'kafka' || link.connector === 'schema-registry') return place;
  const { Signer } = await import('@aws-sdk/rds-signer');
  const { host, port } = parseUrl(place);
  const { username = '' } = link;
  const password = await new Signer({ hostname: host, port, username }).getAuthToken();
  return { ...place, username, password, iam: true };
}
