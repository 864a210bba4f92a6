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

export interface Tap {
  input: ReceiveBuffer;
  /** Gives the socket back to the driver, with whatever the buffer still holds. */
  release(): void;
}

/** Sends the bytes of a driver's socket, plain or TLS, to the buffer instead of the driver. */
export function tapSocket(socket: Socket, awaited: Awaited): Tap {
  let bufferFull = false;
  let paused = false;
  let total = 0;
  let thisTurn = 0;
  let released = false;
  const flow = (): void => {
    if (!released) void (bufferFull || paused ? socket.pause() : socket.resume());
  };
  const setFull = (full: boolean) => (): Socket => {
    bufferFull = full;
    flow();
    return socket;
  };
  const setPaused = (value: boolean): void => {
    paused = value;
    flow();
  };
  const input = new ReceiveBuffer({ pause: setFull(true), resume: setFull(false) }, awaited);

  // Servers write a few kB at a time, and waking for each write costs both sides more than decoding it does.
  const pauseIfAhead = (): void => {
    if (total > READ_BYTES && thisTurn < READ_BYTES / 2 && !paused) {
      setPaused(true);
      setTimeout(setPaused, 1, false);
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
