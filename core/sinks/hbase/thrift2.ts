// The API of `hbase thrift2`, from HBase 2.2 on. Its field numbers are those of HBase's hbase.thrift.
import { quoted } from '../../support/errors.ts';
import { method } from '../../thrift/client.ts';
import * as t from '../../thrift/codecs.ts';
import { Type } from '../../thrift/library.ts';
import {
  describeRowStruct,
  encodeListHead,
  encodeOpen,
  encodeWhole,
  later,
  NOTHING,
} from '../cells/fragments.ts';
import type { Gateway } from '../cells/gateway.ts';
import { hasAlready, type HBaseApi, type HBasePlace, isDenied } from './api.ts';

const NAMES = { family: [1, t.string], qualifier: [2, t.string] } as const;
/** Unless a delete says otherwise, it takes every version of a column up to the timestamp. */
const COLUMN = t.struct({ ...NAMES, timestamp: [3, t.i64] });
const CELL = t.struct({ ...NAMES, timestamp: [4, t.i64], value: [3, later] });
const TABLE_NAME = t.struct({ namespace: [1, t.string], qualifier: [2, t.string] });
const FAMILY = t.struct({ name: [1, t.string] });
const DESCRIPTOR = t.struct({ name: [1, TABLE_NAME], families: [2, t.list(FAMILY)] });
const THROWS = ['TIOError'];
const NAME = { name: [1, TABLE_NAME] } as const;
const ROWS = { table: [1, t.string], rows: [2, t.encoded(Type.LIST)] } as const;

const TABLE_EXISTS = method('tableExists', NAME, t.bool, THROWS);
const IS_ENABLED = method('isTableEnabled', NAME, t.bool, THROWS);
const GET_DESCRIPTOR = method('getTableDescriptor', NAME, DESCRIPTOR, THROWS);
const CREATE_TABLE = method('createTable', { descriptor: [1, DESCRIPTOR] }, undefined, THROWS);
const ADD_FAMILY = method('addColumnFamily', { ...NAME, family: [2, FAMILY] }, undefined, THROWS);
const PUT_ROWS = method('putMultiple', ROWS, undefined, THROWS);
const DELETE_ROWS = method('deleteMultiple', ROWS, undefined, THROWS);
const GET_ROW = method(
  'get',
  { table: [1, t.string], get: [2, t.struct({ row: [1, t.binary], columns: [2, t.list(COLUMN)] })] },
  t.struct({ cells: [2, t.list(t.struct({ timestamp: [4, t.i64] }))] }),
  THROWS,
);

export function createThrift2(gateway: Gateway, { table, family }: HBasePlace): HBaseApi {
  const { protocol } = gateway.address;
  const [qualifier, namespace = 'default'] = table.split(':').reverse();
  const name = { namespace, qualifier };
  const label = `table ${quoted(table)}`;
  const sendWith = (called: typeof PUT_ROWS) => (count: number, bytes: Buffer) => {
    const rows = Buffer.concat([encodeListHead(protocol, count), bytes]);
    return gateway.call(called, { table, rows }, `write to ${label}`, { bytes: rows.length });
  };
  return {
    exists: () => gateway.call(TABLE_EXISTS, { name }, `look for ${label}`),
    async listFamilies() {
      const { families = [] } = await gateway.call(GET_DESCRIPTOR, { name }, `describe ${label}`, {
        expects: isDenied,
      });
      return families.map((each) => each.name!);
    },
    isEnabled: () => gateway.call(IS_ENABLED, { name }, `describe ${label}`),
    createTable: () =>
      gateway.call(CREATE_TABLE, { descriptor: { name, families: [{ name: family }] } }, `create ${label}`, {
        expects: hasAlready,
      }),
    addFamily: () =>
      gateway.call(ADD_FAMILY, { name, family: { name: family } }, `add a column family to ${label}`, {
        expects: hasAlready,
      }),
    openLanes(qualifiers, timestamp) {
      const columns = qualifiers.map((own) => ({ family, qualifier: own, timestamp }));
      const puts = columns.map((column) => encodeOpen(protocol, CELL, { ...column, value: NOTHING }));
      const deletes = columns.map((column) => encodeWhole(protocol, COLUMN, column));
      return [
        { ...describeRowStruct(protocol), puts, send: sendWith(PUT_ROWS) },
        { ...describeRowStruct(protocol), deletes, send: sendWith(DELETE_ROWS) },
      ];
    },
    async listTimestamps(row, qualifiers) {
      const get = { row, columns: qualifiers.map((own) => ({ family, qualifier: own })) };
      const { cells = [] } = await gateway.call(GET_ROW, { table, get }, `read ${label}`, {
        expects: isDenied,
      });
      return cells.map((cell) => cell.timestamp!);
    },
  };
}
