// One connection to a metastore for each thread, which moves on to the next server when it fails.
import { getSimpleUser } from '../../hadoop/settings.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { trace } from '../../support/trace.ts';
import { type Method, ThriftClient } from '../../thrift/client.ts';
import { isThrown, ThriftException, TransportError } from '../../thrift/errors.ts';
import type { MetastoreSettings } from '../catalog.ts';
import { SET_UGI } from './api.ts';

const USUAL_PORT = 9083;
const MAX_PORT = 65_535;
const LOGIN_MS = 20_000;
const CALL_MS = 300_000;
const DENIAL = /AccessControlException|Permission denied|does not have privilege|not authorized/i;
const MISFIT = /mix of collations|Incorrect string value|Expecting a partition with name/;

export const NARROW_TEXT =
  'Its own database may hold Latin-1 only, or ignore trailing spaces. Change that, or use other names and partition values.';

interface Server {
  host: string;
  port: number;
}

const connections = new Map<string, Connection>();

export function getConnection({ address, principal, tls, framed }: MetastoreSettings): Connection {
  const key = JSON.stringify([address, principal, tls, framed]);
  if (!connections.has(key)) connections.set(key, new Connection({ address, principal, tls, framed }));
  return connections.get(key)!;
}

export class Connection {
  /** The one to try first is first. */
  readonly #servers: Server[];
  #client: Promise<ThriftClient> | undefined;

  constructor(readonly settings: MetastoreSettings) {
    this.#servers = settings.address.split(',').map((each) => {
      const [, host, port = USUAL_PORT] = /^(?:thrift:\/\/)?\[?(.*?)\]?(?::(\d+))?\/?$/.exec(each)!;
      if (Number(port) <= MAX_PORT) return { host, port: Number(port) };
      throw new SluiceError(
        'USAGE',
        `${quoted(each)} has a port over ${MAX_PORT}.`,
        `Check ${setting('catalog')}.`,
      );
    });
  }

  /** The name that the metastore knows us by. */
  async getUser(): Promise<string> {
    if (!this.settings.principal) return getSimpleUser();
    return (await (await import('../../hadoop/kerberos.ts')).getClientPrincipal()).replace(/[/@].*/, '');
  }

  /** Makes a call once. After a `TransportError` it may have been carried out all the same. */
  async call<Arguments, Result>(
    method: Method<Arguments, Result>,
    values: NoInfer<Arguments>,
  ): Promise<Result> {
    const known = this.#client;
    if (!(await known?.catch(() => undefined))?.isOpen && this.#client === known)
      this.#client = this.#connect();
    const client = await this.#client!;
    trace(() => `Metastore: ${method.name}`);
    return client.call(method, values);
  }

  /** Gives undefined for the named exception. */
  async callUnless<Arguments, Result>(
    name: string,
    method: Method<Arguments, Result>,
    values: NoInfer<Arguments>,
  ): Promise<Result | undefined> {
    try {
      return await this.call(method, values);
    } catch (error) {
      if (isThrown(error, name)) return undefined;
      throw error;
    }
  }

  /** Runs an action that may be repeated, again for each server if a connection is lost. `doing` follows "could not". */
  async run<T>(doing: string, action: () => Promise<T>, tries = this.#servers.length + 1): Promise<T> {
    try {
      return await action();
    } catch (cause) {
      if (cause instanceof TransportError && tries > 1) return this.run(doing, action, tries - 1);
      if (!(cause instanceof TransportError || cause instanceof ThriftException)) throw cause;
      const problem = `The metastore ${this.settings.address} could not ${doing}: ${quoted(cause.message, 600)}.`;
      if (cause instanceof TransportError)
        throw new SluiceError('CATALOG', problem, { cause, transient: true });
      const isDenied = DENIAL.test(cause.message);
      const wayOut = isDenied
        ? `Grant that to ${quoted(await this.getUser())}, in the metastore and on the table's directory.`
        : MISFIT.test(cause.message)
          ? NARROW_TEXT
          : "The metastore's own log says more.";
      throw new SluiceError(isDenied ? 'DENIED' : 'CATALOG', problem, { cause, wayOut });
    }
  }

  async #connect(): Promise<ThriftClient> {
    const failures: [Server, TransportError][] = [];
    while (failures.length < this.#servers.length) {
      const [server] = this.#servers;
      // At once, so that the next connection begins with another server.
      this.#servers.push(this.#servers.shift()!);
      try {
        return await this.#logIn(server);
      } catch (error) {
        if (!(error instanceof TransportError)) throw error;
        failures.push([server, error]);
      }
    }
    throw explainFailures(failures);
  }

  async #logIn({ host, port }: Server): Promise<ThriftClient> {
    const { principal, tls, framed } = this.settings;
    const sasl = principal
      ? await (
          await import('../../thrift/gssapi.ts')
        ).createGssapi({
          principal: principal.replace('/_HOST', () => `/${host.toLowerCase()}`),
        })
      : undefined;
    const late = new AbortController();
    const silence = new TransportError('timeout', `no answer in ${LOGIN_MS / 1000} seconds`);
    const timer = setTimeout(() => late.abort(silence), LOGIN_MS);
    try {
      const endpoint = { host, port, tls: tls ? {} : undefined, timeoutMs: CALL_MS, signal: late.signal };
      const client = await ThriftClient.connect({ ...endpoint, framed, sasl });
      if (!sasl) await client.call(SET_UGI, { user: getSimpleUser(), groups: [] });
      return client;
    } finally {
      clearTimeout(timer);
    }
  }
}

function explainFailures(failures: [Server, TransportError][]): SluiceError {
  const reasons = failures.map(([{ host, port }, { message }]) => `${host}:${port}: ${quoted(message, 300)}`);
  const problem = `Cannot connect to the metastore at ${reasons.join(', or at ')}.`;
  const has = (...kinds: TransportError['kind'][]) => failures.some(([, { kind }]) => kinds.includes(kind));
  if (has('sasl')) {
    const wayOut = `Check your ticket with klist, and that ${setting('catalog-principal')} is the metastore's hive.metastore.kerberos.principal.`;
    return new SluiceError('AUTHENTICATION', problem, wayOut);
  }
  const wayOut = has('tls')
    ? `Name its authority's certificate in NODE_EXTRA_CA_CERTS, or leave ${setting('catalog-tls')} out if it has no TLS.`
    : has('closed', 'garbled', 'timeout')
      ? `Check that this is the metastore's port, and that ${setting('catalog-principal')}, ${setting('catalog-tls')} and ${setting('catalog-framed')} agree with its hive-site.xml.`
      : `Check ${setting('catalog')}, and that the metastore is running.`;
  return new SluiceError('CONNECTION', problem, { wayOut, transient: !has('tls', 'garbled') });
}
