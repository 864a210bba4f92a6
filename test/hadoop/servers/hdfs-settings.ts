import { REALM } from './kdc.ts';

export const NAME_SERVICE = 'lake';
export const STORE_PASSWORD = 'store-pa55word';

export interface NameNode {
  id: string;
  rpc: number;
  web: number;
}

interface Layout {
  directory: string;
  nameNodes: NameNode[];
  ports: { dataNode: number; httpFs: number };
  keytab?: string;
}

/** The site files of a cluster on loopback, by name. One with a keytab is secure. */
export function createSiteFiles({ directory, nameNodes, ports, keytab }: Layout) {
  const secret = `${directory}/conf/signature.secret`;
  const files = {
    'core-site.xml': {
      'fs.defaultFS':
        nameNodes.length > 1 ? `hdfs://${NAME_SERVICE}` : `hdfs://localhost:${nameNodes[0].rpc}`,
      'hadoop.tmp.dir': directory,
      'hadoop.security.group.mapping': 'org.apache.hadoop.security.NullGroupsMapping',
      'hadoop.http.authentication.signature.secret.file': secret,
      ...Object.fromEntries(
        ['hdfs', 'hive'].flatMap((user) =>
          ['hosts', 'users'].map((to) => [`hadoop.proxyuser.${user}.${to}`, '*']),
        ),
      ),
    },
    'hdfs-site.xml': {
      'dfs.replication': 1,
      'dfs.datanode.hostname': 'localhost',
      'dfs.datanode.address': '127.0.0.1:0',
      'dfs.datanode.ipc.address': '127.0.0.1:0',
      'dfs.heartbeat.interval': 1,
      'dfs.namenode.edits.noeditlogchannelflush': true,
      'dfs.namenode.safemode.min.datanodes': 1,
      'dfs.namenode.safemode.extension': 0,
      'dfs.namenode.redundancy.considerLoad': false,
      'dfs.namenode.acls.enabled': true,
      // So that a small directory has several pages.
      'dfs.ls.limit': 100,
    },
    'httpfs-site.xml': {
      'httpfs.http.hostname': 'localhost',
      'httpfs.http.port': ports.httpFs,
      'httpfs.hadoop.config.dir': `${directory}/conf`,
      'httpfs.authentication.signature.secret.file': secret,
    },
  };
  const protocol = keytab ? 'https' : 'http';
  Object.assign(files['hdfs-site.xml'], {
    [`dfs.datanode.${protocol}.address`]: `127.0.0.1:${ports.dataNode}`,
    ...(nameNodes.length > 1
      ? describePair(directory, nameNodes, protocol)
      : { [`dfs.namenode.${protocol}-address`]: `localhost:${nameNodes[0].web}` }),
  });
  if (!keytab) return files;
  const [principal, webPrincipal] = ['hdfs', 'HTTP'].map((service) => `${service}/localhost@${REALM}`);
  const spnego = (prefix: string) => ({
    [`${prefix}.authentication.type`]: 'kerberos',
    [`${prefix}.authentication.kerberos.principal`]: webPrincipal,
    [`${prefix}.authentication.kerberos.keytab`]: keytab,
  });
  Object.assign(files['core-site.xml'], {
    'hadoop.security.authentication': 'kerberos',
    'hadoop.http.filter.initializers': 'org.apache.hadoop.security.AuthenticationFilterInitializer',
    ...spnego('hadoop.http'),
  });
  Object.assign(files['hdfs-site.xml'], {
    'dfs.http.policy': 'HTTPS_ONLY',
    'dfs.block.access.token.enable': true,
    'dfs.data.transfer.protection': 'authentication',
    'dfs.namenode.kerberos.principal': principal,
    'dfs.namenode.keytab.file': keytab,
    'dfs.datanode.kerberos.principal': principal,
    'dfs.datanode.keytab.file': keytab,
    'dfs.web.authentication.kerberos.principal': webPrincipal,
    'dfs.web.authentication.kerberos.keytab': keytab,
  });
  Object.assign(files['httpfs-site.xml'], {
    'httpfs.ssl.enabled': true,
    ...spnego('httpfs'),
    ...spnego('httpfs.hadoop'),
    'httpfs.hadoop.authentication.kerberos.principal': principal,
  });
  const trust = (side: string) => ({
    [`ssl.${side}.truststore.location`]: `${directory}/trust.jks`,
    [`ssl.${side}.truststore.password`]: STORE_PASSWORD,
  });
  return {
    ...files,
    'ssl-client.xml': trust('client'),
    'ssl-server.xml': {
      ...trust('server'),
      'ssl.server.keystore.location': `${directory}/server.p12`,
      'ssl.server.keystore.type': 'pkcs12',
      'ssl.server.keystore.password': STORE_PASSWORD,
      'ssl.server.keystore.keypassword': STORE_PASSWORD,
    },
  };
}

function describePair(directory: string, nameNodes: NameNode[], protocol: string) {
  return {
    'dfs.nameservices': NAME_SERVICE,
    [`dfs.ha.namenodes.${NAME_SERVICE}`]: nameNodes.map(({ id }) => id).join(),
    ...Object.fromEntries(
      nameNodes.flatMap(({ id, rpc, web }) => [
        [`dfs.namenode.rpc-address.${NAME_SERVICE}.${id}`, `localhost:${rpc}`],
        [`dfs.namenode.${protocol}-address.${NAME_SERVICE}.${id}`, `localhost:${web}`],
      ]),
    ),
    [`dfs.client.failover.proxy.provider.${NAME_SERVICE}`]:
      'org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider',
    'dfs.namenode.shared.edits.dir': `file://${directory}/edits`,
  };
}
