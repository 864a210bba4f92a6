import { spawn } from 'node:child_process';
import { existsSync, openSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { ADMIN } from '../../scripts/servers.ts';
import { installPython, installSystemPackages } from '../../test/interop/engines/install.ts';
import { icebergOnDisk, SPARK_ICEBERG } from '../../test/interop/engines/spark-iceberg.ts';
import { CACHE } from '../../test/support/install.ts';
import type { Measurement } from '../measure.ts';
import { place, type Source } from '../sources.ts';

const JARS = ['/usr/share/java/postgresql.jar', '/usr/share/java/mariadb-java-client.jar'];
const WARM_RUN = 3;

export interface SparkRequest {
  source?: Source;
  table?: string;
  directory?: string;
  /** The Iceberg table to create, in place of a directory. */
  iceberg?: string;
  /** A statement, in place of all the rest. */
  sql?: string;
  predicates?: string[];
  export?: boolean;
}

export interface Spark {
  /** The third run of the same work in one JVM. `requests` is called before each. */
  warm(requests: () => SparkRequest[]): Promise<Measurement>;
  stop(): void;
}

/** Spark over JDBC, or what is missing for it. `packages` come from Maven Central. */
export function openSpark(packages = [SPARK_ICEBERG]): Spark | string {
  if (!JARS.every(existsSync)) return 'missing: install libpostgresql-jdbc-java and libmariadb-java';
  installSystemPackages();
  const [python, cwd] = [installPython(), place('spark')];
  const env = {
    ...process.env,
    TZ: 'UTC',
    PYSPARK_PYTHON: python,
    SPARK_LOCAL_IP: '127.0.0.1',
  };
  const settings = {
    'spark.jars': JARS.join(),
    'spark.jars.ivy': join(CACHE, 'ivy'),
    'spark.jars.packages': packages.join(),
    ...(packages.includes(SPARK_ICEBERG) && icebergOnDisk(place('output', 'ice'))),
  };
  const log = join(cwd, 'spark.log');
  const start = () => {
    const child = spawn(python, [resolve('bench/peers/spark.py'), JSON.stringify(settings)], {
      cwd,
      env,
      stdio: ['pipe', 'pipe', openSync(log, 'w')],
    });
    return { child, answers: createInterface(child.stdout!)[Symbol.asyncIterator]() };
  };
  let session: ReturnType<typeof start> | undefined;
  return {
    async warm(requests) {
      const { child, answers } = (session ??= start());
      for (let run = 1; ; run++) {
        child.stdin!.write(
          `${JSON.stringify(requests().map(({ source, ...rest }) => ({ ...rest, ...(source && jdbc(source)) })))}\n`,
        );
        const answer = await answers.next();
        if (answer.done) throw new Error(`Spark failed; see ${log}`);
        if (run === WARM_RUN) return JSON.parse(answer.value);
      }
    },
    stop: () => session?.child.stdin!.end(),
  };
}

function jdbc(source: Source) {
  const properties = { ...ADMIN, fetchsize: '10000', batchsize: '10000' };
  // Spark quotes names for MySQL only when the URL says so.
  return source.engine === 'postgres'
    ? {
        url: `${source.url()}&reWriteBatchedInserts=true`,
        properties: { ...properties, driver: 'org.postgresql.Driver' },
      }
    : {
        url: `${source.url().replace('mariadb', 'mysql')}&rewriteBatchedStatements=true&permitMysqlScheme`,
        properties: { ...properties, driver: 'org.mariadb.jdbc.Driver' },
      };
}
