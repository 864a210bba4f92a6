import { resolve } from 'node:path';
import type { Connection } from '../../core/databases/database.ts';
import { getMessage, quoted, SluiceError } from '../../core/support/errors.ts';
import { createBundleOptions } from '../../core/support/bundle.ts';
import { memoize } from '../../core/support/memoize.ts';
import type { DatabaseLink, Link } from '../../core/home/links.ts';
import { loadHadoopSettings } from '../../core/hadoop/settings.ts';
import type { DatabaseAccess } from '../../core/job/schema.ts';
import { parseDatabaseSecret, readSecret } from '../../core/support/secrets.ts';
import type { Context } from '../../core/runner/context.ts';
import { SessionPool } from '../../core/databases/connection/session-pool.ts';
import { resolveLocation, splitLocation } from '../../core/store/location.ts';
import { openStore } from '../../core/store/registry.ts';
import { openHome } from './home.ts';

export interface LocalSettings {
  /** Where runs, links and saved jobs are kept. Default: `SLUICE_HOME`, else `~/.sluice`. */
  home?: string;
  /** Default: `SLUICE_FS`, else that of the Hadoop site files. */
  filesystem?: string;
  /** For a job that names no password file or secret. It is never stored. */
  password?: string;
}

/** The default filesystem. It reads the site files, so it comes before any location is resolved. */
export async function findFilesystem({ filesystem }: LocalSettings): Promise<string | undefined> {
  const hadoop = await loadHadoopSettings();
  return filesystem ?? (process.env.SLUICE_FS || hadoop?.filesystem);
}

/** For work that is no run. It keeps within the caps of links by itself, until its sessions are closed. */
export async function createLocalContext(settings: LocalSettings): Promise<Context> {
  const { withOwnClaims } = await import('./connection-claims.ts');
  return withOwnClaims(await createRunContext(settings));
}

/** The context of steps that run on this machine, with all the rights of its user. Their driver claims their connections. */
export async function createRunContext(settings: LocalSettings): Promise<Context> {
  const filesystem = await findFilesystem(settings);
  const home = await openHome(settings.home);

  const link = async (name: string): Promise<Link> => {
    const { Links } = await import('../../core/home/links.ts');
    return new Links(home).get(name);
  };
  const connection = memoize(async (access: DatabaseAccess): Promise<Connection> => {
    const found = access.link ? await link(access.link) : access;
    if (!('connect' in found) || !found.connect) throw wrongLink(access.link, 'a database');
    const { connect: url, username, parameters, passwordFile, passwordSecret } = found as DatabaseLink;
    if (passwordSecret) {
      const secret = parseDatabaseSecret(await readSecret(passwordSecret));
      return { url, parameters, username: username ?? secret.username, password: secret.password };
    }
    const password = passwordFile
      ? await readSecretFile('password', resolveLocation(passwordFile, filesystem))
      : settings.password;
    return { url, parameters, username, password };
  });

  const secret = memoize((id: string) =>
    id.startsWith('file:')
      ? readSecretFile('key', resolveLocation(id.replace(/^file:(?!\/)/, '')))
      : readSecret(id),
  );

  return {
    home,
    filesystem,
    // Only the account's settings, so that all the tables of a run share one look-up.
    connection: ({ link, connect, username, parameters, passwordFile, passwordSecret }) =>
      connection({ link, connect, username, parameters, passwordFile, passwordSecret }),
    async linkLocation(name) {
      const found = await link(name);
      if (!('location' in found)) throw wrongLink(name, 'a place for files');
      return found.location;
    },
    checkLocation() {},
    secret,
    catalogAccess: async (settings) => ({
      ...settings,
      secret: settings.secret && (await secret(settings.secret)),
    }),
    loadModule: memoize(loadModule),
    sessions: new SessionPool(),
    signal: new AbortController().signal,
    onRows() {},
  };
}

function wrongLink(name: string | undefined, wanted: string): SluiceError {
  const problem = `Link ${quoted(name ?? '')} does not lead to ${wanted}.`;
  return new SluiceError('USAGE', problem, 'See "sluice link list".');
}

async function readSecretFile(kind: 'password' | 'key', location: string): Promise<string> {
  const [directory, name] = splitLocation(location);
  const file = await (await openStore(directory)).get(name);
  if (!file)
    throw new SluiceError('NOT_FOUND', `The ${kind} file ${location} does not exist.`, 'Check its path.');
  const password = new TextDecoder().decode(file.bytes).replace(/[\r\n]\s*$/, '');
  if (password === '')
    throw new SluiceError('USAGE', `The ${kind} file ${location} is empty.`, `Put the ${kind} in it.`);
  return password;
}

async function loadModule(name: string): Promise<unknown> {
  try {
    // Node 20 cannot load TypeScript by itself.
    const { build } = await import('esbuild');
    const options = createBundleOptions(JSON.stringify(resolve(name)));
    const { outputFiles } = await build({ ...options, entryPoints: [resolve(name)], write: false });
    return await import(
      `data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString('base64')}`
    );
  } catch (cause) {
    throw new SluiceError('USAGE', `Cannot load the module ${quoted(name)}: ${getMessage(cause)}`, { cause });
  }
}
