import { posix } from 'node:path';
import { findCluster, toOrigin } from '../../hadoop/addresses.ts';
import { getHadoopSettings } from '../../hadoop/settings.ts';
import { SluiceError, unlessDenied } from '../../support/errors.ts';
import { redirect, retryingData } from './data-node.ts';
import { type Cause, refused } from './errors.ts';
import { type Call, NameNodes } from './name-nodes.ts';

const ABSENT: Cause[] = ['missing', 'notDirectory'];
const USUAL_UMASK = 0o022;

export interface FileStatus {
  /** Its name, in a listing. */
  pathSuffix: string;
  type: 'FILE' | 'DIRECTORY' | 'SYMLINK';
  length: number;
  modificationTime: number;
  /** It follows a file through renames, is never used again, and is higher for a later file. */
  fileId: number;
  childrenNum: number;
}

/** A file on its way to a DataNode. */
export interface Stream {
  write(bytes: Uint8Array): Promise<void>;
  end(bytes?: Uint8Array): Promise<void>;
  abort(): void;
}

type Parameters = Record<string, string | number | undefined>;

const opened = new Map<string, FileSystem>();

/** `root` is a resolved location with no path. */
export function openFileSystem(root: string): FileSystem {
  if (!opened.has(root)) opened.set(root, new FileSystem(root));
  return opened.get(root)!;
}

/** The operations of WebHDFS that the store needs, on absolute paths. */
export class FileSystem {
  readonly #nameNodes: NameNodes;

  constructor(readonly root: string) {
    const authority = root.slice(root.indexOf('//') + 2);
    const origin = toOrigin(root);
    const cluster = origin ? { authority, rpcAddresses: [], origins: [origin] } : findCluster(authority)!;
    this.#nameNodes = new NameNodes(cluster);
  }

  async stat(path: string): Promise<FileStatus | undefined> {
    const found = await this.#call<{ FileStatus: FileStatus }>('GET', path, { op: 'GETFILESTATUS' }, ABSENT);
    return found && this.#checked(found.FileStatus);
  }

  /** What is directly in a directory, a page at a time. A file has nothing in it. */
  async *listPages(path: string): AsyncGenerator<FileStatus[]> {
    type Page = { partialListing: { FileStatuses: { FileStatus: FileStatus[] } }; remainingEntries: number };
    for (let startAfter: string | undefined; ;) {
      const parameters = { op: 'LISTSTATUS_BATCH', startAfter };
      const page = (await this.#call<{ DirectoryListing: Page }>('GET', path, parameters, ABSENT))
        ?.DirectoryListing;
      const children =
        page?.partialListing.FileStatuses.FileStatus.filter(({ pathSuffix }) => pathSuffix) ?? [];
      // HttpFS trims the name that a page starts after, which would skip or repeat files.
      const last = children.findLastIndex(({ pathSuffix }) => !/^[\0- ]|[\0- ]$/.test(pathSuffix));
      const isLast = !page?.remainingEntries;
      yield children.slice(0, isLast ? undefined : last + 1).map((child) => this.#checked(child));
      if (isLast) return;
      if (last < 0) {
        const problem = `Cannot list ${this.root}${path}: too many of its names begin or end with a blank.`;
        throw new SluiceError('UNSUPPORTED', problem, 'Rename them.');
      }
      startAfter = children[last].pathSuffix;
    }
  }

  async list(path: string): Promise<FileStatus[]> {
    const pages = [];
    for await (const page of this.listPages(path)) pages.push(page);
    return pages.flat();
  }

  /** A file's parents would be made with the mode of the directory above, which may be `/tmp`. */
  async makeDirectories(path: string): Promise<void> {
    await this.#call('PUT', path, { op: 'MKDIRS', ...toPermissions(0o777) });
  }

  /**
   * False if `from` or the directory of `to` is missing, or if `to` exists. So it is also false when a retry meets
   * its own work. HttpFS cannot `overwrite`. Where `to` is a directory, HDFS moves the file into it.
   */
  async rename(from: string, to: string, { overwrite = false } = {}): Promise<boolean> {
    // The slash keeps HttpFS from trimming a blank off the name.
    const parameters = {
      op: 'RENAME',
      destination: `${to}/`,
      renameoptions: overwrite ? 'OVERWRITE' : undefined,
    };
    const answer = await this.#call<{ boolean?: boolean }>('PUT', from, parameters, ['missing']);
    return answer !== undefined && answer.boolean !== false;
  }

  /** False if it was missing, or is a directory that holds something and `recursive` is off. */
  async remove(path: string, { recursive = false } = {}): Promise<boolean> {
    const parameters = { op: 'DELETE', recursive: String(recursive) };
    const answer = await this.#call<{ boolean: boolean }>('DELETE', path, parameters, [
      ...ABSENT,
      'notEmpty',
    ]);
    return answer?.boolean === true;
  }

