// Accumulo, through its proxy. The field numbers are those of the proxy's proxy.thrift, in Accumulo 1.
import { ACCUMULO_PASSWORD, ACCUMULO_PROXY, type AccumuloTarget, locateAccumulo } from '../../job/cells.ts';
import { parseGateway } from '../../job/gateway.ts';
import type { Context } from '../../runner/context.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import { parseDatabaseSecret } from '../../support/secrets.ts';
import { method } from '../../thrift/client.ts';
import * as t from '../../thrift/codecs.ts';
import { isThrown, type ThriftException } from '../../thrift/errors.ts';
import { encode, Type } from '../../thrift/library.ts';
import type { CellStore } from '../cells/cell-store.ts';
import { encodeOpen, encodeWhole, later, NOTHING } from '../cells/fragments.ts';
import { Gateway, type GatewayWords, summarize } from '../cells/gateway.ts';

const UPDATE = t.struct({
  family: [1, t.string],
  qualifier: [2, t.string],
  visibility: [3, t.string],
  timestamp: [4, t.i64],
  isDelete: [6, t.bool],
  value: [5, later],
});
const TABLE = { login: [1, t.binary], table: [2, t.string] } as const;
const THROWS = ['AccumuloException', 'AccumuloSecurityException'];
const MILLISECONDS = 1;

const LOGIN = method('login', { user: [1, t.string], properties: [2, t.record(t.string)] }, t.binary, [
  'LoginFailed',
]);
const TABLE_EXISTS = method('tableExists', TABLE, t.bool);
const CREATE_TABLE = method(
  'createTable',
  { ...TABLE, keepsOneVersion: [3, t.bool], time: [4, t.i32] },
  undefined,
  [...THROWS, 'TableExistsException'],
);
// The proxy's long-lived writers would save little, and it forgets them when it restarts.
const UPDATE_AND_FLUSH = method('updateAndFlush', { ...TABLE, rows: [3, t.encoded(Type.MAP)] }, undefined, [
  ...THROWS,
  'TableNotFoundException',
  'MutationsRejectedException',
]);

const WORDS: GatewayWords = {
  name: "Accumulo's proxy",
  flag: setting('accumulo-proxy'),
  frameLimit: 'maxFrameSize',
  explain,
};

export function openAccumulo(target: AccumuloTarget, context: Context): CellStore {
  const { table, columnFamily: family, user, visibility } = target;
  const gateway = new Gateway(parseGateway(target.proxy, ACCUMULO_PROXY, WORDS.flag), WORDS, context.signal);
  const { protocol } = gateway.address;
  const label = `table ${quoted(table)}`;
  const logIn = async (): Promise<Buffer> => {
    const password = await readPassword(target, context);
    return gateway.call(LOGIN, { user, properties: { password } }, `log in as ${quoted(user)}`);
  };
  // The token holds the password, and outlives the connection.
  let token: Promise<Buffer> | undefined;
  const getTable = async () => ({ login: await (token ??= logIn()), table });

  return {
    location: locateAccumulo(target),
    tableLocation: locateAccumulo({ ...target, columnFamily: '', visibility: undefined }),
    settings: { rowKey: setting('accumulo-row-key'), createTable: setting('accumulo-create-table') },
    // What a table's default constraint allows for all of a key.
    maxKeyBytes: 1 << 20,
    requestBytes: 1536 << 10,

    async findMissing() {
      const exists = await gateway.call(TABLE_EXISTS, await getTable(), `look for ${label}`);
      return exists ? undefined : { part: 'table', problem: `Accumulo has no ${label}.` };
    },
    async create() {
      const values = { ...(await getTable()), keepsOneVersion: true, time: MILLISECONDS };
      const expects = (error: unknown): boolean => isThrown(error, 'TableExistsException');
      return gateway.call(CREATE_TABLE, values, `create ${label}`, { expects }).then(
        () => true,
        (error: unknown) => (expects(error) ? false : Promise.reject(error)),
      );
    },
    async openLanes(qualifiers, timestamp) {
      const place = await getTable();
      const cells = qualifiers.map((qualifier) => ({
        family,
        qualifier,
        visibility,
        timestamp: BigInt(timestamp),
      }));
      return [
        {
          protocol,
          // The rows are the entries of a map.
          beforeKey: NOTHING,
          afterKey: NOTHING,
          afterCells: NOTHING,
          puts: cells.map((cell) => encodeOpen(protocol, UPDATE, { ...cell, value: NOTHING })),
          deletes: cells.map((cell) => encodeWhole(protocol, UPDATE, { ...cell, isDelete: true })),
          send(count, bytes) {
            const rows = Buffer.concat([
              encode(protocol, (to) => to.writeMapBegin(Type.STRING, Type.LIST, count)),
              bytes,
            ]);
            return gateway.call(UPDATE_AND_FLUSH, { ...place, rows }, `write to ${label}`, {
              bytes: rows.length,
            });
          },
        },
      ];
    },
    close: () => gateway.close(),
  };
}

async function readPassword({ secret }: AccumuloTarget, context: Context): Promise<string> {
  if (secret === undefined) return process.env[ACCUMULO_PASSWORD] ?? '';
  const text = await context.secret(secret);
  return secret.startsWith('file:') ? text : parseDatabaseSecret(text).password;
}

function explain(thrown: ThriftException, doing: string): SluiceError {
  const problem = `Could not ${doing} in Accumulo: ${summarize(thrown)}.`;
  if (thrown.name === 'LoginFailed')
    return new SluiceError(
      'AUTHENTICATION',
      problem,
      `Give the password with ${setting('accumulo-secret')}, or in ${ACCUMULO_PASSWORD}.`,
    );
  if (thrown.name === 'AccumuloSecurityException' || thrown.message.includes('PERMISSION_DENIED'))
    return new SluiceError(
      'DENIED',
      problem,
      'Grant the user Table.WRITE, and System.CREATE_TABLE to create the table.',
    );
  if (thrown.name === 'TableNotFoundException') return new SluiceError('NOT_FOUND', problem);
  if (thrown.message.includes('BadArgumentException'))
    return new SluiceError('USAGE', problem, `Check ${setting('accumulo-visibility')}.`);
  return new SluiceError('STORE', problem);
}
