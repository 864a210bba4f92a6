import { findCluster, toOrigin } from '../../hadoop/addresses.ts';
import { getHadoopSettings, getSimpleUser } from '../../hadoop/settings.ts';
import { fromFailure, quoted, setting, SluiceError } from '../../support/errors.ts';
import { resolveUnder } from '../keys.ts';
import type { StoreKind } from '../store.ts';
import { HDFS_TRAITS } from './traits.ts';

/** A place on a cluster that the site files describe is spelled `hdfs://`, as that cluster's engines want it. */
export const hdfsKind: StoreKind = {
  traits: HDFS_TRAITS,

  resolve({ text, authority, path }) {
    const scheme = text.slice(0, text.indexOf(':')).toLowerCase();
    const root = scheme === 'hdfs' ? findHdfsRoot(text, authority) : findWebRoot(text, scheme, authority);
    return resolveUnder(root, path);
  },

  workingDirectory() {
    const home = getHadoopSettings()?.home ?? `/user/${getSimpleUser()}`;
    if (typeof home === 'string') return home;
    throw fromFailure(home);
  },

  open: async (location) => new (await import('./store.ts')).HdfsStore(location),
};

function findHdfsRoot(text: string, authority: string): string {
  const { filesystem = '', clusters = [] } = getHadoopSettings() ?? {};
  const cluster = findCluster(authority || (/^hdfs:\/\/([^/]*)/i.exec(filesystem)?.[1] ?? ''));
  if (cluster) return `hdfs://${cluster.authority}`;
  if (clusters.length > 0) {
    const known = clusters.map((each) => `hdfs://${each.authority}`).join(', ');
    const problem = `${quoted(text)} is on no cluster that the site files describe: they have ${known}.`;
    throw new SluiceError('USAGE', problem, "Use that name, or the NameNode's webhdfs://HOST:PORT.");
  }
  const places = ['webhdfs://HOST:PORT', 's3://BUCKET', 'file:///DIRECTORY'].map((url) => setting('fs', url));
  throw new SluiceError(
    'USAGE',
    `No site files describe the HDFS of ${quoted(text)}.`,
    `Set HADOOP_CONF_DIR. Or say where its path lives with ${places[0]}, ${places[1]} or ${places[2]}, or set SLUICE_FS.`,
  );
}

function findWebRoot(text: string, scheme: string, authority: string): string {
  const origin = toOrigin(`${scheme}://${authority}`);
  if (!origin)
    throw new SluiceError('USAGE', `${quoted(text)} names no host.`, `Write ${scheme}://HOST:PORT/PATH.`);
  // Only by the same protocol, so that whoever asks for TLS gets it.
  const protocol = origin.slice(0, origin.indexOf('/'));
  const cluster = getHadoopSettings()?.clusters.find(
    ({ authority: name, origins }) =>
      origins.includes(origin) ||
      (name === authority && !name.includes(':') && origins[0].startsWith(protocol)),
  );
  return cluster ? `hdfs://${cluster.authority}` : origin.replace(/^\w+/, scheme);
}
