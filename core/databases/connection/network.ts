import { readFile } from 'node:fs/promises';
import type { PeerCertificate } from 'node:tls';
import { getMessage, quoted, SluiceError } from '../../support/errors.ts';
import type { Address } from '../engine.ts';

const RDS_HOST = /\.rds\.([\w-]+\.)?amazonaws\.com(\.cn)?$/i;

export type TlsOptions = Awaited<ReturnType<typeof tlsOptions>>;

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

export async function tlsOptions({ host, tls }: Pick<Address, 'host' | 'tls'>) {
  const [ca, cert, key] = await Promise.all([tls.ca, tls.certificate, tls.key].map(readPem));
  const verify = tls.mode === 'verify-ca' || tls.mode === 'verify-full';
  const { checkServerIdentity, createSecureContext, rootCertificates } = await import('node:tls');
  try {
    if (cert || key) createSecureContext({ cert, key });
  } catch (cause) {
    throw unusable('The client certificate and key cannot be used', cause);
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
    checkServerIdentity: (_: string, certificate: PeerCertificate) =>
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
    throw unusable(`Cannot read the TLS file ${quoted(source)}`, cause);
  });
  if (text.includes('-----BEGIN') && !text.includes('ENCRYPTED')) return text.replace(/\r\n?/g, '\n');
  const problem = `The TLS file ${quoted(source)} is not unencrypted PEM.`;
  throw new SluiceError('USAGE', problem, 'Convert it with openssl.');
}

const unusable = (what: string, cause: unknown) =>
  new SluiceError('USAGE', `${what}: ${getMessage(cause)}`, { cause });

export const UNREACHABLE: Record<string, string> = {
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
  const failure = (problem: string, transient: boolean, wayOut?: string) =>
    new SluiceError('CONNECTION', problem, { wayOut, transient, cause: error });
  if (Object.hasOwn(UNREACHABLE, code)) {
    const problem = `Cannot reach the database at ${server}: ${UNREACHABLE[code]}.`;
    const wayOut = 'Check the host and port, and that the server is running and open to this machine.';
    return failure(problem, code !== 'ENOTFOUND', wayOut);
  }
  if (code !== 'ECONNRESET' && /SSL|TLS|CERT/i.test(`${code} ${reason}`)) {
    const advice =
      RDS_HOST.test(address.host) && /SELF_SIGNED|ISSUER|LEAF_SIGNATURE/.test(code)
        ? "Download the RDS certificate bundle of its Region from Amazon. Name the file with sslrootcert in the URL, or with caFile in a stack's settings."
        : 'Check that the server has TLS on, that sslrootcert names its certificate authority, and that the certificate is for this host.';
    return failure(`TLS to the database at ${server} failed: ${reason}.`, false, advice);
  }
  return failure(`The connection to the database at ${server} was lost: ${reason}`, true);
}

/** For text from a server or driver. A very short password is left, since blanking it would show what it is. */
export function hidePassword(text: string, { password }: Pick<Address, 'password'>): string {
  return password && password.length >= 6 ? text.replaceAll(password, '***') : text;
}
