// The system's GSSAPI library (RFC 2744), which is the one that `kinit` and the cluster's other clients use.
// The `kerberos` package would do less: it wraps only SASL's handshake, and installs from GitHub or a compiler.
import { getMessage, SluiceError } from '../support/errors.ts';
import { memoize } from '../support/memoize.ts';

const LIBRARY = 'libgssapi_krb5.so.2';
const [MAJOR_STATUS, MINOR_STATUS] = [1, 2];
const ERROR_BITS = 0xffff0000;

/** A buffer or an object identifier. */
interface Sized {
  length: number;
  value: unknown;
}

export type Gssapi = Awaited<ReturnType<typeof bind>>;

export const loadGssapi: () => Promise<Gssapi> = memoize<void, Gssapi>(bind);

export function toSized(bytes: Uint8Array): Sized {
  return { length: bytes.length, value: bytes };
}

async function bind() {
  const { koffi, library } = await loadLibrary();
  const buffer = koffi.pointer(koffi.struct({ length: 'size_t', value: 'void *' }));
  const oid = koffi.pointer(koffi.struct({ length: 'uint32_t', value: 'void *' }));
  const [number, handle] = ['uint32_t', 'void *'];
  const [newBuffer, newNumber, newHandle] = [buffer, 'uint32_t *', 'void **'].map((type) => koffi.out(type));
  const keptHandle = koffi.inout('void **');

  const declare = (name: string, ...types: (typeof buffer | typeof newBuffer | string)[]) =>
    library.func(name, number, [newNumber, ...types]);
  const releaseBuffer = declare('gss_release_buffer', buffer);
  const displayStatus = declare('gss_display_status', number, 'int', oid, 'uint32_t *', newBuffer);

  /** Gives `call` a buffer to fill, and copies that out of the library's memory. */
  const receive = (call: (output: Partial<Sized>) => void): Buffer => {
    const output: Partial<Sized> = {};
    try {
      call(output);
      if (!output.length) return Buffer.alloc(0);
      return Buffer.from(koffi.decode(output.value, 'uint8_t', output.length));
    } finally {
      if (output.value) releaseBuffer([0], output);
    }
  };
  const describe = (status: number, kind: number): string =>
    receive((text) => displayStatus([0], status, kind, null, [0], text)).toString();
  /** The function without its first argument. It gives the major status, or throws the library's own words. */
  const checked = (...declaration: Parameters<typeof declare>) => {
    const call = declare(...declaration);
    return (...values: unknown[]): number => {
      const minor = [0];
      const major: number = call(minor, ...values);
      if ((major & ERROR_BITS) === 0) return major;
      const reason = minor[0] ? describe(minor[0], MINOR_STATUS) : describe(major, MAJOR_STATUS);
      throw new Error(reason.replaceAll('\0', ''));
    };
  };

  const initInputs = [handle, keptHandle, handle, oid, number, number, handle, buffer];
  return {
    receive,
    importName: checked('gss_import_name', buffer, oid, newHandle),
    displayName: checked('gss_display_name', handle, newBuffer, handle),
    releaseName: checked('gss_release_name', keptHandle),
    inquireCredential: checked('gss_inquire_cred', handle, newHandle, handle, handle, handle),
    initContext: checked('gss_init_sec_context', ...initInputs, handle, newBuffer, handle, handle),
    deleteContext: checked('gss_delete_sec_context', keptHandle, handle),
    wrap: checked('gss_wrap', handle, 'int', number, buffer, newNumber, newBuffer),
    unwrap: checked('gss_unwrap', handle, buffer, newBuffer, newNumber, handle),
    wrapSizeLimit: checked('gss_wrap_size_limit', handle, 'int', number, number, newNumber),
  };
}

async function loadLibrary() {
  const { default: koffi } = await import('koffi').catch((cause: unknown) => {
    const wayOut = 'Install it where Sluice is installed: npm install koffi (with --global, if Sluice was).';
    throw new SluiceError('UNSUPPORTED', 'Kerberos needs the package koffi.', { wayOut, cause });
  });
  try {
    return { koffi, library: koffi.load(LIBRARY) };
  } catch (cause) {
    const wayOut = "Install Linux's MIT Kerberos client: the package krb5-user, or krb5-workstation.";
    throw new SluiceError('UNSUPPORTED', `Kerberos needs ${LIBRARY}: ${getMessage(cause)}.`, {
      wayOut,
      cause,
    });
  }
}
