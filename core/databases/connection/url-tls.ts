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
}

export interface TlsRules {
  /** The scheme's own driver checks a certificate only when it is told to. */
  trustsAnyCertificate?: boolean;
  /** A setting that cannot do without TLS. */
  tlsNeededBy?: string;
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
export function parseTls(parameters: Parameters, rules: TlsRules, local: boolean, iam: boolean): TlsSettings {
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

  const implied = (): TlsMode => {
    if (wanted === false && !required) return 'disable';
    // Without a check of the certificate, TLS protects nothing on the way to this same machine.
    if (!(wanted || required || verify || root || iam)) return local ? 'allow' : 'prefer';
    if (verify === false || trustAny || validating === false) return 'require';
    if (rules.trustsAnyCertificate && !iam) return verify || root ? 'verify-ca' : 'require';
    return anyName ? 'verify-ca' : 'verify-full';
  };
  let mode = stated ?? implied();
  const needsTls = iam ? 'IAM authentication' : rules.tlsNeededBy;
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
  };
}
