import { readFile } from 'node:fs/promises';
import type { ConnectionOptions } from 'node:tls';
import { getMessage, quoted, SluiceError } from '../../support/errors.ts';
import type { Address } from '../engine.ts';

const RDS_HOST = /\.rds\.([\w-]+\.)?amazonaws\.com(\.cn)?$/i;

export interface TlsOptions extends Pick<
  ConnectionOptions,
  'minVersion' | 'rejectUnauthorized' | 'checkServerIdentity'
> {
  ca?: string | string[];
  cert?: string;
  key?: string;
}

/**
 * Connects with TLS or without, as the mode says. Under `prefer` and `allow` it tries the other way too, after a
 * failure for which `otherWayMayWork` holds. If both fail, the error is the one that says more.
 */
export async function connectWithTls<T>(
  address: Address,
  attempt: (tls: TlsOptions | undefined) => Promise<T>,
  otherWayMayWork: (error: unknown, usedTls: boolean) => boolean,
): Promise<T> {
  const { mode } = address.tls;
  const tlsFirst = mode !== 'disable' && mode !== 'allow';
  const run = async (useTls: boolean): Promise<T> => attempt(useTls ? await tlsOptions(address) : undefined);
  try {
    return await run(tlsFirst);
  } catch (first) {
    if ((mode !== 'allow' && mode !== 'prefer') || !otherWayMayWork(first, tlsFirst)) throw first;
    return run(!tlsFirst).catch((second: unknown) => {
      throw otherWayMayWork(second, !tlsFirst) && !tlsFirst ? first : second;
    });
  }
}

async function tlsOptions({ host, tls }: Address): Promise<TlsOptions> {
  const [ca, cert, key] = await Promise.all([tls.ca, tls.certificate, tls.key].map(readPem));
  const verify = tls.mode === 'verify-ca' || tls.mode === 'verify-full';
  const { checkServerIdentity, createSecureContext, rootCertificates } = await import('node:tls');
  try {
    if (cert || key) createSecureContext({ cert, key });
  } catch (cause) {
    throw new SluiceError('USAGE', `The client certificate and key cannot be used: ${getMessage(cause)}`, {
      cause,
    });
  }
  // RDS instances have roots of their own, and RDS Proxy has a public one.
  const rds = verify && !ca && RDS_HOST.test(host);
  return {
    ca: rds
      ? [...(await import('aws-ssl-profiles')).default.ca, ...rootCertificates, await extraRoots()]
      : ca,
    cert,
    key,
    minVersion: tls.minVersion,
    rejectUnauthorized: verify,
    checkServerIdentity: (_, certificate) =>
      tls.mode === 'verify-full' ? checkServerIdentity(host, certificate) : undefined,
  };
}

/** Node leaves these out once it is given a list of roots. As Node does, this goes on without a file that it cannot read. */
async function extraRoots(): Promise<string> {
  return readFile(process.env.NODE_EXTRA_CA_CERTS ?? '', 'utf8').catch(() => '');
}

export async function readPem(source: string | undefined): Promise<string | undefined> {
  if (!source || source.includes('-----BEGIN')) return source || undefined;
  const text = await readFile(source.replace(/^file:(\/\/)?/, ''), 'utf8').catch((cause: unknown) => {
    throw new SluiceError('USAGE', `Cannot read the TLS file ${quoted(source)}: ${getMessage(cause)}`, {
      cause,
    });
  });
  if (text.includes('-----BEGIN') && !text.includes('ENCRYPTED')) return text.replace(/\r\n?/g, '\n');
  throw new SluiceError(
    'USAGE',
    `The TLS file ${quoted(source)} is not unencrypted PEM.`,
    'Convert it with openssl.',
  );
}

const UNREACHABLE: Record<string, string> = {
  ECONNREFUSED: 'the connection was refused',
  ETIMEDOUT: 'it did not answer in time',
  EHOSTUNREACH: 'there is no route to it',
  ENETUNREACH: 'there is no route to it',
  EAI_AGAIN: 'its name could not be looked up',
  ENOTFOUND: 'its name is unknown',
  ENOENT: 'its socket file does not exist',
};

/** The error for a failure below the database's own protocol: name look-up, TCP or TLS. */
export function networkFailure(error: unknown, address: Address): SluiceError {
  if (error instanceof SluiceError) return error;
  const server = `${quoted(address.host)}, port ${address.port}`;
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  const reason = hidePassword(getMessage(error), address).trim();
  if (Object.hasOwn(UNREACHABLE, code)) {
    return new SluiceError('CONNECTION', `Cannot reach the database at ${server}: ${UNREACHABLE[code]}.`, {
      wayOut: 'Check the host and port, and that the server is running and open to this machine.',
      transient: code !== 'ENOTFOUND',
      cause: error,
    });
  }
  if (code !== 'ECONNRESET' && /SSL|TLS|CERT/i.test(`${code} ${reason}`)) {
    const advice =
      RDS_HOST.test(address.host) && /SELF_SIGNED|ISSUER|LEAF_SIGNATURE/.test(code)
        ? "Download the RDS certificate bundle of its Region from Amazon. Name the file with sslrootcert in the URL, or with caFile in a stack's settings."
        : 'Check that the server has TLS on, that sslrootcert names its certificate authority, and that the certificate is for this host.';
    return new SluiceError('CONNECTION', `TLS to the database at ${server} failed: ${reason}.`, {
      wayOut: advice,
      cause: error,
    });
  }
  return new SluiceError('CONNECTION', `The connection to the database at ${server} was lost: ${reason}`, {
    transient: true,
    cause: error,
  });
}

/** For text from a server or driver. A very short password is left, since blanking it would show what it is. */
export function hidePassword(text: string, { password }: Pick<Address, 'password'>): string {
  return password && password.length >= 6 ? text.replaceAll(password, '***') : text;
}
