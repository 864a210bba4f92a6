import { accepted, type Flag, refused, works } from './flag.ts';

export interface Property extends Flag {
  /** The first is the current name. A `*` stands for any text. */
  keys: string[];
}

function property(keys: string, flag: Flag, variable?: string): Property {
  return { keys: keys.split(' '), ...flag, variable };
}

const TRUE = { unless: /^true$/i };

/** The first match decides. */
// prettier-ignore
export const PROPERTIES = [
  property('fs.defaultFS fs.default.name', works('URL', 'The same as -fs.')),
  property('dfs.replication dfs.* hive.metastore.* fs.permissions.umask-mode', works('VALUE', 'Overrides the site files, for the addresses of HDFS and the metastore, and the form of new files.')),
  property('sqoop.metastore.client.autoconnect.url', works('URL', 'The same as --meta-connect.')),
  property('mapreduce.output.fileoutputformat.compress mapred.output.compress', works('BOOLEAN', 'Compress the files.')),
  property('mapreduce.output.fileoutputformat.compress.codec mapred.output.compression.codec', works('CODEC', 'The codec to do that with.')),
  property('parquet.compression', works('CODEC', 'The codec of Parquet files.')),
  property('avro.output.codec', works('CODEC', 'The codec of Avro files.')),
  property('fs.s3a.access.key fs.s3n.awsAccessKeyId fs.s3.awsAccessKeyId', works('ID', 'Sets AWS_ACCESS_KEY_ID for this command.'), 'AWS_ACCESS_KEY_ID'),
  property('fs.s3a.secret.key fs.s3n.awsSecretAccessKey fs.s3.awsSecretAccessKey', works('KEY', 'Sets AWS_SECRET_ACCESS_KEY for this command.'), 'AWS_SECRET_ACCESS_KEY'),
  property('fs.s3a.session.token', works('TOKEN', 'Sets AWS_SESSION_TOKEN for this command.'), 'AWS_SESSION_TOKEN'),
  property('fs.s3a.endpoint', works('HOST', 'Sets AWS_ENDPOINT_URL_S3 for this command.'), 'AWS_ENDPOINT_URL_S3'),
  property('fs.s3a.endpoint.region', works('REGION', 'Sets AWS_REGION for this command.'), 'AWS_REGION'),
  property('fs.s3*ncryption* fs.s3a.acl.default fs.s3.canned.acl', refused('', "Objects get the bucket's default encryption and access rules. Set them on the bucket.")),
  property('fs.s3a.assumed.role.* fs.s3a.bucket.* fs.s3a.proxy.*', refused('', "Access to S3 follows the AWS SDK's settings, such as AWS_PROFILE.")),
  property('mapreduce.output.basename', refused('', 'Data files are named part-m-00000 upward.', { unless: /^part$/ })),
  property('mapreduce.fileoutputcommitter.marksuccessfuljobs', refused('', '_SUCCESS is always written, so only true is accepted.', TRUE)),
  property('user.timezone', refused('', 'Instants are always written in UTC. Convert them in a --query. For files that are read, use --input-time-zone.', { unless: /^(Etc\/)?(UTC|GMT)$/ })),
  property('*.java.opts *.command-opts', refused('', 'JVM options are accepted unless they set user.timezone to a zone other than UTC. Convert instants in a --query. For files that are read, use --input-time-zone.', { unless: /^(?!.*user\.timezone=(?!(Etc\/)?(UTC|GMT)(["'\s]|$)))/s })),
  property('sqoop.bigdecimal.format.string', refused('', 'Decimals are never written with an exponent, so only true is accepted.', TRUE)),
  property('sqoop.avro.logical_types.decimal.enable sqoop.parquet.logical_types.decimal.enable', refused('', 'Decimals keep their type, so only true is accepted. For text, use --map-column-java COLUMN=String.', TRUE)),
  property('sqoop.metastore.client.record.password', refused('', 'Passwords are never saved. Use --password-file or --password-alias.', { unless: /^false$/i })),
  property('textinputformat.record.delimiter', refused('', 'Give the end of a line with --input-lines-terminated-by.', { unless: /^\r?\n$/ })),
  property('mapreduce.input.pathFilter.class mapred.input.pathFilter.class', refused('', 'No Java is loaded. Choose the files with a glob in --export-dir.')),
  property('sqoop.hbase.add.row.key', works('BOOLEAN', "In HBase, store the row key's columns as cells too.")),
  property('org.apache.sqoop.splitter.allow_text_splitter', accepted('', 'Text columns can always be split on.')),
  property('sqoop.avro.decimal_padding.enable', accepted('', "Decimals always have their column's scale.")),
  property('sqoop.export.records.per.statement sqoop.export.statements.per.transaction sqoop.mysql.export.*', accepted('', 'An export sizes its own statements and transactions.')),
  property('org.apache.sqoop.export.text.dump_data_on_error', accepted('', 'An error always names the line and the value.')),
  property('sqoop.metastore.server.* sqoop.metastore.client.*', accepted('', 'There is no metastore server.')),
  property('hadoop.security.credential.provider.path', accepted('', '--password-alias names a Secrets Manager secret.')),
  property('sqoop.* org.apache.sqoop.*', refused('', 'Sluice does not know this Sqoop property, which might change the result. Check its spelling, or remove it.')),
  property('*', accepted('', 'Queues, memory and other settings of a cluster have no meaning here.')),
];

export function findProperty(key: string): Property {
  const matches = (pattern: string): boolean =>
    new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`, 's').test(key);
  return PROPERTIES.find(({ keys }) => keys.some(matches)) as Property;
}
