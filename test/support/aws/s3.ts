import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import type { IncomingHttpHeaders } from 'node:http';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { type Call, REGION, type Reply, ServiceError } from './protocol.ts';

const MIN_PART_BYTES = 5 << 20;
const MAX_KEYS = 1000;
const SIGNED_CHUNKS = 'STREAMING-AWS4-HMAC-SHA256-PAYLOAD';
const LIST_PARAMETERS = ['prefix', 'delimiter', 'marker', 'max-keys', 'encoding-type'];

/** Bytes stay in the chunks that they arrived in, so that a large object is never copied. */
interface Blob {
  chunks: Buffer[];
  size: number;
  etag: string;
}

interface StoredObject extends Blob {
  modifiedMs: number;
  metadata: Record<string, string>;
}

interface OpenUpload {
  bucket: string;
  key: string;
  metadata: Record<string, string>;
  parts: Map<number, Blob>;
}

interface Request {
  bucket: string;
  key: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  chunks: Buffer[];
}

const ACTIONS = {
  GetObject: 'GetObject',
  HeadObject: 'GetObject',
  PutObject: 'PutObject',
  DeleteObject: 'DeleteObject',
  DeleteObjects: 'DeleteObject',
  HeadBucket: 'ListBucket',
  GetBucketLocation: 'GetBucketLocation',
  ListObjects: 'ListBucket',
  ListObjectsV2: 'ListBucket',
  CreateMultipartUpload: 'PutObject',
  UploadPart: 'PutObject',
  CompleteMultipartUpload: 'PutObject',
  AbortMultipartUpload: 'AbortMultipartUpload',
};
type Operation = keyof typeof ACTIONS;

/** How a bucket differs from a plain one of Amazon's in the default Region. */
interface Quirks {
  region?: string;
  /** With a default retention, uploads need a checksum. */
  objectLock?: boolean;
  /** As on stores that know none of the newer checksums. */
  md5OnDeletes?: boolean;
  /** Headers that it takes no notice of, and those that it answers with 501. */
  ignores?: string[];
  lacks?: string[];
}

export class S3Double {
  readonly buckets = new Map<string, Map<string, StoredObject>>();
  readonly uploads = new Map<string, OpenUpload>();
  readonly #quirks = new Map<string, Quirks>();
  /** Answers with an error code to fail one key of a DeleteObjects. */
  failDelete?: (key: string) => string | undefined;

  /** Answers with the bucket's URL. */
  createBucket(name = `bucket-${randomUUID()}`, quirks: Quirks = {}): string {
    this.#quirks.set(name, quirks);
    if (!this.buckets.has(name)) this.buckets.set(name, new Map());
    return `s3://${name}`;
  }

  /** The objects under `s3://bucket/prefix`, by their keys relative to it. With no location, all of them, by URL. */
  objects(location?: string): Map<string, Buffer> {
    const root = location ? `${location}/` : '';
    const found = new Map<string, Buffer>();
    for (const [bucket, objects] of this.buckets) {
      for (const key of [...objects.keys()].sort()) {
        const url = `s3://${bucket}/${key}`;
        if (url.startsWith(root)) found.set(url.slice(root.length), Buffer.concat(objects.get(key)!.chunks));
      }
    }
    return found;
  }

  /** The URLs that uncompleted uploads are headed for. */
  openUploads(location = 's3:/'): string[] {
    const urls = [...this.uploads.values()].map(({ bucket, key }) => `s3://${bucket}/${key}`);
    return urls.filter((url) => url.startsWith(`${location}/`));
  }

  /** Does what a lifecycle rule does. */
  expireUploads(matches: (url: string) => boolean = () => true): void {
    for (const [id, { bucket, key }] of this.uploads)
      if (matches(`s3://${bucket}/${key}`)) this.uploads.delete(id);
  }

  /** Copies a prefix into a directory, for readers that cannot reach the double. */
  download(location: string, directory: string): string {
    for (const [key, bytes] of this.objects(location)) {
      mkdirSync(dirname(join(directory, key)), { recursive: true });
      if (!key.endsWith('/')) writeFileSync(join(directory, key), bytes);
    }
    return directory;
  }

