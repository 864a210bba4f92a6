import { protocolErrors, protocolErrorsCodesById } from '@platformatic/kafka';
import { hidePassword, UNREACHABLE } from '../databases/connection/network.ts';
import type { Host } from '../databases/engine.ts';
import { type ErrorCode, getMessage, quoted, SluiceError } from '../support/errors.ts';
import type { KafkaAddress } from './address.ts';

/** The partition no longer holds that offset, or never has. */
export class OffsetOutOfRange extends SluiceError {
  constructor(topic: string, partition: number, offset: number) {
    super(
      'NOT_FOUND',
      `Partition ${partition} of the topic ${quoted(topic)} does not hold the offset ${offset}.`,
    );
  }
}

/** The topic was deleted since it was described, and may have been made again. */
export class TopicGone extends SluiceError {
  constructor(topic: string) {
    super('NOT_FOUND', `The topic ${quoted(topic)} was deleted during the run.`);
  }
}

/** One of the protocol's errors. `reason` is Kafka's name for it. */
export class Refusal extends SluiceError {
  constructor(
    readonly reason: string,
    ...rest: ConstructorParameters<typeof SluiceError>
  ) {
    super(...rest);
  }
}

const CODES: [RegExp, ErrorCode, string?][] = [
  [
    /AUTHORIZATION_FAILED$/,
    'DENIED',
    "Grant the account that right in the cluster's ACLs, or in its IAM policy.",
  ],
  [/^(MESSAGE|RECORD_LIST)_TOO_LARGE$/, 'LIMIT', "Raise the topic's max.message.bytes."],
  [/^INVALID_TOPIC/, 'USAGE'],
  [/^UNSUPPORTED_/, 'UNSUPPORTED'],
  [
    /^(UNKNOWN_MEMBER_ID|ILLEGAL_GENERATION|REBALANCE_IN_PROGRESS)$/,
    'CONFLICT',
    'Name a group that no consumer is using.',
  ],
];

export const nameError = (code: number): string => protocolErrorsCodesById[code] ?? `error ${code}`;

/** The error for one of the protocol's codes. It is transient if Kafka's own clients would try again. */
export function refusal(errorCode: number, doing: string, detail?: string | null): SluiceError {
  const name = nameError(errorCode);
  const known = protocolErrors[name];
  const [, code = 'DATABASE', wayOut] = CODES.find(([pattern]) => pattern.test(name)) ?? [];
  const reason = detail ? quoted(detail, 300) : known?.message;
  const problem = `Kafka refused to ${doing}: ${name}${reason ? ` (${reason.replace(/\.$/, '')})` : ''}.`;
  return new Refusal(name, code, problem, { wayOut, transient: known?.canRetry ?? false });
}

interface LibraryError extends Error {
  code?: string;
  apiId?: string;
  errors?: unknown[];
  response?: { mechanisms?: string[]; errorMessage?: string | null };
}

function causes(error: unknown): LibraryError[] {
  if (!(error instanceof Error)) return [];
  return [error, ...[error.cause, ...((error as LibraryError).errors ?? [])].flatMap(causes)];
}

/** The error for a failure below the requests themselves: name look-up, TCP, TLS or the login. */
export function connectionFailure(
  error: unknown,
  { host, port }: Host,
  { login }: KafkaAddress,
): SluiceError {
  const chain = causes(error);
  const own = chain.find((each) => each instanceof SluiceError);
  if (own) return own;
  const broker = `the Kafka broker at ${quoted(host)}, port ${port}`;
  const has = (apiId: string) => chain.some((each) => each.apiId === apiId);
  const response = chain.find((each) => each.response)?.response;
  const hide = (text: string) => hidePassword(text, login && 'password' in login ? login : {});
  // The library's errors hold whole requests, so none is kept as a cause.
  const denied = (reason: string, wayOut: string) =>
    new SluiceError('AUTHENTICATION', `Cannot log in to ${broker}: ${reason}.`, wayOut);
  if (has('UNSUPPORTED_SASL_MECHANISM'))
    return denied(`it takes only ${response?.mechanisms?.join(', ')}`, 'Set sasl.mechanism to one of those.');
  if (has('ILLEGAL_SASL_STATE'))
    return denied('it takes no login there', 'Check the port and security.protocol.');
  const root = chain.at(-1);
  if (has('SASL_AUTHENTICATION_FAILED') || root?.code === 'PLT_KFK_AUTHENTICATION') {
    const wayOut =
      login?.mechanism === 'AWS_MSK_IAM'
        ? 'Allow kafka-cluster:Connect on the cluster.'
        : 'Check the account and its password.';
    return denied(`it answered ${quoted(hide(response?.errorMessage ?? getMessage(root)), 300)}`, wayOut);
  }
  const reason = hide(getMessage(root ?? error))
    .trim()
    .replace(/\.$/, '');
  const code = /timed out/.test(reason) ? 'ETIMEDOUT' : (root?.code ?? '');
  const failure = (problem: string, transient: boolean, wayOut: string) =>
    new SluiceError('CONNECTION', problem, { wayOut, transient });
  if (Object.hasOwn(UNREACHABLE, code)) {
    const wayOut =
      'Check that it is running, and that this machine can reach the address that each broker advertises.';
    return failure(`Cannot reach ${broker}: ${UNREACHABLE[code]}.`, true, wayOut);
  }
  if (code !== 'ECONNRESET' && /SSL|TLS|CERT|SIGNATURE/i.test(`${code} ${reason}`)) {
    const wayOut =
      'Check that the port has TLS on, that ssl.truststore.location names its certificate authority, and that the certificate is for this host.';
    return failure(`TLS to ${broker} failed: ${reason}.`, false, wayOut);
  }
  const wayOut =
    'If it is running, check that security.protocol, and any client certificate, are what that port expects.';
  return failure(`The connection to ${broker} was lost: ${reason}.`, true, wayOut);
}
