// The delegation tokens that Oozie and YARN hand to a job, and that `hdfs fetchdt` writes.
import { readFileSync } from 'node:fs';
import { getMessage, quoted, SluiceError } from '../support/errors.ts';

/** The magic, and the version of the format that is made of Hadoop's Writables. */
const HEADER = 'HDTS\0';
const HDFS_KINDS = /^(HDFS_DELEGATION_TOKEN|S?WEBHDFS delegation)$/;

export interface DelegationToken {
  /** Such as `ha-hdfs:lake` or `10.0.0.7:8020`. */
  service: string;
  owner: string;
  /** A secret: the value of WebHDFS's `delegation` parameter. */
  encoded: string;
}

/** The HDFS tokens in the file that HADOOP_TOKEN_FILE_LOCATION names. */
export function readTokens(): DelegationToken[] {
  const paths = process.env.HADOOP_TOKEN_FILE_LOCATION?.split(',').filter(Boolean) ?? [];
  return paths.flatMap((path) => {
    try {
      return parseTokens(readFileSync(path));
    } catch (error) {
      const problem = `Cannot read the token file ${quoted(path, 300)}: ${getMessage(error)}.`;
      const wayOut =
        'Write it with "hdfs fetchdt" or "hadoop dtutil get URL -format java", or unset HADOOP_TOKEN_FILE_LOCATION.';
      throw new SluiceError('AUTHENTICATION', problem, wayOut);
    }
  });
}

export function parseTokens(bytes: Buffer): DelegationToken[] {
  if (bytes.toString('latin1', 0, HEADER.length) !== HEADER)
    throw new Error("it is not in Hadoop's java format");
  const file = new Reader(bytes, HEADER.length);
  const tokens: DelegationToken[] = [];
  for (let left = file.count(); left > 0; left--) {
    file.field(); // Its alias.
    const start = file.position;
    const [identifier, , kind, service] = [file.field(), file.field(), file.field(), file.field()];
    if (!HDFS_KINDS.test(String(kind))) continue;
    const owner = String(new Reader(identifier, 1).field());
    tokens.push({
      service: String(service),
      owner,
      encoded: bytes.toString('base64url', start, file.position),
    });
  }
  return tokens;
}

class Reader {
  constructor(
    private readonly bytes: Buffer,
    public position: number,
  ) {}

  /** A VInt that is not negative. */
  count(): number {
    const first = this.#take(1).readInt8();
    if (first >= 0) return first;
    if (first > -113 || first < -116) throw new Error('it is damaged');
    return this.#take(-112 - first).readUIntBE(0, -112 - first);
  }

  field(): Buffer {
    return this.#take(this.count());
  }

  #take(length: number): Buffer {
    if (this.position + length > this.bytes.length) throw new Error('it is cut short');
    return this.bytes.subarray(this.position, (this.position += length));
  }
}
