import { Fn, Token } from 'aws-cdk-lib';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import { type DatabaseLink, parseLink } from '../core/home/links.ts';
import { parseKafkaAddress } from '../core/kafka/address.ts';
import { quoted, SluiceError } from '../core/support/errors.ts';
import { isEncryptedOrLocal } from '../core/support/http.ts';
import { allow } from './grants.ts';
import type { Handler } from './handlers.ts';
import { getSecretId, withStandIns } from './links.ts';
import type { KafkaLinkProps, SchemaRegistryLinkProps } from './props.ts';
import { listGrantees } from './rights.ts';

/** A link, and the ports that the functions must reach for it. */
interface Service {
  link: DatabaseLink;
  ports: number[];
}

const needs = (name: string, need: string) => new SluiceError('USAGE', `Link ${quoted(name)} needs ${need}.`);

export function toKafkaLink(name: string, props: KafkaLinkProps): Service {
  const { brokers, secret, username, iam, port } = props;
  if (secret && iam) throw needs(name, 'a secret or iam, and not both');
  if (
    iam &&
    !Token.isUnresolved(iam.clusterArn) &&
    !/^arn:[\w-]+:kafka:[^:]+:\d+:cluster\/[^/]+\/[^/]+$/.test(iam.clusterArn)
  )
    throw needs(name, 'the whole ARN of an MSK cluster, which ends in cluster/NAME/ID');
  if (Token.isUnresolved(brokers) && port === undefined)
    throw needs(name, 'a port, since its brokers are known only at deploy time');
  const parameters = {
    'security.protocol': secret || iam ? 'SASL_SSL' : 'SSL',
    ...((secret || iam) && { 'sasl.mechanism': iam ? 'AWS_MSK_IAM' : 'SCRAM-SHA-512' }),
    ...props.parameters,
  };
  const passwordSecret = secret && getSecretId(secret);
  const link = {
    name,
    connector: 'kafka',
    connect: `kafka://${brokers}`,
    username,
    passwordSecret,
    parameters,
  } as const;
  const url = withStandIns(link.connect);
  parseLink({ ...link, connect: url });
  const address = parseKafkaAddress({ url, parameters, username: secret && 'that of the secret' });
  return {
    link,
    ports: port === undefined ? [...new Set(address.brokers.map((broker) => broker.port))] : [port],
  };
}

export function toRegistryLink(
  name: string,
  { schemaRegistry: connect, secret, username }: SchemaRegistryLinkProps,
): Service {
  const link = {
    name,
    connector: 'schema-registry',
    connect,
    username,
    passwordSecret: secret && getSecretId(secret),
  } as const;
  // A digit alone would be taken for an IP address.
  const known = withStandIns(connect.replace('//$', '//x$'));
  if (!/^https?:\/\//.test(known) || !URL.canParse(known))
    throw needs(name, 'a URL that starts with https:// or http://');
  const url = new URL(known);
  parseLink({ ...link, connect: known });
  if (secret && !isEncryptedOrLocal(url)) throw needs(name, 'an https:// URL for its secret');
  return { link, ports: [Number(url.port) || (url.protocol === 'https:' ? 443 : 80)] };
}

/** What MSK's IAM access control asks for. Only the functions that run tasks may write. */
export function allowCluster(
  functions: Record<Handler, IGrantable>,
  iam: NonNullable<KafkaLinkProps['iam']>,
): void {
  const { clusterArn, readTopics = ['*'], writeTopics = [], consumerGroups = [] } = iam;
  const [account, cluster] = Fn.split(':cluster/', clusterArn, 2);
  const toArns = (kind: string, names: string[]) =>
    names.map((name) => `${account}:${kind}/${cluster}/${name}`);
  const grant = (right: 'cluster' | 'produce', actions: string[], arns: string[]): void => {
    for (const lambda of arns.length > 0 ? listGrantees(right, functions) : [])
      allow(lambda, 'kafka-cluster', actions, arns);
  };
  grant('cluster', ['Connect'], [clusterArn]);
  grant(
    'cluster',
    ['DescribeTopic', 'DescribeTopicDynamicConfiguration'],
    toArns('topic', [...readTopics, ...writeTopics]),
  );
  grant('cluster', ['ReadData'], toArns('topic', readTopics));
  grant('cluster', ['DescribeGroup', 'AlterGroup'], toArns('group', consumerGroups));
  grant('produce', ['WriteData'], toArns('topic', writeTopics));
  grant('produce', ['WriteDataIdempotently'], writeTopics.length > 0 ? [clusterArn] : []);
}