  route(method: string, url: string, headers: IncomingHttpHeaders, chunks: Buffer[]) {
    const [, bucket, path = '', search] = /^\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s.exec(url)!;
    const request = {
      bucket,
      key: decodeURIComponent(path),
      query: new URLSearchParams(search),
      headers,
      chunks: headers['x-amz-content-sha256'] === SIGNED_CHUNKS ? withoutSignatures(chunks) : chunks,
    };
    const operation = operationOf(method, request);
    const key = request.key || undefined;
    const keys = operation === 'DeleteObjects' ? tags(textOf(request), 'Key') : key ? [key] : [];
    const arn = `arn:aws:s3:::${bucket}`;
    const call: Omit<Call, 'accessKeyId' | 'region'> = {
      service: 's3',
      operation: operation ?? `${method} ${url}`,
      action: `s3:${operation && ACTIONS[operation]}`,
      resources: keys.length > 0 ? keys.map((each) => `${arn}/${each}`) : [arn],
      bucket,
      key,
      keys,
      prefix: request.query.get('prefix') ?? undefined,
    };
    return { call, serve: ({ region }: Call) => this.#serve(operation, request, keys, region) };
  }

  #serve(operation: Operation | undefined, request: Request, keys: string[], signedFor: string): Reply {
    const { bucket, key, query, headers } = request;
    const objects = this.buckets.get(bucket);
    if (!objects) throw new ServiceError(404, 'NoSuchBucket', 'The specified bucket does not exist');
    const { region = REGION, ...quirks } = this.#quirks.get(bucket) ?? {};
    const located = { 'x-amz-bucket-region': region };
    if (signedFor !== region && operation !== 'GetBucketLocation')
      return { ...s3Failure(new ServiceError(301, 'PermanentRedirect')), headers: located };
    applyQuirks(quirks, operation, request);
    if (Buffer.byteLength(key) > 1024) throw new ServiceError(400, 'KeyTooLongError');
    switch (operation) {
      case 'GetObject':
      case 'HeadObject':
        return getObject(objects.get(key), headers);
      case 'PutObject': {
        checkConditions(objects.get(key), headers);
        const blob = toBlob(request.chunks);
        objects.set(key, { ...blob, modifiedMs: Date.now(), metadata: metadataOf(headers) });
        return { status: 200, headers: { etag: blob.etag } };
      }
      case 'DeleteObject':
        checkConditions(objects.get(key), headers);
        objects.delete(key);
        return { status: 204 };
      case 'DeleteObjects': {
        if (keys.length === 0 || keys.length > MAX_KEYS) throw new ServiceError(400, 'MalformedXML');
        const errors = keys.map((Key) => {
          const Code = this.failDelete?.(Key);
          if (!Code) objects.delete(Key);
          return Code ? `<Error>${fields({ Key, Code, Message: Code })}</Error>` : '';
        });
        return xml('DeleteResult', errors.join(''));
      }
      case 'HeadBucket':
        return { status: 200, headers: located };
      case 'GetBucketLocation':
        return xml('LocationConstraint', region === 'us-east-1' ? '' : region);
      case 'ListObjects':
      case 'ListObjectsV2':
        return listObjects(objects, request);
      case 'CreateMultipartUpload': {
        const UploadId = randomUUID();
        this.uploads.set(UploadId, { bucket, key, metadata: metadataOf(headers), parts: new Map() });
        return xml('InitiateMultipartUploadResult', fields({ Bucket: bucket, Key: key, UploadId }));
      }
      case 'UploadPart': {
        const number = Number(query.get('partNumber'));
        if (!(number >= 1 && number <= 10_000)) throw new ServiceError(400, 'InvalidArgument');
        const blob = toBlob(request.chunks);
        this.#upload(request).parts.set(number, blob);
        return { status: 200, headers: { etag: blob.etag } };
      }
      case 'CompleteMultipartUpload': {
        const upload = this.#upload(request);
        const blob = assemble(upload, textOf(request));
        checkConditions(objects.get(key), headers);
        objects.set(key, { ...blob, modifiedMs: Date.now(), metadata: upload.metadata });
        this.uploads.delete(query.get('uploadId')!);
        return xml('CompleteMultipartUploadResult', fields({ Bucket: bucket, Key: key, ETag: blob.etag }));
      }
      case 'AbortMultipartUpload':
        this.#upload(request);
        this.uploads.delete(query.get('uploadId')!);
        return { status: 204 };
      default:
        throw new ServiceError(400, 'NotImplemented', 'The S3 double does not serve this operation');
    }
  }

  #upload({ bucket, key, query }: Request): OpenUpload {
    const upload = this.uploads.get(query.get('uploadId')!);
    if (upload?.bucket !== bucket || upload.key !== key) throw new ServiceError(404, 'NoSuchUpload');
    return upload;
  }
}

export function s3Failure({ status, code, message }: ServiceError): Reply {
  return { ...xml('Error', fields({ Code: code, Message: message })), status };
}

