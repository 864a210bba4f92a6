import { App, CfnParameter, Stack } from 'aws-cdk-lib';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { expect, test } from 'vitest';
import { HANDLERS } from '../../../infra/handlers.ts';
import { allowCluster, toKafkaLink, toRegistryLink } from '../../../infra/kafka-links.ts';

const stack = new Stack(new App(), 'lake');
const secret = Secret.fromSecretNameV2(stack, 'Secret', 'events');
const later = new CfnParameter(stack, 'Later').valueAsString;

test('a link has TLS on, and opens the ports of its brokers or its registry', () => {
  expect(toKafkaLink('l', { brokers: 'a:9096,b:9096,c:9097', secret })).toMatchObject({
    link: { parameters: { 'security.protocol': 'SASL_SSL', 'sasl.mechanism': 'SCRAM-SHA-512' } },
    ports: [9096, 9097],
  });
  expect(toKafkaLink('l', { brokers: later, port: 9094 })).toMatchObject({
    link: { parameters: { 'security.protocol': 'SSL' } },
    ports: [9094],
  });
  expect(toRegistryLink('l', { schemaRegistry: `https://${later}:8081`, secret }).ports).toEqual([8081]);
});

test.for([
  [{ brokers: later }, /needs a port/],
  [{ brokers: 'a', secret, iam: { clusterArn: later } }, /not both/],
  [{ brokers: 'a', iam: { clusterArn: 'events' } }, /whole ARN/],
  [{ brokers: 'a', parameters: { 'sasl.password': 'x' } }, /cannot hold a password/],
  [{ brokers: 'a', parameters: { 'sasl.mechanism': 'PLAIN' } }, /no account/],
  [{ schemaRegistry: 'http://schemas', secret }, /https/],
])('link %# is refused when the app is synthesized', ([props, reason]) => {
  expect(() => ('brokers' in props ? toKafkaLink : toRegistryLink)('l', props)).toThrow(reason);
});

test("by default a cluster's topics may only be read, even where its ARN is known only at deploy time", () => {
  const role = new Role(stack, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  allowCluster(Object.fromEntries(HANDLERS.map((handler) => [handler, role])), { clusterArn: later });
  const policy = JSON.stringify(stack.resolve(role.node.findChild('DefaultPolicy').document));
  expect(new Set(policy.match(/(?<=kafka-cluster:)\w+/g))).toEqual(
    new Set(['Connect', 'DescribeTopic', 'DescribeTopicDynamicConfiguration', 'ReadData']),
  );
  expect(policy).toMatch(/Fn::Split.*":topic\/"/);
});
