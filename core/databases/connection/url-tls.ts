import type { Parameters } from './url-parameters.ts';
import { malformed } from './url-syntax.ts';

/** `allow` tries without TLS first, and `prefer` with it. Only the `verify` modes check the certificate. */
type TlsMode = 'disable' | 'allow' | 'prefer' | 'require' | 'verify-ca' | 'verify-full';

export interface TlsSettings {
  mode: TlsMode;
  /** These three are each a file's path, or PEM text. */
  ca?: string;
  certificate?: string;
  key?: string;
  minVersion?: 'TLSv1.3';
  /** Whether PostgreSQL's login proves that the server, and no one in between, holds the TLS key. */
  channelBinding: 'disable' | 'prefer' | 'require';
}

const TLS_MODES: Record<string, TlsMode> = {
  disable: 'disable',
  disabled: 'disable',
  false: 'disable',
  allow: 'allow',
  prefer: 'prefer',
  preferred: 'prefer',
  require: 'require',
  required: 'require',
  trust: 'require',
  'verify-ca': 'verify-ca',
  'verify-full': 'verify-full',
  'verify-identity': 'verify-full',
  true: 'verify-full',
};

/** What the TLS parameters of all the drivers come to. */
export function parseTls(parameters: Parameters, scheme: string, local: boolean, iam: boolean): TlsSettings {
  const root = parameters.text('sslrootcert', 'serverSslCert', 'ssl-ca', 'sslca');
  const stated = parameters.choice(TLS_MODES, 'sslMode', 'ssl-mode');
  const wanted = parameters.flag('useSSL', 'ssl');
  const required = parameters.flag('requireSSL');
  const verify = parameters.flag('verifyServerCertificate');
  const trustAny = parameters.flag('trustServerCertificate');
  const anyName = parameters.flag('disableSslHostnameVerification');
  const factories = { nonvalidatingfactory: false, libpqfactory: true, defaultjavasslfactory: true };
  const validating = parameters.choice(factories, 'sslfactory');
  const protocols = parameters.text('enabledTLSProtocols', 'tlsVersions', 'enabledSslProtocolSuites');
  const minimum = parameters.text('ssl_min_protocol_version');
  const bindings = { disable: 'disable', prefer: 'prefer', require: 'require' } as const;
  const postgres = scheme.startsWith('postgres');
  const channelBinding =
    (postgres && parameters.choice(bindings, 'channel_binding', 'channelBinding')) || 'prefer';

  const implied = (): TlsMode => {
    if (wanted === false && !required) return 'disable';
    // Without a check of the certificate, TLS protects nothing on the way to this same machine.
    if (!(wanted || required || verify || root || iam)) return local ? 'allow' : 'prefer';
    if (verify === false || trustAny || validating === false) return 'require';
    // As in each scheme's own driver: Connector/J checks only when told to, and the others by default.
    if (scheme === 'mysql' && !iam) return verify || root ? 'verify-ca' : 'require';
    return anyName ? 'verify-ca' : 'verify-full';
  };
  let mode = stated ?? implied();
  const needsTls = iam ? 'IAM authentication' : channelBinding === 'require' && 'channel_binding=require';
  if (needsTls && mode === 'disable') throw malformed(`turns TLS off, which ${needsTls} needs`);
  if (needsTls && (mode === 'allow' || mode === 'prefer')) mode = 'require';
  if (root && stated === 'require') mode = 'verify-ca';
  if (root === 'system' && mode !== 'disable') mode = 'verify-full';
  return {
    mode,
    ca: root === 'system' ? undefined : root,
    certificate: parameters.text('sslcert', 'ssl-cert'),
    key: parameters.text('sslkey', 'ssl-key'),
    minVersion: (minimum ?? protocols) === 'TLSv1.3' ? 'TLSv1.3' : undefined,
    channelBinding,
  };
}
