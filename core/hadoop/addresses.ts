import { type Cluster, getHadoopSettings } from './settings.ts';

export const RPC_PORT = 8020;
export const WEB_PORTS = { http: 9870, https: 9871 };

export type Protocol = keyof typeof WEB_PORTS;

/** `host:port` in lower case. Undefined if `authority` is not a host with an optional port. */
export function toAddress(authority: string, usualPort: number): string | undefined {
  const [, host, port = usualPort] = /^([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?$/i.exec(authority) ?? [];
  return host && URL.canParse(`http://${host}:${port}`) ? `${host.toLowerCase()}:${Number(port)}` : undefined;
}

/** Where a `webhdfs://` or `swebhdfs://` URL with no path leads. */
export function toOrigin(url: string): string | undefined {
  const [, secure, authority = ''] = /^(s?)webhdfs:\/\/([^/]*)\/?$/i.exec(url) ?? [];
  const protocol = secure ? 'https' : 'http';
  const address = toAddress(authority, WEB_PORTS[protocol]);
  return address && `${protocol}://${address}`;
}

/** The cluster that follows `hdfs://` in a URL. */
export function findCluster(
  authority: string,
  clusters = getHadoopSettings()?.clusters,
): Cluster | undefined {
  const address = toAddress(authority, RPC_PORT) ?? '';
  return clusters?.find(
    (each) => toAddress(each.authority, RPC_PORT) === address || each.rpcAddresses.includes(address),
  );
}
