import type { Lane } from '../cells/cell-store.ts';

/** What the two versions of HBase's Thrift API do differently. */
export interface HBaseApi {
  exists(): Promise<boolean>;
  /** Throws a `ThriftException` that `isDenied` accepts, as `listTimestamps` does, to an account that may only write. */
  listFamilies(): Promise<string[]>;
  isEnabled(): Promise<boolean>;
  /** These two throw a `ThriftException` that `hasAlready` accepts, if they come second. */
  createTable(): Promise<void>;
  addFamily?(): Promise<void>;
  openLanes(qualifiers: string[], timestamp: bigint): Lane[];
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
