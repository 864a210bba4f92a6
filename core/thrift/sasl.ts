// Thrift's SASL transport, which its library for Node lacks.
import { type Channel, toFrame } from './channel.ts';
import { TransportError } from './errors.ts';

const STATUS = { start: 1, ok: 2, bad: 3, error: 4, complete: 5 };

/** What signs or encrypts the messages that follow. */
export interface SecurityLayer {
  /** The most bytes that one `wrap` takes. */
  maxBytes: number;
  wrap(bytes: Buffer): Promise<Buffer>;
  unwrap(bytes: Buffer): Promise<Buffer>;
}

/** The client's side of one login. */
export interface SaslMechanism {
  name: string;
  /** The first challenge is empty. */
  step(challenge: Buffer): Promise<{ response: Buffer; done: boolean; layer?: SecurityLayer }>;
  /** Called when the connection has ended. */
  close?(): void;
}

export async function negotiate(
  channel: Channel,
  mechanism: SaslMechanism,
): Promise<SecurityLayer | undefined> {
  const send = (status: number, payload: Buffer) => channel.write(Buffer.of(status), ...toFrame(payload));
  let step = await mechanism.step(Buffer.alloc(0));
  send(STATUS.start, Buffer.from(mechanism.name));
  for (;;) {
    send(step.done ? STATUS.complete : STATUS.ok, step.response);
    const [status] = await channel.read(1);
    if (status < STATUS.ok || status > STATUS.complete)
      throw new TransportError('garbled', 'the server does not speak SASL');
    const payload = await channel.readFrame();
    if (status === STATUS.bad || status === STATUS.error)
      throw new TransportError('sasl', payload.toString());
    if (!step.done) step = await mechanism.step(payload);
    else if (status === STATUS.ok) throw new TransportError('sasl', 'the server went on after the login');
    if (status !== STATUS.complete) continue;
    // Otherwise a server could skip the proof of who it is.
    if (!step.done) throw new TransportError('sasl', 'the server ended the login early');
    return step.layer;
  }
}
