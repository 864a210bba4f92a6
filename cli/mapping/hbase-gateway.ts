import { join } from 'node:path';
import type { Configuration } from '../../core/hadoop/configuration.ts';
import { HBASE_GATEWAY } from '../../core/job/cells.ts';
import { type Options, usageError } from '../options.ts';
import { log } from '../output.ts';

let readSite: (() => Configuration) | undefined;

/** Loads the XML parser ahead of the mapping of flags, which cannot wait for it. */
export async function prepareHBaseSite(directory: string): Promise<void> {
  const { Configuration } = await import('../../core/hadoop/configuration.ts');
  readSite = () => new Configuration({ files: [join(directory, 'hbase-site.xml')], properties: new Map() });
}

/** A URL says everything itself. For `HOST[:PORT]`, or for nothing, hbase-site.xml gives the rest. */
export function findHBaseGateway(options: Options): string {
  const given = (options.filled('hbase-gateway') ?? process.env.SLUICE_HBASE_GATEWAY)?.trim() || undefined;
  if (given?.includes('://')) return given;
  const site = readSite?.();
  const host = given ?? site?.get('hbase.thrift.server.name') ?? findBoundAddress(site);
  if (host === undefined) {
    throw usageError(
      `Sluice reaches HBase through its Thrift gateway${site ? ', whose host is not in hbase-site.xml' : ''}. Name that with --hbase-gateway HOST:PORT, or in SLUICE_HBASE_GATEWAY.`,
    );
  }
  if (!site) return `thrift://${host}`;
  const url = describeGateway(site, host);
  if (options.has('verbose', 'dry-run')) for (const line of site.taken) log(`HBase: ${line}`);
  return url;
}

function findBoundAddress(site: Configuration | undefined): string | undefined {
  const address = site?.get('hbase.regionserver.thrift.ipaddress');
  if (address === undefined || /^[0.:]+$/.test(address)) return undefined;
  return address.includes(':') ? `[${address}]` : address;
}

function describeGateway(site: Configuration, host: string): string {
  const findPort = (): string =>
    site.get('hbase.thrift.server.port') ??
    site.get('hbase.regionserver.thrift.port') ??
    `${HBASE_GATEWAY.port}`;
  const authority = /:\d+$/.test(host) ? host : `${host}:${findPort()}`;
  const parameters = site.isOn('hbase.regionserver.thrift.compact') ? ['protocol=compact'] : [];
  let scheme = 'thrift';
  if (site.isOn('hbase.regionserver.thrift.http')) {
    scheme = site.isOn('hbase.thrift.ssl.enabled') ? 'https' : 'http';
  } else {
    // Every type of server but the thread pool uses frames, whatever the other property says.
    const type = site.get('hbase.regionserver.thrift.server.type')?.toLowerCase() ?? 'threadpool';
    if (site.isOn('hbase.regionserver.thrift.framed') || type !== 'threadpool')
      parameters.push('framed=true');
    if ((site.get('hbase.thrift.security.qop') ?? 'none') !== 'none')
      parameters.push(`principal=${site.get('hbase.thrift.kerberos.principal') ?? 'hbase/_HOST'}`);
  }
  return `${scheme}://${authority}${parameters.length > 0 ? '?' : ''}${parameters.join('&')}`;
}
