import { toRegistryAccess } from '../kafka/url.ts';
import { listCellResources } from './cells.ts';
import type { CatalogSettings, DatabaseAccess, Job, Target } from './schema.ts';
import type { Transforms } from './transforms.ts';

export type Use = 'read' | 'write';

/** A section of a job that names a database, a Kafka cluster or a schema registry. */
type Database = DatabaseAccess & { query?: string; where?: string };

/** A section of a job that names places in the lake. */
export interface Lake extends Pick<
  Target,
  'link' | 'filesystem' | 'directory' | 'warehouse' | 'catalog' | 'partitions'
> {
  table?: { database?: string; name?: string; location?: string };
  newData?: string;
  onto?: string;
  partition?: Record<string, string>;
}

/** What a job needs. All but `tables` are the job's own sections, so a caller that has a copy may change them. */
interface Resources {
  databases: { database: Database; use: Use; isRegistry?: true }[];
  /** The job's main one is first. A lake takes the link, filesystem or warehouse that it leaves out from its `parent`. */
  lakes: { lake: Lake; use: Use; parent?: Lake }[];
  /** In the catalog of their store. One with no name is called after its source. */
  tables: { database?: string; name?: string; use: Use }[];
  /** Those that are servers of their own. */
  catalogs: CatalogSettings[];
  /** The locations that it writes to through a gateway. */
  gateways: string[];
  secrets: { secret: string }[];
  modules: { module: string }[];
}

export function listResources(job: Job): Resources {
  const {
    databases = [],
    lakes = [],
    modules = [],
    gateways = [],
    secrets = [],
    branches = [],
  } = listSections(job);
  const transforms = branches.flatMap(({ converters = [], checks = [] }) => [...converters, ...checks]);
  return {
    databases,
    lakes,
    tables: lakes.flatMap(({ lake: { table, catalog }, use, parent }) =>
      table && !isRemote(catalog)
        ? { database: table.database ?? parent?.table?.database, name: table.name, use }
        : [],
    ),
    catalogs: lakes.flatMap(({ lake }) => (isRemote(lake.catalog) ? lake.catalog! : [])),
    gateways,
    secrets: [...secrets, ...transforms.filter((transform) => transform.type === 'hash')],
    modules: [...modules, ...transforms.filter((transform) => transform.type === 'module')],
  };
}

export function writesTo(job: Job, kind: 'databases' | 'lakes'): boolean {
  const resources = listResources(job);
  // The checkpoint of what lies behind a gateway is a dataset in the home.
  return (
    resources[kind].some(({ use }) => use === 'write') || (kind === 'lakes' && resources.gateways.length > 0)
  );
}

/** The one place that knows which sections each tool's job has. */
function listSections(job: Job): Partial<Resources> & { branches?: Transforms[] } {
  switch (job.tool) {
    case 'import':
    case 'import-all-tables': {
      const { to = {}, forks = [] } = { forks: undefined, ...job };
      const cells = job.tool === 'import' && listCellResources(job);
      if (cells) return { databases: [{ database: job.from, use: 'read' }], ...cells, branches: [job] };
      const targets: Target[] = [to, ...forks.map((fork) => fork.to)];
      return {
        databases: [
          { database: job.from, use: 'read' },
          ...listRegistry(job.tool === 'import' ? job.from.kafka : undefined),
          ...targets.flatMap(({ kafka }) =>
            kafka ? [{ database: kafka, use: 'write' as const }, ...listRegistry(kafka)] : [],
          ),
        ],
        lakes: targets.flatMap((lake) =>
          lake.kafka ? [] : { lake, use: 'write', ...(lake !== to && { parent: to }) },
        ),
        branches: job.tool === 'import' ? [job, ...forks] : [],
      };
    }
    case 'sync':
      return {
        databases: [{ database: job.from, use: 'read' }],
        lakes: [{ lake: job.to, use: 'write' }],
        branches: [{ converters: job.masks }],
      };
    case 'merge':
      return {
        lakes: [
          { lake: job.to, use: 'write' },
          { lake: job.from, use: 'read', parent: job.to },
        ],
      };
    case 'export':
      return {
        databases: [{ database: job.to, use: 'write' }, ...listRegistry(job.to.kafka)],
        lakes: [{ lake: job.from, use: 'read' }],
      };
    case 'table':
      return { lakes: [{ lake: job.to, use: job.action === 'history' ? 'read' : 'write' }] };
    case 'transfer':
      return {
        databases: job.from.kind === 'sql' ? [{ database: job.from, use: 'read' }] : [],
        lakes: job.to.kind === 'directory' ? [{ lake: job.to, use: 'write' }] : [],
        modules: [job.from, job.to].filter((end) => end.kind === 'module'),
        branches: [job],
      };
  }
}

function listRegistry({ schemaRegistry }: { schemaRegistry?: string } = {}): Resources['databases'] {
  return schemaRegistry
    ? [{ database: toRegistryAccess(schemaRegistry), use: 'read', isRegistry: true }]
    : [];
}

/** Whether the catalog is a server of its own, which may choose where a table lies. */
export function isRemote(catalog: CatalogSettings | undefined): boolean {
  return catalog?.address.includes(':') ?? false;
}
