import { getMessage, quoted, SluiceError } from '../support/errors.ts';
import { type Gssapi, loadGssapi, toSized } from './gssapi.ts';

const toOid = (hex: string) => toSized(Buffer.from(hex, 'hex'));
const KERBEROS_MECHANISM = toOid('2a864886f712010202'); // 1.2.840.113554.1.2.2
const SPNEGO_MECHANISM = toOid('2b0601050502'); // 1.3.6.1.5.5.2
const HOST_BASED_NAME = toOid('2a864886f71201020104'); // 1.2.840.113554.1.2.1.4
const PRINCIPAL_NAME = toOid('2a864886f71201020201'); // 1.2.840.113554.1.2.2.1

const [MUTUAL, REPLAY, SEQUENCE, CONFIDENTIAL, INTEGRITY] = [2, 4, 8, 16, 32];
const CONTINUE_NEEDED = 1;

/** A server: by its whole principal, or by a service and a host, whose realm `krb5.conf` then gives. */
export type KerberosServer = { principal: string } | { service: string; host: string };

/** Our side of one exchange with a server, as the user whose ticket is in the cache. */
export class SecurityContext {
  #established = false;
  readonly #context: unknown[] = [null];
  readonly #name: unknown[] = [null];
  readonly #server: string;

  private constructor(
    private readonly gss: Gssapi,
    server: KerberosServer,
    private readonly mechanism: typeof KERBEROS_MECHANISM,
  ) {
    const [name, type] =
      'principal' in server
        ? [server.principal, PRINCIPAL_NAME]
        : [`${server.service}@${server.host}`, HOST_BASED_NAME];
    this.#server = 'principal' in server ? name : `${server.service}/${server.host}`;
    this.#explained(() => gss.importName(toSized(Buffer.from(name)), type, this.#name));
  }

  /** SASL speaks plain Kerberos, and HTTP wraps that in SPNEGO. The caller must `close` the context. */
  static async open(server: KerberosServer, { spnego = false } = {}): Promise<SecurityContext> {
    return new SecurityContext(await loadGssapi(), server, spnego ? SPNEGO_MECHANISM : KERBEROS_MECHANISM);
  }

  /** The server has proved who it is, and messages can be wrapped. */
  get established(): boolean {
    return this.#established;
  }

  /** Takes the server's last token, and gives our next, which may be empty. The first step may wait for the KDC. */
  step(token: Uint8Array = new Uint8Array()): Buffer {
    const flags = MUTUAL | REPLAY | SEQUENCE | CONFIDENTIAL | INTEGRITY;
    const inputs = [null, this.#context, this.#name[0], this.mechanism, flags, 0, null, toSized(token)];
    return this.#receive((output) => {
      this.#established = (this.gss.initContext(...inputs, null, output, null, null) & CONTINUE_NEEDED) === 0;
    });
  }

  /** Signs a message, and encrypts it too if it is `confidential`. */
  wrap(message: Uint8Array, confidential: boolean): Buffer {
    const encrypted = [0];
    return this.#receive((output) => {
      this.gss.wrap(this.#context[0], Number(confidential), 0, toSized(message), encrypted, output);
      if (confidential && !encrypted[0]) throw new Error('a message could not be encrypted');
    });
  }

  /** Refuses a message that was changed, repeated or reordered, or that is in the clear though `confidential`. */
  unwrap(token: Uint8Array, confidential = false): Buffer {
    const encrypted = [0];
    return this.#receive((output) => {
      if (this.gss.unwrap(this.#context[0], toSized(token), output, encrypted, null) !== 0)
        throw new Error('a message came twice, or out of order');
      if (confidential && !encrypted[0]) throw new Error('a message came unencrypted');
    });
  }

  /** The length of the longest message that wraps into `tokenBytes`. */
  getWrapLimit(tokenBytes: number, confidential: boolean): number {
    const limit = [0];
    this.#explained(() =>
      this.gss.wrapSizeLimit(this.#context[0], Number(confidential), 0, tokenBytes, limit),
    );
    return limit[0];
  }

  close(): void {
    if (this.#context[0]) this.gss.deleteContext(this.#context, null);
    if (this.#name[0]) this.gss.releaseName(this.#name);
  }

  #receive(call: Parameters<Gssapi['receive']>[0]): Buffer {
    return this.#explained(() => this.gss.receive(call));
  }

  #explained<T>(action: () => T): T {
    return explained(`Kerberos failed for ${quoted(this.#server)}`, action);
  }
}

/** The value of an `Authorization` header for one request to a host (RFC 4559). */
export async function createNegotiateHeader(host: string): Promise<string> {
  const context = await SecurityContext.open({ service: 'HTTP', host }, { spnego: true });
  try {
    return `Negotiate ${context.step().toString('base64')}`;
  } finally {
    context.close();
  }
}

/** Whose ticket is in the cache, such as `etl@EXAMPLE.COM`. */
export async function getClientPrincipal(): Promise<string> {
  const gss = await loadGssapi();
  return explained('There is no Kerberos ticket', () => {
    const name = [null];
    gss.inquireCredential(null, name, null, null, null);
    try {
      return gss.receive((text) => gss.displayName(name[0], text, null)).toString();
    } finally {
      gss.releaseName(name);
    }
  });
}

function explained<T>(problem: string, action: () => T): T {
  try {
    return action();
  } catch (cause) {
    const reason = getMessage(cause);
    const wayOut = /not found in Kerberos database/.test(reason)
      ? 'Name the server by the host name that its principal has.'
      : 'Get a ticket with kinit, and check it with klist.';
    throw new SluiceError('AUTHENTICATION', `${problem}: ${reason}.`, { wayOut, cause });
  }
}
