import { type ErrorCode, getMessage, SluiceError } from './errors.ts';

const DEFAULT_REGION = 'us-east-1';
const VARIABLES = ['AWS_ENDPOINT_URL', 'AWS_REGION', 'AWS_PROFILE', 'AWS_ACCESS_KEY_ID', 'AWS_MAX_ATTEMPTS'];

type ClientSettings = ReturnType<typeof settingsFor>;

type Send = (call: never) => Promise<unknown>;

interface Client {
  config: { region(): Promise<string> };
  middlewareStack: { add(middleware: never, options: never): void };
}

export interface Where {
  /** Wins over the Region that the user has set. */
  region?: string;
  /** Asked only if the user has set none. */
  defaultRegion?(): Promise<string | undefined>;
}

/** Gives a function that answers with one shared client per Region, and with new ones if a program changes its AWS variables. */
export function sharedClient<T extends Client>(
  create: (settings: ClientSettings) => T,
): (where?: Where) => Promise<T> {
  let current:
    { environment: string; region: Promise<string | undefined>; clients: Map<string, T> } | undefined;
  return async (where = {}) => {
    // The SDK's notice about its own future releases is nothing that a user of ours can act on.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    const environment = VARIABLES.map((name) => process.env[name]).join('\n');
    if (current?.environment !== environment)
      current = { environment, region: usersRegion(create), clients: new Map() };
    const { clients, region: users } = current;
    const region = where.region ?? (await users) ?? (await where.defaultRegion?.()) ?? DEFAULT_REGION;
    if (!clients.has(region)) clients.set(region, impatientOnLambda(create(settingsFor(region))));
    return clients.get(region)!;
  };
}

async function usersRegion(create: (settings: ClientSettings) => Client): Promise<string | undefined> {
  // The AWS command line reads AWS_DEFAULT_REGION, and the SDK does not.
  const named = process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION;
  if (named) return named;
  const { config } = create(settingsFor());
  return config.region().catch(() => undefined);
}

function settingsFor(region?: string) {
  return {
    region,
    maxAttempts: process.env.AWS_MAX_ATTEMPTS ? undefined : 6,
    // A limit on silence rather than on the whole request, which may be a large part on a slow link.
    requestHandler: {
      connectionTimeout: 10_000,
      socketTimeout: 60_000,
      socketAcquisitionWarningTimeout: 3_600_000,
    },
  };
}

/** A service that has never answered this Lambda function, and to which no connection comes about. */
class Unreachable extends Error {}

/** A subnet with no route drops packets in silence, so each further try would only wait out the timeout again. */
function impatientOnLambda<T extends Client>(client: T): T {
  if (!process.env.AWS_LAMBDA_FUNCTION_NAME) return client;
  let answered = false;
  const middleware = (next: Send) => {
    let timeouts = 0;
    return (call: { request: { hostname: string } }) =>
      next(call as never).then(
        (reply) => ((answered = true), reply),
        (error: SdkError & Error) => {
          const silent =
            error.code === 'ETIMEDOUT' || error.message.includes('did not establish a connection');
          if (silent && !answered && ++timeouts > 1) throw new Unreachable(call.request.hostname);
          throw error;
        },
      );
  };
  // Innermost, where it sees each try, and an error reply as a reply.
  client.middlewareStack.add(middleware as never, { step: 'deserialize', priority: 'low' } as never);
  return client;
}

export function isUnreachable(error: unknown): error is SluiceError {
  return error instanceof SluiceError && error.cause instanceof Unreachable;
}

interface SdkError {
  name?: string;
  code?: string;
  $metadata?: { httpStatusCode?: number; attempts?: number };
}

export function isAwsError(error: unknown, ...names: string[]): boolean {
  return names.includes((error as SdkError).name ?? '');
}

export function getHttpStatus(error: unknown): number | undefined {
  return (error as SdkError).$metadata?.httpStatusCode;
}

/** Whether the SDK sent the request more than once, so that an earlier try may have taken effect. */
export function wasRetried(error: unknown): boolean {
  return ((error as SdkError).$metadata?.attempts ?? 1) > 1;
}