/** Over plain HTTP, the SDK for Java puts a line with a size and a signature before each piece of a body. */
function withoutSignatures(chunks: Buffer[]): Buffer[] {
  const [body, pieces] = [Buffer.concat(chunks), [] as Buffer[]];
  for (let at = 0; at < body.length; at += pieces.at(-1)!.length + 2) {
    const size = Number.parseInt(body.toString('latin1', at, at + 16), 16);
    at = body.indexOf('\r\n', at) + 2;
    pieces.push(body.subarray(at, at + size));
  }
  return pieces;
}

function operationOf(method: string, { key, query, headers }: Request): Operation | undefined {
  if (headers['x-amz-copy-source'] || headers['content-encoding'] === 'aws-chunked') return undefined;
  if (!key) {
    if (method === 'HEAD') return 'HeadBucket';
    if (method !== 'GET') return query.has('delete') ? 'DeleteObjects' : undefined;
    if (query.has('location')) return 'GetBucketLocation';
    if (query.has('list-type')) return 'ListObjectsV2';
    return [...query.keys()].every((name) => LIST_PARAMETERS.includes(name)) ? 'ListObjects' : undefined;
  }
  const byMethod: Record<string, Operation> = query.has('uploadId')
    ? { PUT: 'UploadPart', POST: 'CompleteMultipartUpload', DELETE: 'AbortMultipartUpload' }
    : {
        GET: 'GetObject',
        HEAD: 'HeadObject',
        PUT: 'PutObject',
        POST: 'CreateMultipartUpload',
        DELETE: 'DeleteObject',
      };
  return byMethod[method];
}

function applyQuirks(quirks: Quirks, operation: Operation | undefined, { headers, chunks }: Request): void {
  for (const name of quirks.ignores ?? []) delete headers[name];
  if (quirks.lacks?.some((name) => headers[name])) throw new ServiceError(501, 'NotImplemented');
  const md5 = headers['content-md5'];
  if (md5 && md5 !== createHash('md5').update(Buffer.concat(chunks)).digest('base64'))
    throw new ServiceError(400, 'BadDigest');
  const checksum = md5 || Object.keys(headers).some((name) => name.startsWith('x-amz-checksum-'));
  const needed =
    operation === 'DeleteObjects'
      ? !(quirks.md5OnDeletes ? md5 : checksum)
      : quirks.objectLock && !checksum && (operation === 'PutObject' || operation === 'UploadPart');
  if (needed) throw new ServiceError(400, 'InvalidRequest', 'This request needs a Content-MD5 header');
}

function checkConditions(object: StoredObject | undefined, headers: IncomingHttpHeaders): void {
  const wanted = headers['if-match'];
  if (wanted && !object) throw new ServiceError(404, 'NoSuchKey');
  if ((headers['if-none-match'] === '*' && object) || (wanted && wanted !== '*' && wanted !== object?.etag)) {
    throw new ServiceError(412, 'PreconditionFailed');
  }
}

function getObject(object: StoredObject | undefined, request: IncomingHttpHeaders): Reply {
  if (!object) throw new ServiceError(404, 'NoSuchKey');
  checkConditions(object, request);
  const headers = {
    ...object.metadata,
    etag: object.etag,
    'last-modified': new Date(object.modifiedMs).toUTCString(),
  };
  const range = /^bytes=(\d*)-(\d*)$/.exec(request.range ?? '');
  if (!range) return { status: 200, headers, body: object.chunks };
  const [, first, last] = range;
  const start = first ? Number(first) : Math.max(0, object.size - Number(last));
  const end = Math.min(object.size, first && last ? Number(last) + 1 : Infinity);
  if (start >= end) throw new ServiceError(416, 'InvalidRange');
  const body: Buffer[] = [];
  let at = 0;
  for (const chunk of object.chunks) {
    if (at < end && at + chunk.length > start) body.push(chunk.subarray(Math.max(0, start - at), end - at));
    at += chunk.length;
  }
  return {
    status: 206,
    headers: { ...headers, 'content-range': `bytes ${start}-${end - 1}/${object.size}` },
    body,
  };
}

