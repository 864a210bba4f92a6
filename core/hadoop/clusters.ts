// Finds each namespace's WebHDFS addresses, by the rules of Hadoop's DFSUtil.
import { SluiceError } from '../support/errors.ts';
import { findCluster, type Protocol, RPC_PORT, toAddress, toOrigin, WEB_PORTS } from './addresses.ts';
import type { Configuration } from './configuration.ts';
import type { Cluster } from './settings.ts';

export function readClusters(configuration: Configuration, filesystem: string | undefined): Cluster[] {
  const protocol = /HTTPS/i.test(configuration.get('dfs.http.policy') ?? '') ? 'https' : 'http';
  const clusters = configuration
    .list('dfs.nameservices')
    .flatMap((service) => readNameService(configuration, protocol, service) ?? []);
  const [, authority = ''] = /^hdfs:\/\/([^/]*)/i.exec(filesystem ?? '') ?? [];
  const rpc = toAddress(authority, RPC_PORT);
  const gateways = readGateways();
  if (!rpc) return clusters;
  let own = findCluster(authority, clusters);
  if (!own) {
    const origin = readOrigin(configuration, protocol, rpc, ['']);
    clusters.push((own = { authority, rpcAddresses: [rpc], origins: [origin] }));
  }
  if (own.rpcAddresses.includes(toAddress(own.authority, RPC_PORT)!)) own.authority = authority;
  own.origins = gateways ?? own.origins;
  return clusters;
}

function readNameService(
  configuration: Configuration,
  protocol: Protocol,
  service: string,
): Cluster | undefined {
  const ids = configuration.list(`dfs.ha.namenodes.${service}`);
  const suffixes = ids.length > 0 ? ids.map((id) => `.${service}.${id}`) : [`.${service}`];
  const nodes = suffixes.flatMap((suffix) => {
    const rpc = readAddress(configuration, `dfs.namenode.rpc-address${suffix}`, RPC_PORT);
    return rpc ? { rpc, origin: readOrigin(configuration, protocol, rpc, [suffix, '']) } : [];
  });
  if (nodes.length === 0) return undefined;
  return {
    // Without high availability, clients do not know a name service by its name.
    authority: ids.length > 0 ? service : nodes[0].rpc,
    rpcAddresses: nodes.map(({ rpc }) => rpc),
    origins: nodes.map(({ origin }) => origin),
  };
}

/** The first suffix that has an address counts. An address that a NameNode only binds says nothing of its host. */
function readOrigin(
  configuration: Configuration,
  protocol: Protocol,
  rpc: string,
  suffixes: string[],
): string {
  const host = rpc.replace(/:\d+$/, '');
  for (const suffix of suffixes) {
    const address = readAddress(
      configuration,
      `dfs.namenode.${protocol}-address${suffix}`,
      WEB_PORTS[protocol],
    );
    if (!address) continue;
    const isOwn = suffix === suffixes[0] && !/^(0\.0\.0\.0|\[::\]):/.test(address);
    return `${protocol}://${isOwn ? address : address.replace(/.*:/, `${host}:`)}`;
  }
  return `${protocol}://${host}:${WEB_PORTS[protocol]}`;
}

function readAddress(configuration: Configuration, name: string, usualPort: number): string | undefined {
  return configuration.parsed(name, 'HOST:PORT', (text) => toAddress(text, usualPort));
}

function readGateways(): string[] | undefined {
  return process.env.SLUICE_WEBHDFS?.match(/[^\s,]+/g)?.map((url) => {
    const origin = toOrigin(url);
    if (origin) return origin;
    const wayOut = 'Give webhdfs://HOST:PORT or swebhdfs://HOST:PORT, or several with commas between.';
    throw new SluiceError('USAGE', 'SLUICE_WEBHDFS is not the address of a NameNode or of HttpFS.', wayOut);
  });
}
