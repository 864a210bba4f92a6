import { tableName } from '../core/catalog/names.ts';
import { setting, quoted, SluiceError } from '../core/support/errors.ts';
import type { DatabaseLink, Link } from '../core/home/links.ts';
import { refuseOnStack } from '../core/job/cells.ts';
import { isFileUrl, listLakeLocations } from '../core/job/locations.ts';
import { refuseWebHdfs } from '../core/job/off-cluster.ts';
import { listResources, type Use } from '../core/job/resources.ts';
import type { CatalogSettings, DatabaseAccess, Job } from '../core/job/schema.ts';
import { resolveLocation } from '../core/store/location.ts';

/** What runs may reach, fixed at deploy time. Each function's entry point puts it in SLUICE_DEPLOYMENT, as JSON. */
export interface Deployment {
  /** What `--stack` takes. */
  name: string;
  /** Holds the runs' own files. */
  home: string;
  /** Where paths resolve. */
  filesystem: string;
  /** A database link with no `passwordSecret` uses IAM authentication. */
  links: Link[];
  readOnlyLinks: string[];
  catalogDatabases: string[];
  /** The REST catalogs and table buckets, each with the id of its secret. */
  catalogs: CatalogSettings[];
  /** The name that jobs use, and the secret's id. */
  secrets: Record<string, string>;
  modules: string[];
  /** The names of the deployed jobs. */
  jobs: string[];
  /** The ARN of the bus that is told of commits. */
  eventBus?: string;
  timeLimitMs: number;
}

const BOUND_AT_DEPLOY_TIME = ['connect', 'username', 'passwordFile', 'passwordSecret', 'parameters'] as const;

export function databaseLink({ links }: Deployment, access: DatabaseAccess): DatabaseLink {
  const databases = links.filter((link) => 'connect' in link);
  const given = BOUND_AT_DEPLOY_TIME.find((key) => access[key] !== undefined);
  if (given || access.link === undefined) {
    throw new SluiceError(
      'DENIED',
      `On a stack a job reaches a database only through a link, which binds host and secret at deploy time.`,
      `${given ? `Remove "${given}", and give` : 'Give'} ${setting('link')}: ${choices(databases.map(({ name }) => name))}.`,
    );
  }
  return findLink('database link', databases, access.link);
}

/** A job names a catalog by its address and warehouse. Its secret is bound to those at deploy time. */
export function deployedCatalog(
  { catalogs }: Deployment,
  { address, warehouse, secret }: CatalogSettings,
): CatalogSettings {
  if (secret !== undefined)
    throw new SluiceError(
      'DENIED',
      "On a stack a catalog's secret is bound at deploy time.",
      `Leave ${setting('catalog-secret')} out.`,
    );
  const alike = catalogs.filter(
    (each) => each.address === address && (warehouse ?? each.warehouse) === each.warehouse,
  );
  const toName = (each: Partial<CatalogSettings>): string =>
    [each.address, each.warehouse].filter(Boolean).join(' ');
  return alike.length === 1
    ? alike[0]
    : catalogs[findDeployed('catalog', catalogs.map(toName), toName({ address, warehouse }))];
}

export function linkLocation({ links }: Deployment, name: string): string {
  const places = links.filter((link) => 'location' in link);
  return findLink('S3 link', places, name).location;
}

export function checkLocation(deployment: Deployment, location: string, use: Use): void {
  const granted = [deployment.filesystem];
  for (const link of deployment.links) {
    if ('location' in link && (use === 'read' || !deployment.readOnlyLinks.includes(link.name)))
      granted.push(link.location);
  }
  const under = (root: string): boolean => `${location}/`.startsWith(`${root}/`);
  if (under(deployment.home)) {
    throw new SluiceError(
      'DENIED',
      `${quoted(location)} holds the stack's own files.`,
      'Choose another place.',
    );
  }
  if (!granted.some(under) || location.split('/').includes('..')) {
    throw new SluiceError(
      'DENIED',
      `This stack may not ${use} ${quoted(location)}, only what is under ${granted.join(', ')}.`,
      'Grant more with addLink, and deploy again.',
    );
  }
}

/** A job may give the secret's name in the construct, or its id. */
export function secretId({ secrets }: Deployment, name: string): string {
  const ids = Object.values(secrets);
  return ids.includes(name) ? name : ids[findDeployed('secret', Object.keys(secrets), name)];
}

/** Gives the module's position, which names its file. */
export function checkModule({ modules }: Deployment, name: string): number {
  return findDeployed('module', modules, name);
}

/** Refuses what can be told from the job alone: at synth time, and again before a job is stored. */
export function checkJob(deployment: Deployment, job: Job): void {
  const { databases, lakes, catalogs, gateways, modules, secrets } = listResources(job);
  refuseOnStack(gateways);
  refuseWebHdfs(job);
  for (const catalog of catalogs) deployedCatalog(deployment, catalog);
  for (const { database, isRegistry } of databases) {
    if (isRegistry && database.connect)
      throw new SluiceError(
        'DENIED',
        'On a stack a job reaches a schema registry only through a link.',
        `Give ${setting('schema-registry')} the name of one.`,
      );
    databaseLink(deployment, database);
  }
  for (const { lake, use } of lakes) {
    if (lake.link !== undefined) linkLocation(deployment, lake.link);
    // A bucket's name may be unknown until deploy time, so the steps check the places on S3.
    const local = listLakeLocations(lake).find(isFileUrl);
    if (local) checkLocation(deployment, resolveLocation(local), use);
  }
  for (const { module } of modules) checkModule(deployment, module);
  for (const { secret } of secrets) secretId(deployment, secret);
  for (const database of listCatalogDatabases(job))
    findDeployed('catalog database', deployment.catalogDatabases, database);
}

export function listCatalogDatabases(job: Job): string[] {
  return listResources(job).tables.map(
    ({ database, name = 'any' }) => tableName({ name, database }).database,
  );
}

function findLink<L extends Link>(kind: string, links: L[], name: string): L {
  const names = links.map((link) => link.name);
  return links[findDeployed(kind, names, name)];
}

function findDeployed(kind: string, names: string[], name: string): number {
  if (names.includes(name)) return names.indexOf(name);
  throw new SluiceError(
    'DENIED',
    `The ${kind} ${quoted(name)} is not part of this stack: ${choices(names)}.`,
    'Add it to the Sluice construct, and deploy again.',
  );
}

function choices(names: string[]): string {
  return names.length > 0 ? `it has ${names.map((name) => quoted(name)).join(', ')}` : 'it has none';
}
