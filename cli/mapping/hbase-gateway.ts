import { type Options, usageError } from '../options.ts';
export function findHBaseGateway(options: Options): string {
  const given = (options.filled('hbase-gateway') ?? process.env.SLUICE_HBASE_GATEWAY)?.trim();
  if (given) return given.includes('://') ? given : `thrift://${given}`;
  throw usageError('x');
}
