import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ADMIN } from '../../scripts/servers.ts';
import { cached, digestFiles, mavenJars, needPackage, runInstaller } from '../../test/support/install.ts';
import { freshOutput, type Measurement, measureJson, shell } from '../measure.ts';
import type { Source } from '../sources.ts';

const [POM, PEER] = ['debezium.pom.xml', 'DebeziumPeer.java'].map((name) => join(import.meta.dirname, name));

/** The peer waits for a number of events, so it would wait for ever if one were missing. */
const MOST_SECONDS = 600;

const TUNING = {
  'snapshot.mode': 'no_data',
  'max.batch.size': 8192,
  'max.queue.size': 65536,
  'poll.interval.ms': 10,
  'record.processing.threads': 1,
  'tombstones.on.delete': false,
  'extended.headers.enabled': false,
  'statistics.metrics.enabled': false,
  'openlineage.integration.enabled': false,
};

export interface Counts {
  inserts: number;
  updates: number;
  deletes: number;
}

export interface Decoding extends Measurement {
  /** From the first event to the last, which leaves out the start of the JVM and of the connector. */
  streamSeconds: number;
}

/** Installs Debezium if need be, and gives the peer's class path. */
export function compileDebeziumPeer(): string {
  needPackage('default-jdk-headless', ['javac', '-version']);
  const jars = mavenJars('debezium', POM);
  const classes = cached(`debezium-peer-${digestFiles(POM, PEER)}`, (directory) =>
    runInstaller(['javac', '-Xlint:all', '-Werror', '-proc:none', '-cp', `${jars}/*`, '-d', directory, PEER]),
  );
  return `${classes}:${jars}/*`;
}

/** Has Debezium note its place in the log. The result decodes a table's changes from there, once. */
export async function followWithDebezium(
  source: Source,
  table: string,
): Promise<(expected: Counts) => Promise<Decoding>> {
  const java = [
    'java',
    '-XX:+UseParallelGC',
    '-Xms2g',
    '-Xmx2g',
    '-Duser.timezone=UTC',
    '-cp',
    compileDebeziumPeer(),
  ];
  const run = (count: number, settings: object) => {
    const pairs = Object.entries(settings).map((pair) => pair.join('='));
    return measureJson<Counts & { streamMs: number; peakKb: number }>(
      shell(['timeout', `${MOST_SECONDS}`, ...java, 'DebeziumPeer', `${count}`, ...pairs]),
    );
  };
  const directory = freshOutput('debezium');
  mkdirSync(directory);
  const settings = configure(source, table, directory);
  // With no change to report, only a heartbeat carries an offset.
  await run(0, { ...settings, 'heartbeat.interval.ms': 100 });

  return async (expected) => {
    const { printed, ...took } = await run(expected.inserts + expected.updates + expected.deletes, settings);
    for (const kind of ['inserts', 'updates', 'deletes'] as const)
      if (printed[kind] !== expected[kind])
        throw new Error(`Debezium has decoded ${printed[kind]} ${kind}, and not ${expected[kind]}`);
    return { ...took, peakMb: printed.peakKb / 1024, streamSeconds: printed.streamMs / 1000 };
  };
}

function configure({ engine, server, database }: Source, table: string, directory: string): object {
  const connector =
    engine === 'postgres'
      ? {
          'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
          'database.dbname': database,
          'database.sslmode': 'disable',
          'table.include.list': `public.${table}`,
          'plugin.name': 'pgoutput',
          'publication.autocreate.mode': 'filtered',
        }
      : {
          'connector.class': 'io.debezium.connector.mariadb.MariaDbConnector',
          'database.server.id': 2,
          'database.ssl.mode': 'disable',
          'database.include.list': database,
          'table.include.list': `${database}.${table}`,
          'include.schema.changes': false,
          'schema.history.internal': 'io.debezium.storage.file.history.FileSchemaHistory',
          'schema.history.internal.file.filename': join(directory, 'schemas'),
          'schema.history.internal.store.only.captured.tables.ddl': true,
        };
  return {
    name: 'bench',
    'topic.prefix': 'bench',
    'database.hostname': '127.0.0.1',
    'database.port': server.port,
    'database.user': ADMIN.user,
    'database.password': ADMIN.password,
    'offset.storage.file.filename': join(directory, 'offsets'),
    ...connector,
    ...TUNING,
  };
}