/** The result of a call, or undefined if the service answers with one of these errors. */
export function unlessAws<T>(names: string[], call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => {
    if (isAwsError(error, ...names)) return undefined;
    throw error;
  });
}

const BAD_CREDENTIALS =
  /^(InvalidAccessKeyId|SignatureDoesNotMatch|InvalidSignature|ExpiredToken|InvalidToken|UnrecognizedClient)/;
const TRANSIENT =
  /Throttl|SlowDown|Timeout|Internal|Unavailable|Concurrent|ConditionalRequestConflict|OperationAborted/;
/** A denial that gives no reason. A reply to HEAD has no body, and the SDK calls it unknown. */
const BARE_DENIAL = /^(Access ?Denied(Exception)?|Forbidden|Unknown(Error)?)\.?( \(.*\))?$/is;
/** What refuses a caller who has the service's own IAM actions. */
const OTHER_GATES: [RegExp, string][] = [
  [
    /\bkms[\s:.]|GlueEncryptionException|DecryptionFailure/i,
    'Check that the KMS key is enabled and that these credentials may use it. A stack is given keys by encryptionKey, secretKeys and catalogKey.',
  ],
  [
    /Lake Formation/i,
    'Grant that to these credentials in Lake Formation. A stack is given such grants by lakeFormation.',
  ],
];

interface Attempt {
  /** Such as `write s3://bucket/key`. */
  doing: string;
  /** The IAM actions that it takes. */
  needs: string;
  /** For a failure that no other code describes. */
  code: ErrorCode;
}

/** An SDK failure as a message that names the cause and the way out. */
export function explainAwsError(cause: unknown, { doing, needs, code }: Attempt): SluiceError {
  if (cause instanceof SluiceError) return cause;
  const { name = '', code: systemCode } = cause as SdkError;
  const status = getHttpStatus(cause);
  const failure = (kind: ErrorCode, reason: string, wayOut?: string, transient = false): SluiceError =>
    new SluiceError(kind, `Cannot ${doing}: ${reason}.`, { cause, wayOut, transient });

  if (cause instanceof Unreachable) {
    const wayOut =
      "The function's subnets need a NAT gateway, or VPC endpoints for S3, Secrets Manager and Glue, which the construct's vpcEndpoints can make. Its security group must allow HTTPS.";
    return failure('CONNECTION', `${cause.message} is out of reach`, wayOut, true);
  }
  if (name.endsWith('ProviderError')) {
    const wayOut = 'Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or sign in again.';
    return failure('AUTHENTICATION', 'no usable AWS credentials were found', wayOut);
  }
  // After its first line, the reply to a bad signature quotes the request, session token and all.
  const detail = (getMessage(cause) || systemCode || name).split('\n')[0].trim().replace(/\.$/, '');
  const reported = `${name}: ${detail}`;
  if (BAD_CREDENTIALS.test(name))
    return failure('AUTHENTICATION', `AWS rejected the credentials (${reported})`, 'Check or renew them.');
  if (name === 'NoSuchBucket')
    return failure('NOT_FOUND', 'the bucket does not exist', 'Create it or correct its name.');
  const advice = OTHER_GATES.find(([pattern]) => pattern.test(reported))?.[1];
  if (status === 403 || name.startsWith('AccessDenied')) {
    if (BARE_DENIAL.test(detail))
      return failure('DENIED', 'access denied', `Allow ${needs} for these credentials.`);
    return failure('DENIED', `access denied (${detail})`, advice);
  }
  if (status === undefined && (name === 'TimeoutError' || /^E[A-Z_]+$/.test(systemCode ?? ''))) {
    const wayOut = 'Check the network, the region and AWS_ENDPOINT_URL.';
    return failure('CONNECTION', `no answer (${detail})`, wayOut, true);
  }
  return failure(code, reported, advice, (status ?? 0) >= 500 || status === 429 || TRANSIENT.test(name));
}
