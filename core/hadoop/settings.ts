// What Sluice has taken from Hadoop's site files. Every run loads this file, and only those with such files the rest.
import { userInfo } from 'node:os';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import type { Failure } from '../support/errors.ts';

/** Worker threads that start later get a copy of what is kept under this key. */
const KEY = 'sluice:hadoop';

/** One HDFS namespace. */
export interface Cluster {
  /** As the cluster's own engines write it after `hdfs://`. */
  authority: string;
  /** The `host:port` of its NameNodes' RPC, by which a URL may name it too. */
  rpcAddresses: string[];
  /** The `http://` or `https://` origins that serve WebHDFS for it. */
  origins: string[];
}

export interface Metastore {
  address: string;
  principal?: string;
  tls?: true;
  framed?: true;
}

export interface HadoopSettings {
  filesystem?: string;
  clusters: Cluster[];
  /** The directory of relative paths, or why that is not known. */
  home: string | Failure;
  warehouse?: string;
  metastore?: Metastore;
  /** Hive keeps its tables in Glue, as it may on EMR, whatever metastore the files still name. */
  usesGlue: boolean;
  /** For new files. Where it says nothing, the servers' own settings hold. */
  files: { umask?: number; replication?: number; blockSize?: number };
  /** Each property that counted, with its value and its source, for showing to the user. */
  taken: string[];
}

/** What a command line adds to the site files. */
export interface Overrides {
  files: string[];
  properties: Map<string, string>;
  /** That of `-fs`. */
  filesystem?: string;
}

export function getHadoopSettings(): HadoopSettings | undefined {
  return getEnvironmentData(KEY) as HadoopSettings | undefined;
}

export function isHadoopConfigured(): boolean {
  const { HADOOP_CONF_DIR, HIVE_CONF_DIR, SLUICE_WEBHDFS } = process.env;
  return Boolean(HADOOP_CONF_DIR || HIVE_CONF_DIR || SLUICE_WEBHDFS);
}

/** Reads the site files that the environment names, once for the process. Call it before a location is resolved. */
export async function loadHadoopSettings(overrides?: Overrides): Promise<HadoopSettings | undefined> {
  if (overrides || (!getHadoopSettings() && isHadoopConfigured())) {
    const { readHadoopSettings } = await import('./read-settings.ts');
    setEnvironmentData(KEY, await readHadoopSettings(overrides));
  }
  return getHadoopSettings();
}

/** Who we say we are to a cluster without Kerberos. */
export function getSimpleUser(): string {
  return process.env.HADOOP_USER_NAME || userInfo().username;
}
