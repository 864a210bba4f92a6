// What the sinks that write cells, HBase and Accumulo, need of their store.
import type { ProtocolName } from '../../thrift/library.ts';

export interface Missing {
  part: 'table' | 'family';
  problem: string;
  /** What the user must do, where Sluice cannot create it. */
  wayOut?: string;
}

/** One column family of one table, behind a Thrift gateway. It connects on first use. */
export interface CellStore {
  /** Names it in messages, and tells its checkpoints from those of others. */
  location: string;
  /** The same for the table, which other families share. */
  tableLocation: string;
  /** The flags that name its row key, and that create it. */
  settings: { rowKey: string; createTable: string };
  maxKeyBytes: number;
  /** A request is sent once it has this size. */
  requestBytes: number;
  /** What is missing, if anything. It refuses a table that takes no cells. */
  findMissing(): Promise<Missing | undefined>;
  /** Creates what is missing. False if another run has been quicker. */
  create(): Promise<boolean>;
  /** The calls that take cells. Where NULL deletes no cell, a lane for deletes gets no row. */
  openLanes(qualifiers: string[], timestamp: number): Promise<Lane[]>;
  /** The latest timestamp among some cells of a row. Undefined if it has none, or they may not be read. */
  findLatest?(row: Buffer, qualifiers: string[]): Promise<number | undefined>;
  close(): void;
}

/**
 * A call that takes many rows, as the bytes that lie between the values. A row is `beforeKey`, its key, `afterKey`, a
 * list of cells, and `afterCells`.
 */
export interface Lane {
  protocol: ProtocolName;
  beforeKey: Buffer;
  afterKey: Buffer;
  afterCells: Buffer;
  /** For each column, its cell's struct up to the value, which is the last field. Absent if the call only deletes. */
  puts?: Buffer[];
  /** For each column, the whole struct that deletes its cell. Absent if the call only puts. */
  deletes?: Buffer[];
  /** Resolves once the store has the rows. It may be repeated. */
  send(rows: number, bytes: Buffer): Promise<void>;
}