  /** Removes a directory if it is empty, and likewise those above it, up to `kept`. */
  async removeEmpty(directory: string, kept: string): Promise<void> {
    for (let path = directory; path.length > kept.length; path = posix.dirname(path)) {
      const status = await this.stat(path);
      if (status && (status.type !== 'DIRECTORY' || status.childrenNum > 0)) return;
      if (status && !(await this.remove(path).catch(unlessDenied))) return;
    }
  }

  /** Undefined if the file is gone. It may be short, if the file is. */
  read(path: string, offset: number, length: number): Promise<Buffer | undefined> {
    const call = { ...this.#toCall('GET', path, { op: 'OPEN', offset, length }, ABSENT), forData: true };
    return retryingData(async () => {
      const answer = await this.#nameNodes.send(call);
      // HttpFS has the bytes itself.
      if (answer?.reply.status !== 307) return answer?.reply.body;
      const { exchange, check } = await redirect(call, answer);
      const reply = await check(exchange.end(), 200, ABSENT);
      return reply?.body;
    });
  }

  /** Starts a new file, and any parents that it lacks. The file is visible at once. A failed one is not started again. */
  async create(path: string): Promise<Stream> {
    const { replication, blockSize: blocksize } = getHadoopSettings()?.files ?? {};
    const parameters = { op: 'CREATE', overwrite: 'false', replication, blocksize, ...toPermissions(0o666) };
    const call = { ...this.#toCall('PUT', path, parameters), forData: true };
    const { exchange, check } = await redirect(call, (await this.#nameNodes.send(call))!);
    return {
      async write(bytes) {
        // No status is the right one before the last byte.
        if (!(await exchange.write(bytes))) await check(exchange.end(), NaN);
      },
      end: async (bytes) => void (await check(exchange.end(bytes), 201)),
      abort: () => exchange.abort(),
    };
  }

  /** The state of a file that we have just written, if it is still there. */
  async statWritten(path: string, size: number): Promise<FileStatus> {
    const status = await this.stat(path);
    if (status?.length === size) return status;
    const problem = `${this.root}${path} was removed or cut short while it was being written.`;
    throw new SluiceError('STORE', problem, { transient: true });
  }

  async #call<T>(method: Call['method'], path: string, parameters: Parameters, expected?: Cause[]) {
    const call = this.#toCall(method, path, parameters, expected);
    const answer = await this.#nameNodes.send(call);
    try {
      return answer && (JSON.parse(answer.reply.body.toString() || '{}') as T);
    } catch {
      throw refused(call.action, answer!.login.origin, answer!.reply);
    }
  }

  #toCall(method: Call['method'], path: string, parameters: Parameters, expected?: Cause[]): Call {
    const query = Object.entries(parameters).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${encodeURIComponent(value)}`,
    );
    const verb = { GET: 'read', PUT: 'write to', DELETE: 'delete' }[method];
    const shown = this.root + path.replace(/(\/_sluice)?\/\.sluice-.*/s, '');
    const encoded = path.split('/').map(encodeURIComponent).join('/');
    return { method, path: `/webhdfs/v1${encoded}?${query.join('&')}`, action: `${verb} ${shown}`, expected };
  }

  #checked(status: FileStatus | undefined): FileStatus {
    if (status?.fileId) return status;
    const problem = `${this.root} does not give the ids of files, on which safe commits rest.`;
    throw new SluiceError('UNSUPPORTED', problem, "Use a NameNode's own WebHDFS, or the HttpFS of Hadoop 3.");
  }
}

/** A default ACL counts in place of the umask, for which the server needs both modes. */
function toPermissions(mode: number): Parameters {
  const umask = getHadoopSettings()?.files.umask ?? USUAL_UMASK;
  return { permission: (mode & ~umask).toString(8), unmaskedpermission: mode.toString(8) };
}
