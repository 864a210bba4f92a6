import { accepted, type FlagGroup, works } from './flag.ts';

const BY_PROXY = 'The proxy leads to one instance.';
const OWN_REQUESTS = 'Sluice sizes its own requests.';

// prettier-ignore
export const CELL_FLAGS = { title: 'HBase and Accumulo', tools: ['import'], flags: {
  'hbase-table': works('TABLE', 'Write the rows to this HBase table, which may be NAMESPACE:TABLE.'),
  'column-family': works('FAMILY', 'The column family of the cells in HBase.'),
  'hbase-gateway': works('URL', "HBase's Thrift gateway. Default: SLUICE_HBASE_GATEWAY, or hbase-site.xml in HBASE_CONF_DIR."),
  'hbase-row-key': works('A,B', 'The columns of the row key. Default: that of --split-by, or else the primary key.'),
  'hbase-create-table': works('', 'Create the table and the column family if they are missing.'),
  'hbase-null-incremental-mode': works('delete|ignore', "Whether a NULL deletes its column's cell, or leaves the old value. Default: delete."),
  'hbase-bulkload': accepted('', 'The same cells are sent through the gateway, and no HFile is written.'),
  'trust-row-key': works('', 'Leave out the checks that no two rows share a row key.'),
  'accumulo-table': works('TABLE', 'Write the rows to this Accumulo table.'),
  'accumulo-column-family': works('FAMILY', 'The column family of the cells in Accumulo.'),
  'accumulo-proxy': works('URL', "Accumulo's proxy. Default: SLUICE_ACCUMULO_PROXY."),
  'accumulo-user': works('USER', 'The account in Accumulo.'),
  'accumulo-password': works('PASSWORD', 'Sets SLUICE_ACCUMULO_PASSWORD for this command.', { variable: 'SLUICE_ACCUMULO_PASSWORD' }),
  'accumulo-secret': works('ID', "A Secrets Manager secret, or file:PATH, that holds the account's password."),
  'accumulo-row-key': works('A,B', 'The columns of the row key. Default: that of --split-by, or else the primary key.'),
  'accumulo-visibility': works('TEXT', 'The visibility expression of every cell.'),
  'accumulo-create-table': works('', 'Create the table if it is missing.'),
  'accumulo-instance': accepted('NAME', BY_PROXY),
  'accumulo-zookeepers': accepted('HOSTS', BY_PROXY),
  'accumulo-batch-size': accepted('BYTES', OWN_REQUESTS),
  'accumulo-max-latency': accepted('MS', OWN_REQUESTS),
} } as const satisfies FlagGroup;
