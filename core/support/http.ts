const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Whether a secret may be sent there. */
export function isEncryptedOrLocal({ protocol, hostname }: URL): boolean {
  return protocol === 'https:' || LOOPBACK.test(hostname);
}

/** Whether the same request may succeed later. */
export function isPassingStatus(status: number): boolean {
  return status === 429 || status >= 500;
}
