import { resolveLocation, resolveWarehouse } from '../store/location.ts';
import { type Lake, listResources, type Use } from './resources.ts';
import type { DatabaseAccess, Job } from './schema.ts';

type Database = DatabaseAccess & {
  table?: string;
  call?: string;
  query?: string;
  topics?: string[];
  topic?: string;
  kafka?: object;
};

/** A day, and perhaps its time, as scripts put it into a path: `2027-01-31`, `20270131` or `2027/01/31/02`. */
const DATE = /(?<!\d)20\d\d([-/_]?)(0[1-9]|1[0-2])\1[0-3]\d([-/_:T]?\d\d){0,3}(?!\d)/g;

/**
 * Stands for the name of a job that has none: its tool, what it reads and what it writes. Filters, queries, last
 * values and the dates in paths are left out, since scripts change them from run to run.
 */
export function labelJob(job: Job, filesystem: string | undefined): string {
  const { databases, lakes, gateways, modules } = listResources(job);
  const describeSide = (side: Use, end: unknown): string =>
    [
      ...databases
        .filter(({ use, isRegistry }) => use === side && !isRegistry)
        .map(({ database }) => describeDatabase(database)),
      ...lakes
        .filter(({ lake }) => lake === end || (end === undefined && side === 'write'))
        .slice(0, 1)
        .map(({ lake, parent }) =>
          describeLake(lake, parent ?? lake, filesystem, databases.at(0)?.database).replace(DATE, '*'),
        ),
      ...(side === 'write' ? gateways : []),
      ...modules.filter((each) => each === end).map(({ module }) => module),
    ].join(' ');
  const to = describeSide('write', job.to);
  return 'from' in job
    ? `${job.tool} ${describeSide('read', job.from)} -> ${to}`
    : `${job.tool} --${job.action} ${to}`;
}

function describeDatabase(database: Database): string {
  const {
    link,
    connect = '',
    schema,
    table,
    call,
    query,
    topic,
    topics,
  } = { ...database, ...database.kafka };
  const server = link ?? connect.replace(/^[a-z:]*\/\/|[?;].*/gis, '');
  const object =
    query === undefined
      ? [schema, table ?? call ?? topic ?? topics?.join()].filter(Boolean).join('.')
      : '(query)';
  return `${server} ${object}`.trimEnd();
}

function describeLake(lake: Lake, root: Lake, usual: string | undefined, source?: Database): string {
  const locate = (path: string | undefined): string => {
    if (root.link !== undefined) return `${root.link}:${path ?? ''}`;
    try {
      return (path === undefined ? resolveWarehouse : resolveLocation)(path!, root.filesystem ?? usual);
    } catch {
      // The plan says what is wrong with it.
      return path ?? '';
    }
  };
  const { table, catalog, warehouse } = lake;
  if (!table) return locate(lake.directory ?? lake.newData ?? warehouse ?? '.');
  const name = [table.database ?? 'default', table.name ?? source?.table].filter(Boolean).join('.');
  return `${name} in ${catalog?.address.includes(':') ? catalog.address : locate(warehouse)}`;
}
