import * as z from 'zod';
import { findEngine } from '../databases/connection/url.ts';
import { CONNECTOR_NAMES, type ConnectorName } from '../databases/engines.ts';
import { isKafkaUrl, isRegistryUrl, splitKafkaUrl } from '../kafka/url.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import { refuseCredentials } from '../store/location.ts';
import type { Store } from '../store/store.ts';
import { holdsPassword } from '../job/access.ts';
import { checkName, Collection } from './collection.ts';
import { parseWith } from '../job/problems.ts';
import { fixPasswordFile } from './saved-jobs.ts';
import { databaseAccess } from '../job/schema.ts';

const name = z.string().min(1);
const database = databaseAccess
  .omit({ link: true, schema: true })
  .required({ connect: true })
  .extend({
    maxConnections: z
      .number()
      .int()
      .min(
        2,
        'must be 2 or more, since a run may need a connection for its snapshot beside the one that reads',
      )
      .optional()
      .describe('The most connections that all jobs of the link hold at once.'),
  });

const service = database.omit({ maxConnections: true });

/** What a link of each connector holds, besides its name. */
export const connectorSettings = {
  ...Object.fromEntries(CONNECTOR_NAMES.map((connector) => [connector, database])),
  kafka: service,
  'schema-registry': service.omit({ parameters: true }),
  s3: z.strictObject({
    location: z
      .string()
      .regex(/^s3[an]?:\/\/[^/]/, 'must start with s3://')
      .describe('A bucket and prefix, under which paths resolve.'),
  }),
  hdfs: z.strictObject({
    location: z
      .string()
      .regex(/^(s?web)?hdfs:\/\/[^/]/, 'must start with hdfs://, webhdfs:// or swebhdfs://')
      .describe('A directory on HDFS, under which paths resolve.'),
  }),
  local: z.strictObject({
    location: z
      .string()
      .regex(/^(\/|file:\/)/, 'must be an absolute path')
      .describe('A directory, under which paths resolve.'),
  }),
};

const linkSchema = z.discriminatedUnion('connector', [
  database.extend({ name, connector: z.literal(CONNECTOR_NAMES) }),
  connectorSettings.kafka.extend({ name, connector: z.literal('kafka') }),
  connectorSettings['schema-registry'].extend({ name, connector: z.literal('schema-registry') }),
  connectorSettings.s3.extend({ name, connector: z.literal('s3') }),
  connectorSettings.hdfs.extend({ name, connector: z.literal('hdfs') }),
  connectorSettings.local.extend({ name, connector: z.literal('local') }),
]);

/** A named database, Kafka cluster, schema registry or place for files. It refers to a password, and never holds one. */
export type Link = z.infer<typeof linkSchema>;
export type DatabaseLink = Extract<Link, { connect: string }> & Partial<z.infer<typeof database>>;

export function findConnector(url: string): DatabaseLink['connector'] {
  if (isKafkaUrl(url)) return 'kafka';
  if (isRegistryUrl(url)) return 'schema-registry';
  return findEngine(url).connector as ConnectorName;
}

export function parseLink(value: unknown): Link {
  const link = parseWith(linkSchema, value, 'The link');
  checkName('link', link.name);
  if (!('connect' in link)) {
    refuseCredentials(link.location);
    return link;
  }
  if (holdsPassword(link))
    throw new SluiceError(
      'USAGE',
      'A link cannot hold a password.',
      'Name a password file or a secret instead.',
    );
  const connector = findConnector(link.connect);
  if (connector === 'kafka' || connector === 'schema-registry') checkService(link);
  if (connector === link.connector) return link;
  const problem = `Link ${quoted(link.name)} has the connector ${link.connector}, but its URL is for ${connector}.`;
  throw new SluiceError('USAGE', problem);
}

/** A run has one password of its own, which is its source's. It must not reach the host of another link. */
function checkService({ name: label, connect, username, passwordFile, passwordSecret }: DatabaseLink): void {
  if (username && !passwordFile && !passwordSecret)
    throw new SluiceError(
      'USAGE',
      `Link ${quoted(label)} has an account, so it needs a password file or a secret.`,
    );
  if (isKafkaUrl(connect) && splitKafkaUrl(connect).topic)
    throw new SluiceError(
      'USAGE',
      `Link ${quoted(label)} names a cluster, and each job names its topic.`,
      'Leave the topic out of its URL.',
    );
}

/** The links saved in a home store. `get` fails with NOT_FOUND. */
export class Links extends Collection<Link> {
  constructor(store: Store, filesystem?: string) {
    super(store, 'link', (value) => {
      const link = parseLink(value);
      if ('connect' in link) fixPasswordFile(link, filesystem);
      return link;
    });
  }
}
