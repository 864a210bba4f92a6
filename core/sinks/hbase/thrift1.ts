// The API of `hbase thrift`. Its field numbers are those of HBase's Hbase.thrift.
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

const MUTATION = t.struct({ isDelete: [1, t.bool], column: [2, t.string], value: [3, later] });
const FAMILY = t.struct({
  name: [1, t.string],
  maxVersions: [2, t.i32],
  bloomFilter: [5, t.string],
  blockCache: [8, t.bool],
});
const ROW_RESULT = t.struct({
  columns: [2, t.map(t.binary, t.struct({ timestamp: [2, t.i64] }))],
});
const THROWS = ['IOError', 'IllegalArgument', 'AlreadyExists'];
const TABLE = { table: [1, t.string] } as const;

export const GET_TABLE_NAMES = method('getTableNames', {}, t.list(t.string), THROWS);
const GET_FAMILIES = method('getColumnDescriptors', TABLE, t.record(FAMILY), THROWS);
const IS_ENABLED = method('isTableEnabled', TABLE, t.bool, THROWS);
const CREATE_TABLE = method('createTable', { ...TABLE, families: [2, t.list(FAMILY)] }, undefined, THROWS);
const GET_ROW = method(
  'getRowWithColumns',
  { ...TABLE, row: [2, t.binary], columns: [3, t.list(t.string)] },
  t.list(ROW_RESULT),
  THROWS,
);
const MUTATE_ROWS = method(
  'mutateRowsTs',
  { ...TABLE, rows: [2, t.encoded(Type.LIST)], timestamp: [3, t.i64] },
  undefined,
  THROWS,
);

export function createThrift1(gateway: Gateway, { table, family }: HBasePlace): HBaseApi {
  const { protocol } = gateway.address;
  const label = `table ${quoted(table)}`;
  return {
    exists: async () => (await gateway.call(GET_TABLE_NAMES, {}, 'list the tables')).includes(table),
    async listFamilies() {
      const families = await gateway.call(GET_FAMILIES, { table }, `describe ${label}`, {
        expects: isDenied,
      });
      return Object.keys(families).map((name) => name.slice(0, -1));
    },
    isEnabled: () => gateway.call(IS_ENABLED, { table }, `describe ${label}`),
    createTable() {
      // HBase's own defaults, which this API has not kept up with.
      const families = [{ name: `${family}:`, maxVersions: 1, bloomFilter: 'ROW', blockCache: true }];
      return gateway.call(CREATE_TABLE, { table, families }, `create ${label}`, { expects: hasAlready });
    },
    openLanes(qualifiers, timestamp) {
      const columns = qualifiers.map((qualifier) => `${family}:${qualifier}`);
      return [
        {
          ...describeRowStruct(protocol),
          puts: columns.map((column) => encodeOpen(protocol, MUTATION, { column, value: NOTHING })),
          deletes: columns.map((column) => encodeWhole(protocol, MUTATION, { isDelete: true, column })),
          send(count, bytes) {
            const rows = Buffer.concat([encodeListHead(protocol, count), bytes]);
            return gateway.call(MUTATE_ROWS, { table, rows, timestamp }, `write to ${label}`, {
              bytes: rows.length,
            });
          },
        },
      ];
    },
    async listTimestamps(row, qualifiers) {
      const columns = qualifiers.map((qualifier) => `${family}:${qualifier}`);
      const [found] = await gateway.call(GET_ROW, { table, row, columns }, `read ${label}`, {
        expects: isDenied,
      });
      return found?.columns?.map(([, cell]) => cell.timestamp!) ?? [];
    },
  };
}
