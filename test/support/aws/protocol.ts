export const REGION = 'us-east-1';
export const ACCOUNT = '123456789012';

/** An error that a service answers with. */
export class ServiceError extends Error {
  status: number;
  code: string;

  constructor(status: number, code: string, message = code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** One request, as the log and the hooks see it. */
export interface Call {
  service: string;
  /** The SDK's name, such as `UploadPart`. */
  operation: string;
  /** The IAM action, such as `s3:PutObject`. */
  action: string;
  /** Every ARN on which the action must be allowed. */
  resources: string[];
  accessKeyId: string;
  /** The one that the request is signed for. */
  region: string;
  bucket?: string;
  key?: string;
  /** `key`, or all the keys of a DeleteObjects. */
  keys?: string[];
  /** The prefix of a listing. */
  prefix?: string;
  /** The request of a JSON service. */
  input?: Record<string, unknown>;
  /** Set once the call has been answered. */
  status?: number;
}

export interface Reply {
  status: number;
  headers?: Record<string, string | number>;
  body?: string | Buffer[];
}

/** A service that speaks AWS's JSON protocol. Operations may be async, and fail by throwing a ServiceError. */
export interface JsonService {
  /** The part of `X-Amz-Target` before the dot, such as `AWSGlue`. */
  target: string;
  /** The prefix of its IAM actions. */
  name: string;
  operations: Record<string, (input: never, call: Call) => unknown>;
  resources?(operation: string, input: never): string[];
}
