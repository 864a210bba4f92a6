import { quoted, SluiceError } from '../support/errors.ts';

/** How to reach a Thrift server. It cannot be asked, since a message in the wrong form can exhaust its memory. */
export interface GatewayAddress {
  scheme: 'thrift' | 'http' | 'https';
  host: string;
  port: number;
  path: string;
  protocol: 'binary' | 'compact';
  framed: boolean;
  /** The server's Kerberos principal, in which `_HOST` stands for its host. */
  principal?: string;
}

export type GatewayDefaults = Pick<GatewayAddress, 'port' | 'protocol' | 'framed'>;

const PARAMETERS: Record<string, RegExp> = {
  protocol: /^(binary|compact)$/,
  framed: /^(true|false)$/,
  principal: /^[^\s/@]+\/[^\s/@]+(@[^\s/@]+)?$/,
};

/** Reads a URL such as `thrift://gateway:9090?protocol=compact`. `flag` is the setting that gave it. */
export function parseGateway(text: string, defaults: GatewayDefaults, flag: string): GatewayAddress {
  const refusal = (problem: string) =>
    new SluiceError(
      'USAGE',
      `${flag} ${problem}.`,
      'Give thrift://HOST:PORT or http(s)://HOST:PORT, with any of ?protocol=binary|compact, framed=true|false and principal=SERVICE/HOST@REALM.',
    );
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const scheme = (['thrift', 'http', 'https'] as const).find((each) => url?.protocol === `${each}:`);
  if (!url?.hostname || !scheme || url.hash) throw refusal("is not a gateway's URL");
  if (url.username || url.password) throw refusal('cannot hold an account');
  const given = Object.fromEntries(url.searchParams);
  for (const [name, value] of Object.entries(given)) {
    if (!Object.hasOwn(PARAMETERS, name) || (scheme !== 'thrift' && name !== 'protocol'))
      throw refusal(`takes no parameter ${quoted(name)} after ${scheme}://`);
    if (!PARAMETERS[name].test(value)) throw refusal(`has a bad value for ${name}`);
  }
  // A URL forgets the port that is its scheme's usual one.
  const port = url.port || /^[^/]*\/\/[^/?]*:(\d+)(?:[/?]|$)/.exec(text)?.[1];
  return {
    scheme,
    host: url.hostname.replace(/^\[(.*)\]$/, '$1').toLowerCase(),
    port: port ? Number(port) : defaults.port,
    path: url.pathname || '/',
    protocol: (given.protocol as GatewayAddress['protocol'] | undefined) ?? defaults.protocol,
    framed: given.framed ? given.framed === 'true' : defaults.framed,
    principal: given.principal,
  };
}

export function toAuthority({ host, port }: Pick<GatewayAddress, 'host' | 'port'>): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}