function listObjects(objects: Map<string, StoredObject>, { bucket, query }: Request): Reply {
  const token = query.get('continuation-token');
  const after = token
    ? Buffer.from(token, 'hex')
    : Buffer.from(query.get('start-after') ?? query.get('marker') ?? '');
  const [prefix, delimiter] = [query.get('prefix') ?? '', query.get('delimiter')];
  const groupEnd = (key: string): number => (delimiter ? key.indexOf(delimiter, prefix.length) : -1);
  const grouped = [...objects.keys()]
    .filter((key) => key.startsWith(prefix))
    .map((key) => (groupEnd(key) < 0 ? key : key.slice(0, groupEnd(key) + delimiter!.length)));
  const names = [...new Set(grouped)]
    .map((name) => Buffer.from(name))
    .filter((name) => name.compare(after) > 0)
    .sort(Buffer.compare);
  const MaxKeys = Math.min(MAX_KEYS, Number(query.get('max-keys') ?? MAX_KEYS));
  const page = names.slice(0, MaxKeys).map(String);
  const EncodingType = query.get('encoding-type');
  const encoded = (name: string): string =>
    EncodingType ? encodeURIComponent(name).replaceAll('%2F', '/') : name;
  const contents = page
    .filter((name) => groupEnd(name) < 0)
    .map((key) => {
      const { size, etag, modifiedMs } = objects.get(key)!;
      return `<Contents>${fields({ Key: encoded(key), Size: size, ETag: etag, LastModified: new Date(modifiedMs).toISOString() })}</Contents>`;
    });
  const groups = page
    .filter((name) => groupEnd(name) >= 0)
    .map((name) => `<CommonPrefixes>${fields({ Prefix: encoded(name) })}</CommonPrefixes>`);
  const IsTruncated = page.length < names.length;
  const last = page.at(-1) ?? '';
  const next = query.has('list-type')
    ? { NextContinuationToken: Buffer.from(last).toString('hex') }
    : { NextMarker: encoded(last) };
  const about = {
    Name: bucket,
    Prefix: encoded(prefix),
    MaxKeys,
    KeyCount: page.length,
    IsTruncated,
    ...(EncodingType && { EncodingType }),
    ...(IsTruncated && next),
  };
  return xml('ListBucketResult', fields(about) + contents.join('') + groups.join(''));
}

function assemble(upload: OpenUpload, body: string): Blob {
  const numbers = tags(body, 'PartNumber').map(Number);
  const etags = tags(body, 'ETag');
  if (numbers.length === 0) throw new ServiceError(400, 'MalformedXML');
  const parts = numbers.map((number, index) => {
    const part = upload.parts.get(number);
    if (index > 0 && number <= numbers[index - 1]) throw new ServiceError(400, 'InvalidPartOrder');
    if (!part || part.etag !== etags[index]) throw new ServiceError(400, 'InvalidPart');
    if (index < numbers.length - 1 && part.size < MIN_PART_BYTES)
      throw new ServiceError(400, 'EntityTooSmall');
    return part;
  });
  return {
    chunks: parts.flatMap(({ chunks }) => chunks),
    size: parts.reduce((sum, { size }) => sum + size, 0),
    etag: `"${createHash('md5').update(etags.join()).digest('hex')}-${parts.length}"`,
  };
}

/** As on S3, equal bytes have equal ETags. Large bodies take a CRC in place of MD5, which would slow a benchmark. */
function toBlob(chunks: Buffer[]): Blob {
  const size = chunks.reduce((sum, { length }) => sum + length, 0);
  const digested =
    size < 1 << 20 ? Buffer.concat(chunks) : `${size} ${chunks.reduce((crc, each) => crc32(each, crc), 0)}`;
  return { chunks, size, etag: `"${createHash('md5').update(digested).digest('hex')}"` };
}

function metadataOf(headers: IncomingHttpHeaders): Record<string, string> {
  const entries = Object.entries(headers).filter(([name]) => name.startsWith('x-amz-meta-'));
  return Object.fromEntries(entries) as Record<string, string>;
}

function textOf({ chunks }: Request): string {
  return Buffer.concat(chunks).toString();
}

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

function tags(body: string, name: string): string[] {
  return [...body.matchAll(new RegExp(`<${name}>([^<]*)</${name}>`, 'g'))].map(([, text]) =>
    text.replace(
      /&#?(\w+);/g,
      (_, entity: string) => ENTITIES[entity] ?? String.fromCodePoint(Number(`0${entity}`)),
    ),
  );
}

function fields(values: Record<string, unknown>): string {
  const escaped = (value: unknown): string =>
    String(value).replace(/[&<>\r\n]/g, (each) => `&#${each.charCodeAt(0)};`);
  return Object.entries(values)
    .map(([name, value]) => `<${name}>${escaped(value)}</${name}>`)
    .join('');
}

function xml(root: string, content: string): Reply {
  const body = `<?xml version="1.0" encoding="UTF-8"?><${root}>${content}</${root}>`;
  return { status: 200, headers: { 'content-type': 'application/xml' }, body };
}
