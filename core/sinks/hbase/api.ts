import type { Lane } from '../cells/cell-store.ts';

/** What the two versions of HBase's Thrift API do differently. */
export interface HBaseApi {
  /** Undefined if the table does not exist. */
  listFamilies(): Promise<string[] | undefined>;
  isEnabled(): Promise<boolean>;
  /** These two throw a `ThriftException` that `hasAlready` accepts, if they come second. */
  createTable(): Promise<void>;
  addFamily?(): Promise<void>;
  openLanes(qualifiers: string[], timestamp: bigint): Lane[];
  /** Throws a `ThriftException` that `isDenied` accepts, to an account that may only write. */
  listTimestamps(row: Buffer, qualifiers: string[]): Promise<bigint[]>;
}

export interface HBasePlace {
  /** With its namespace, unless that is the default one. */
  table: string;
  family: string;
}

type Thrown = { name: string; message: string };

export const isDenied = ({ message }: Thrown): boolean => message.includes('AccessDeniedException');

export const hasAlready = ({ name, message }: Thrown): boolean =>
  name === 'AlreadyExists' || /TableExistsException|already in table/.test(message);
