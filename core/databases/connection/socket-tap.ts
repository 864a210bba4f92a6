import { Socket, type SocketConstructorOpts } from 'node:net';
import { ReceiveBuffer } from '../wire/row-stream.ts';
import type { Awaited } from './silence.ts';

const READ_BYTES = 512 * 1024;

const taps = new WeakMap<Socket, (chunk: Buffer) => void>();

/** A socket to give to a driver. It reads into one large buffer, where Node's default allocates 64 kB a read. */
export function createSocket(): Socket {
  const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
  const callback = (size: number): boolean => {
    const chunk = buffer.subarray(0, size);
    const tap = taps.get(socket);
    if (tap) tap(chunk);
    else socket.emit('data', Buffer.from(chunk));
    return true;
  };
  const socket: Socket = new Socket({ onread: { buffer, callback } } as SocketConstructorOpts);
  return socket;
}

/** Sends the bytes of a driver's socket, plain or TLS, to the buffer instead of the driver. */
export function tapSocket(socket: Socket, awaited: Awaited) {
  const held = { byBuffer: false, byTimer: false };
  let total = 0;
  let thisTurn = 0;
  let released = false;
  const hold = (by: keyof typeof held, on: boolean): void => {
    held[by] = on;
    if (!released) void (held.byBuffer || held.byTimer ? socket.pause() : socket.resume());
  };
  const flow = { pause: () => hold('byBuffer', true), resume: () => hold('byBuffer', false) };
  const input = new ReceiveBuffer(flow, awaited);

  // Servers write a few kB at a time, and waking for each write costs both sides more than decoding it does.
  const pauseIfAhead = (): void => {
    if (total > READ_BYTES && thisTurn < READ_BYTES / 2 && !held.byTimer) {
      hold('byTimer', true);
      setTimeout(hold, 1, 'byTimer', false);
    }
    thisTurn = 0;
  };
  const onData = (chunk: Buffer): void => {
    if (thisTurn === 0) setImmediate(pauseIfAhead);
    thisTurn += chunk.length;
    total += chunk.length;
    input.push(chunk);
  };

  const listeners = socket.listeners('data') as ((chunk: Buffer) => void)[];
  socket.removeAllListeners('data').on('data', onData);
  taps.set(socket, onData);
  return {
    input,
    /** Gives the socket back to the driver, with whatever the buffer still holds. */
    release() {
      released = true;
      taps.delete(socket);
      socket.off('data', onData);
      for (const listener of listeners) socket.on('data', listener);
      if (input.start < input.end) socket.emit('data', input.bytes.subarray(input.start, input.end));
      if (!socket.destroyed) socket.resume();
    },
  };
}
