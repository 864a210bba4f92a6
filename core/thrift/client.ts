import { setTimeout as sleep } from 'node:timers/promises';
import type { TProtocol } from 'thrift';
import { Channel, checkedLength, type Endpoint, toFrame } from './channel.ts';
import { type Codec, type Fields, forEachField, i32, string, type Struct, struct } from './codecs.ts';
import { ThriftException, TransportError } from './errors.ts';
import { decode, encode, MessageType, type ProtocolName, Type } from './library.ts';
import { negotiate, type SaslMechanism, type SecurityLayer } from './sasl.ts';

export interface Method<Arguments, Result> {
  name: string;
  arguments: Codec<Arguments>;
  result?: Codec<Result>;
  /** The names of its exceptions, by their field numbers. */
  throws: Record<number, string>;
}

/** `throws` lists the exceptions whose field numbers count from 1. */
export function method<const F extends Fields, Result = void>(
  name: string,
  fields: F,
  result?: Codec<Result>,
  throws: string[] = [],
): Method<Struct<F>, Result> {
  const numbered = Object.fromEntries(throws.map((each, index) => [index + 1, each]));
  return { name, arguments: struct(fields), result, throws: numbered };
}

export interface ThriftOptions extends Endpoint {
  /** Default: `binary`. */
  protocol?: ProtocolName;
  /** Whether each message follows its length. Under SASL it always does. */
  framed?: boolean;
  sasl?: SaslMechanism;
}

/** By convention, an exception's first field is its message. */
const EXCEPTION = struct({ message: [1, string], type: [2, i32] });
const UNKNOWN_METHOD = 1;

type Reply<Result> = { value?: Result; thrown?: ThriftException };

/** One connection. Calls may be made at once, and are sent in turn. */
export class ThriftClient {
  #sequence = 0;
  #last: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly channel: Channel,
    private readonly protocol: ProtocolName,
    private readonly framed: boolean,
    private readonly layer: SecurityLayer | undefined,
  ) {}

  static async connect(options: ThriftOptions): Promise<ThriftClient> {
    const { protocol = 'binary', framed = false, sasl } = options;
    const channel = await Channel.open(options).catch((error: unknown) => {
      sasl?.close?.();
      throw error;
    });
    channel.onClose = () => sasl?.close?.();
    try {
      const layer = sasl && (await negotiate(channel, sasl));
      return new ThriftClient(channel, protocol, framed || sasl !== undefined, layer);
    } catch (error) {
      channel.close();
      throw error;
    }
  }

  get isOpen(): boolean {
    return this.channel.isOpen;
  }

  /** Throws a `ThriftException` or a `TransportError`. */
  async call<Arguments, Result>(
    called: Method<Arguments, Result>,
    values: NoInfer<Arguments>,
  ): Promise<Result> {
    const sequence = ++this.#sequence;
    const request = encode(this.protocol, (protocol) => {
      protocol.writeMessageBegin(called.name, MessageType.CALL, sequence);
      called.arguments.write(protocol, values);
      protocol.writeMessageEnd();
    });
    const exchange = this.#last.then(async () => {
      await this.#send(request);
      return this.#receive((protocol) => readReply(protocol, called, sequence));
    });
    this.#last = exchange.catch((error: unknown) => this.channel.close(error));
    const { value, thrown } = await exchange;
    if (thrown) throw thrown;
    return value as Result;
  }

  close(): void {
    this.channel.close();
  }

  async #send(request: Buffer): Promise<void> {
    const { channel, layer } = this;
    if (!layer) return channel.write(...(this.framed ? toFrame(request) : [request]));
    for (let at = 0; at < request.length; at += layer.maxBytes)
      channel.write(...toFrame(await layer.wrap(request.subarray(at, at + layer.maxBytes))));
  }

  /** Without frames, only parsing tells where a message ends. */
  async #receive<T>(read: (protocol: TProtocol) => T): Promise<T> {
    const chunks: Buffer[] = [];
    for (let length = 0; ;) {
      const received = await (this.framed ? this.channel.readFrame() : this.channel.read());
      const chunk = this.layer ? await this.layer.unwrap(received) : received;
      chunks.push(chunk);
      length = checkedLength(length + chunk.length);
      // The first chunk shows at once whether this is Thrift at all.
      if (chunk.at(-1) !== Type.STOP && chunks.length > 1) continue;
      const started = performance.now();
      const reply = this.#parse(Buffer.concat(chunks), read);
      if (reply !== undefined) return reply;
      // Lets more arrive, so that a long message is parsed only a few times.
      await sleep(performance.now() - started);
    }
  }

  #parse<T>(bytes: Buffer, read: (protocol: TProtocol) => T): T | undefined {
    try {
      // The library would take any other text for the length of an old message's name, and wait.
      if (bytes[0] < 0x80) throw new Error('it has no version');
      return decode(this.protocol, bytes, read);
    } catch (cause) {
      throw new TransportError('garbled', `the answer is not Thrift: ${(cause as Error).message}`, cause);
    }
  }
}

export function readReply<Result>(
  protocol: TProtocol,
  called: Omit<Method<unknown, Result>, 'arguments'>,
  sequence: number,
): Reply<Result> {
  const { mtype, rseqid } = protocol.readMessageBegin();
  if (rseqid !== sequence) throw new Error('it belongs to another call');
  if (mtype === MessageType.EXCEPTION) {
    const { message = '', type } = EXCEPTION.read(protocol);
    const name = type === UNKNOWN_METHOD ? 'UnknownMethod' : 'TApplicationException';
    return { thrown: new ThriftException(name, message) };
  }
  const reply: Reply<Result> = {};
  forEachField(protocol, (id, type) => {
    if (id === 0 && type === called.result?.type) reply.value = called.result.read(protocol);
    else if (id === 0 || type !== Type.STRUCT) protocol.skip(type);
    else
      reply.thrown = new ThriftException(
        called.throws[id] ?? 'Exception',
        EXCEPTION.read(protocol).message ?? '',
      );
  });
  if (called.result && reply.value === undefined)
    reply.thrown ??= new ThriftException('TApplicationException', `${called.name} gave no result`);
  return reply;
}
