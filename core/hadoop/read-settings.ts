import { type Failure, toFailure } from '../support/errors.ts';
import { readClusters } from './clusters.ts';
import { Configuration, findSiteFiles } from './configuration.ts';
import { getClientPrincipal } from './kerberos.ts';
import { getSimpleUser, type HadoopSettings, type Metastore, type Overrides } from './settings.ts';
import { toShortName } from './short-name.ts';
import { readTokens } from './token-file.ts';

export async function readHadoopSettings(overrides?: Overrides): Promise<HadoopSettings> {
  const configuration = new Configuration({
    files: [...findSiteFiles(), ...(overrides?.files ?? [])],
    properties: overrides?.properties ?? new Map(),
  });
  // Hadoop 1 took a bare host and port for HDFS.
  const filesystem = configuration.get('fs.defaultFS')?.replace(/^[\w.-]+:\d+$/, 'hdfs://$&');
  const hdfs = [filesystem, overrides?.filesystem, process.env.SLUICE_FS].find((url) =>
    /^hdfs:/i.test(url ?? ''),
  );
  const usesGlue = /Glue/.test(configuration.get('hive.metastore.client.factory.class') ?? '');
  return {
    filesystem,
    clusters: readClusters(configuration, hdfs),
    home: await findHome(configuration),
    warehouse: configuration.get('hive.metastore.warehouse.dir'),
    metastore: usesGlue ? undefined : readMetastore(configuration),
    usesGlue,
    files: {
      umask: configuration.parsed('fs.permissions.umask-mode', 'a umask such as 022', parseUmask),
      replication: configuration.parsed('dfs.replication', 'a number of copies', parseSize),
      blockSize: configuration.parsed('dfs.blocksize', 'a size such as 128m', parseSize),
    },
    taken: [...configuration.taken],
  };
}

/** A command that has no relative path must work without a ticket, so a failure is kept for later. */
async function findHome(configuration: Configuration): Promise<string | Failure> {
  const prefix = configuration.get('dfs.user.home.dir.prefix') ?? '/user';
  const isSecure = configuration.get('hadoop.security.authentication')?.toLowerCase() === 'kerberos';
  try {
    if (!isSecure) return `${prefix}/${getSimpleUser()}`;
    const principal = readTokens().at(0)?.owner ?? (await getClientPrincipal());
    return `${prefix}/${toShortName(principal, configuration.get('hadoop.security.auth_to_local') ?? 'DEFAULT')}`;
  } catch (error) {
    return toFailure(error);
  }
}

function readMetastore(configuration: Configuration): Metastore | undefined {
  const address = configuration.list('hive.metastore.uris').join();
  if (!address) return undefined;
  const isSecure = configuration.isOn('hive.metastore.sasl.enabled');
  return {
    address,
    principal: isSecure && (configuration.get('hive.metastore.kerberos.principal') ?? 'hive-metastore/_HOST'),
    tls: configuration.isOn('hive.metastore.use.SSL'),
    framed: configuration.isOn('hive.metastore.thrift.framed.transport.enabled'),
  };
}

function parseSize(text: string): number | undefined {
  const [, digits, unit] = /^([1-9]\d{0,14})([kmg]?)$/.exec(text.toLowerCase()) ?? [];
  return digits ? Number(digits) * 1024 ** ['', 'k', 'm', 'g'].indexOf(unit) : undefined;
}

/** In octal, or as what is allowed: `u=rwx,g=rx,o=`. */
function parseUmask(text: string): number | undefined {
  if (/^0?[0-7]{1,3}$/.test(text)) return parseInt(text, 8);
  const allowed = /^u=([rwx]*),g=([rwx]*),o=([rwx]*)$/.exec(text)?.slice(1);
  const bits = allowed?.flatMap((rights) => [...'rwx'].map((right) => Number(!rights.includes(right))));
  return bits && parseInt(bits.join(''), 2);
}
