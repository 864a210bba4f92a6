// SASL's Kerberos mechanism, as in RFC 4752.
import { type KerberosServer, SecurityContext } from '../hadoop/kerberos.ts';
import { TransportError } from './errors.ts';
import type { SaslMechanism } from './sasl.ts';

/** Their bits in the server's offer. Hadoop calls them privacy, integrity and authentication. */
const PROTECTIONS = { 'auth-conf': 4, 'auth-int': 2, auth: 1 };
/** The longest wrapped message that we take, which is the most that the protocol can say. */
const MAX_TOKEN_BYTES = 0xff_ffff;

export type Protection = keyof typeof PROTECTIONS;

/** Logs in with the ticket in the cache, under the first of `protections` that the server offers. */
export async function createGssapi(
  server: KerberosServer,
  protections = Object.keys(PROTECTIONS) as Protection[],
): Promise<SaslMechanism> {
  const context = await SecurityContext.open(server);
  return {
    name: 'GSSAPI',
    close: () => context.close(),
    async step(challenge) {
      if (!context.established) return { response: context.step(challenge), done: false };
      const offer = context.unwrap(challenge);
      const protection = protections.find((each) => offer.length === 4 && offer[0] & PROTECTIONS[each]);
      if (!protection)
        throw new TransportError('sasl', `the server offers none of ${protections.join(', ')}`);
      const choice = Buffer.of(PROTECTIONS[protection], 0, 0, 0);
      if (protection === 'auth') return { response: context.wrap(choice, false), done: true };
      choice.writeUIntBE(MAX_TOKEN_BYTES, 1, 3);
      const confidential = protection === 'auth-conf';
      const maxBytes = context.getWrapLimit(offer.readUIntBE(1, 3), confidential);
      if (maxBytes === 0) throw new TransportError('sasl', 'the server takes no message of any length');
      const layer = {
        maxBytes,
        wrap: async (bytes: Buffer) => context.wrap(bytes, confidential),
        unwrap: async (bytes: Buffer) => context.unwrap(bytes, confidential),
      };
      return { response: context.wrap(choice, false), done: true, layer };
    },
  };
}
