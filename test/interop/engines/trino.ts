import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, openSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'lossless-json';
import pRetry, { type Options } from 'p-retry';
import { freePort } from '../../../scripts/servers.ts';
import { REGION } from '../../support/aws/protocol.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { installTrino, JAVA_OPTIONS } from './install.ts';

type Properties = Record<string, string | number | boolean>;
type Page = {
  data?: string[][];
  nextUri?: string;
  error?: { message: string; failureInfo?: { cause?: Error } };
};

/** The settings by which a connector finds the Glue and S3 doubles. */
export function onDoubles(endpoint: string) {
  return {
    'hive.metastore.glue.endpoint-url': endpoint,
    'hive.metastore.glue.region': REGION,
    'hive.metastore.glue.aws-access-key': 'test',
    'hive.metastore.glue.aws-secret-key': 'test',
    'hive.s3.endpoint': endpoint,
    'hive.s3.region': REGION,
    'hive.s3.path-style-access': true,
    'hive.s3.aws-access-key': 'test',
    'hive.s3.aws-secret-key': 'test',
  };
}

/** Starts Trino on loopback, in UTC. `catalogs` has each catalog's properties, `connector.name` among them. */
export async function startTrino(
  catalogs: Record<string, Properties>,
  javaOptions = [...JAVA_OPTIONS, '-Xmx2g'],
) {
  const [home, directory, port] = [installTrino(), scratchDirectory(), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  const configure = (path: string, properties: Properties) => {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    const lines = Object.entries(properties).map(([name, value]) => `${name}=${value}\n`);
    writeFileSync(join(directory, path), lines.join(''));
  };
  configure('etc/config.properties', {
    'node.environment': 'test',
    'node.bind-ip': '127.0.0.1',
    'node.internal-address': '127.0.0.1',
    'http-server.http.port': port,
    'http-server.log.enabled': false,
    'discovery.uri': url,
    'web-ui.enabled': false,
  });
  for (const [name, properties] of Object.entries(catalogs))
    configure(`etc/catalog/${name}.properties`, properties);
  // Loading all of its plugins would take minutes.
  mkdirSync(join(directory, 'plugin'));
  for (const name of new Set(Object.values(catalogs).map((catalog) => String(catalog['connector.name']))))
    symlinkSync(join(home, 'plugin', name), join(directory, 'plugin', name));

  const logPath = join(directory, 'trino.log');
  const log = openSync(logPath, 'w');
  const options = [...javaOptions, '-Djdk.attach.allowAttachSelf=true'];
  const child = spawn(
    'java',
    [...options, '-Dconfig=etc/config.properties', '-cp', join(home, 'lib/*'), 'io.trino.server.TrinoServer'],
    { cwd: directory, stdio: ['ignore', log, log] },
  );
  const exited = once(child, 'exit');
  const retrying = (shouldRetry: Options['shouldRetry']) => ({
    retries: 2400,
    factor: 1,
    minTimeout: 250,
    shouldRetry,
  });
  await pRetry(
    () => runQuery(url, 'SELECT 1', {}),
    retrying(() => child.exitCode === null),
  ).catch((cause) => {
    child.kill('SIGKILL');
    throw new Error(`Trino did not start:\n${readFileSync(logPath, 'utf8').slice(-5000)}`, { cause });
  });
  // For some seconds more, the node has yet to announce its catalogs to itself.
  const whileStarting = retrying(({ error }) => error.message.includes('No nodes available'));
  return {
    /** Gives rows as arrays. Numbers are text, so that none is rounded, and binary is Base64. */
    query: (sql: string, session = {}) => pRetry(() => runQuery(url, sql, session), whileStarting),
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}

async function runQuery(url: string, sql: string, session: Properties) {
  const headers = {
    'X-Trino-User': 'test',
    'X-Trino-Client-Capabilities': 'PARAMETRIC_DATETIME',
    'X-Trino-Session': Object.entries(session)
      .map((pair) => pair.join('='))
      .join(),
  };
  const rows = [];
  let response = await fetch(`${url}/v1/statement`, { method: 'POST', headers, body: sql });
  for (;;) {
    const { data = [], error, nextUri } = parse(await response.text(), null, String) as Page;
    if (error) throw new Error(`Trino: ${error.message} ${error.failureInfo?.cause?.message ?? ''}`);
    for (const row of data) rows.push(row);
    if (!nextUri) return rows;
    response = await fetch(nextUri, { headers });
  }
}
