// The targets that hold cells: a column family of HBase, or of Accumulo.
import * as z from 'zod';
import { setting, SluiceError } from '../support/errors.ts';
import { type GatewayDefaults, parseGateway, toAuthority } from './gateway.ts';
import type { Transforms } from './transforms.ts';

export const HBASE_GATEWAY: GatewayDefaults = { port: 9090, protocol: 'binary', framed: false };
export const ACCUMULO_PROXY: GatewayDefaults = { port: 42424, protocol: 'compact', framed: true };

/** The variable that holds the password of a job with no secret. */
export const ACCUMULO_PASSWORD = 'SLUICE_ACCUMULO_PASSWORD';

const name = z.string().min(1);

const common = {
  rowKey: z.array(name).min(1).optional().describe('Default: `driver.splitBy`, or else the primary key.'),
  createTable: z.boolean().optional().describe('Creates the table if it is missing.'),
  trustRowKey: z.boolean().optional().describe('Leaves out the checks that no two rows share a row key.'),
};

const hbase = z.strictObject({
  gateway: name.describe("The URL of HBase's Thrift gateway."),
  table: z
    .string()
    .regex(
      /^([\p{L}\p{N}_]+:)?[\p{L}\p{N}_][\p{L}\p{N}_.-]*$/u,
      'must be TABLE or NAMESPACE:TABLE, of letters, digits, _, - and .',
    )
    .describe('`TABLE` or `NAMESPACE:TABLE`.'),
  columnFamily: z
    .string()
    .regex(/^(?!\.)[^\p{Cc}:/\\]+$/u, 'must not begin with a dot, or have a colon or a slash')
    .describe('The column family of the cells.'),
  ...common,
  addRowKey: z.boolean().optional().describe("The row key's columns become cells too."),
  nullMode: z
    .enum(['delete', 'ignore'])
    .optional()
    .describe("What a NULL does to its column's cell. Default: `delete`."),
});

const accumulo = z.strictObject({
  proxy: name.describe("The URL of Accumulo's proxy."),
  user: name.describe('The account in Accumulo.'),
  secret: name
    .optional()
    .describe(`A secret's id, or \`file:PATH\`, that holds the password. Default: ${ACCUMULO_PASSWORD}.`),
  table: z
    .string()
    .regex(/^(\w+\.)?\w+$/, 'must be TABLE or NAMESPACE.TABLE, of letters, digits and _')
    .describe('`TABLE` or `NAMESPACE.TABLE`.'),
  columnFamily: name.describe('The column family of the cells.'),
  ...common,
  visibility: name.optional().describe('The visibility expression of every cell.'),
});

/** The keys that an import's `to` has for them. */
export const cellTargets = {
  hbase: hbase.optional().describe('A column family of an HBase table, in place of files.'),
  accumulo: accumulo.optional().describe('A column family of an Accumulo table, in place of files.'),
};

export type HBaseTarget = z.infer<typeof hbase>;
export type AccumuloTarget = z.infer<typeof accumulo>;

type Layout = Pick<HBaseTarget, 'addRowKey' | 'nullMode'> &
  Pick<Transforms, 'converters'> & { splitBy?: string };
export type HBaseSettings = HBaseTarget & Layout & { kind: 'hbase' };
export type AccumuloSettings = AccumuloTarget & Layout & { kind: 'accumulo' };
export type CellSettings = HBaseSettings | AccumuloSettings;

/** The parts of an import that matter here. */
interface CellJob extends Pick<Transforms, 'converters'> {
  from: { topics?: string[] };
  to?: { hbase?: HBaseTarget; accumulo?: AccumuloTarget };
  driver?: { splitBy?: string; commitPolicy?: string };
  forks?: unknown[];
}

export function toCellSettings({ to, driver, converters }: CellJob): CellSettings | undefined {
  const rest = { splitBy: driver?.splitBy, converters };
  if (to?.hbase) return { ...to.hbase, kind: 'hbase', ...rest };
  return to?.accumulo && { ...to.accumulo, kind: 'accumulo', ...rest };
}

export function locateHBase({ gateway, table, columnFamily }: HBaseTarget): string {
  const address = parseGateway(gateway, HBASE_GATEWAY, setting('hbase-gateway'));
  return `hbase://${toAuthority(address)}/${table.replace(/^default:/, '')}/${columnFamily}`;
}

/** Cells that differ in their visibility are different cells. */
export function locateAccumulo({ proxy, table, columnFamily, visibility }: AccumuloTarget): string {
  const address = parseGateway(proxy, ACCUMULO_PROXY, setting('accumulo-proxy'));
  if (address.scheme !== 'thrift' || address.principal)
    throw new SluiceError(
      'USAGE',
      `${setting('accumulo-proxy')} takes thrift://HOST:PORT, with no principal.`,
    );
  return `accumulo://${toAuthority(address)}/${table}/${columnFamily}${visibility ? `[${visibility}]` : ''}`;
}

/** The job's own sections, as `listResources` gives them. */
export function listCellResources({
  to,
}: CellJob): { gateways: string[]; secrets?: { secret: string }[] } | undefined {
  if (to?.hbase) return { gateways: [locateHBase(to.hbase)] };
  if (!to?.accumulo) return undefined;
  const secrets = to.accumulo.secret === undefined ? [] : [to.accumulo as { secret: string }];
  return { gateways: [locateAccumulo(to.accumulo)], secrets };
}

export function checkCellTarget(job: CellJob): void {
  const { kind } = toCellSettings(job)!;
  const refusal = (what: string) =>
    new SluiceError(
      'USAGE',
      `An import with ${setting(`${kind}-table`)} takes no ${what}.`,
      'Leave one of them out.',
    );
  const other = Object.keys(job.to!).find((key) => key !== kind);
  if (other) throw refusal(`\`to.${other}\``);
  if (job.from.topics) throw refusal(setting('topic'));
  if (job.forks?.length) throw refusal('forks');
  if (job.driver?.commitPolicy === 'successful') throw refusal(setting('commit-policy', 'successful'));
}

/** No link binds a gateway at deploy time, and an execution's input must not choose a host. */
export function refuseOnStack([location]: string[]): void {
  if (location === undefined) return;
  throw new SluiceError(
    'UNSUPPORTED',
    `A stack cannot write to ${location}.`,
    'Run the job with the command or the client, on a machine that reaches the cluster.',
  );
}
