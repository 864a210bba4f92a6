import { HBASE_GATEWAY, type HBaseTarget, locateHBase } from '../../job/cells.ts';
import { parseGateway } from '../../job/gateway.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { poll } from '../../support/poll.ts';
import { ThriftException } from '../../thrift/errors.ts';
import type { CellStore } from '../cells/cell-store.ts';
import { Gateway, type GatewayWords, summarize } from '../cells/gateway.ts';
import { type HBaseApi, isDenied } from './api.ts';
import { createThrift1, GET_TABLE_NAMES } from './thrift1.ts';
import { createThrift2 } from './thrift2.ts';

const CREATION_MS = 5000;
const CELL_LIMITS = 'hbase.client.keyvalue.maxsize and hbase.server.keyvalue.maxsize';

const WORDS: GatewayWords = {
  name: "HBase's Thrift gateway",
  flag: setting('hbase-gateway'),
  frameLimit: 'hbase.regionserver.thrift.framed.max_frame_size_in_mb',
  explain,
};

export function openHBase(target: HBaseTarget, signal: AbortSignal): CellStore {
  const gateway = new Gateway(parseGateway(target.gateway, HBASE_GATEWAY, WORDS.flag), WORDS, signal);
  const place = { table: target.table.replace(/^default:/, ''), family: target.columnFamily };
  const { table, family } = place;
  let chosen: Promise<HBaseApi> | undefined;
  // Only the first API knows this call.
  const getApi = () =>
    (chosen ??= gateway
      .call(GET_TABLE_NAMES, {}, 'list the tables', { expects: ({ name }) => name === 'UnknownMethod' })
      .then(
        () => createThrift1(gateway, place),
        (error: unknown) => ifExpected(error, createThrift2(gateway, place)),
      ));

  // One that another run is creating counts as disabled too.
  const awaitEnabled = async (api: HBaseApi): Promise<void> => {
    if (await poll(() => api.isEnabled(), { pauseMs: 200, timeoutMs: CREATION_MS, signal })) return;
    const problem = `HBase's table ${quoted(table)} is disabled, or is still being created.`;
    throw new SluiceError('USAGE', problem, `To enable it, run this in hbase shell: enable '${table}'`);
  };

  const store: CellStore = {
    location: locateHBase(target),
    tableLocation: locateHBase({ ...target, columnFamily: '' }),
    settings: { rowKey: setting('hbase-row-key'), createTable: setting('hbase-create-table') },
    maxKeyBytes: 32767,
    // Leaves room for a large row in a frame of 2 MB.
    requestBytes: 512 << 10,

    async findMissing() {
      const api = await getApi();
      if (!(await api.exists())) return { part: 'table', problem: `HBase has no table ${quoted(table)}.` };
      await awaitEnabled(api);
      // Describing a table takes more rights than writing to it. Without them, the first write shows a missing family.
      const families = await api.listFamilies().catch((error: unknown) => ifExpected(error, [family]));
      if (families.includes(family)) return undefined;
      const problem = `HBase's table ${quoted(table)} has no column family ${quoted(family)}.`;
      if (api.addFamily) return { part: 'family', problem };
      const wayOut = `A gateway that was started as "hbase thrift" cannot add one. Use one of "hbase thrift2", or run this in hbase shell: alter '${table}', ${quoted(family)}`;
      return { part: 'family', problem, wayOut };
    },
    async create() {
      const api = await getApi();
      const creating = (await api.exists()) ? api.addFamily?.() : api.createTable();
      const isOwn = await creating?.then(() => true).catch((error: unknown) => ifExpected(error, false));
      if (isOwn) return true;
      // The other run may have wanted another family.
      const isThere = await poll(() => api.exists(), { pauseMs: 200, timeoutMs: CREATION_MS, signal });
      const missing = isThere ? await store.findMissing() : undefined;
      if (missing?.wayOut) throw new SluiceError('NOT_FOUND', missing.problem, missing.wayOut);
      if (missing) await api.addFamily!().catch((error: unknown) => ifExpected(error, false));
      return false;
    },
    openLanes: async (qualifiers, timestamp) => (await getApi()).openLanes(qualifiers, BigInt(timestamp)),
    async findLatest(row, qualifiers) {
      const api = await getApi();
      const timestamps = await api
        .listTimestamps(row, qualifiers)
        .catch((error: unknown) => ifExpected(error, []));
      return timestamps.length > 0 ? Math.max(...timestamps.map(Number)) : undefined;
    },
    close: () => gateway.close(),
  };
  return store;
}

/** The gateway lets only those exceptions through that the call expects. */
function ifExpected<T>(error: unknown, value: T): T {
  if (error instanceof ThriftException) return value;
  throw error;
}

function explain(thrown: ThriftException, doing: string): SluiceError {
  const problem = `Could not ${doing} in HBase: ${summarize(thrown)}.`;
  const has = (pattern: RegExp): boolean => pattern.test(thrown.message);
  if (isDenied(thrown))
    return new SluiceError(
      'DENIED',
      problem,
      'Grant the account W on the table, and C on its namespace to create it.',
    );
  if (has(/NamespaceNotFoundException/))
    return new SluiceError(
      'NOT_FOUND',
      problem,
      'Create the namespace with create_namespace in hbase shell.',
    );
  if (has(/TableNotFoundException|NoSuchColumnFamilyException/)) return new SluiceError('NOT_FOUND', problem);
  if (has(/KeyValue size too large|exceeds limit of/))
    return new SluiceError(
      'LIMIT',
      problem,
      `Leave the large column out with ${setting('columns')}, or raise ${CELL_LIMITS}.`,
    );
  if (has(/^Internal error processing put/))
    return new SluiceError(
      'STORE',
      problem,
      `The gateway's log has the cause, which may be a cell that is larger than ${CELL_LIMITS} allow.`,
    );
  if (thrown.name === 'UnknownMethod')
    return new SluiceError(
      'UNSUPPORTED',
      problem,
      'Use a gateway of "hbase thrift", or one of "hbase thrift2" from HBase 2.2 on.',
    );
  const transient = has(/RetriesExhausted|Timeout|RegionTooBusy|NotServingRegion|PleaseHold|Throttling/);
  return new SluiceError('STORE', problem, { transient });
}
