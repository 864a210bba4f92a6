import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { Annotations, CfnOutput, Duration, Size, Stack } from 'aws-cdk-lib';
import { type ISubnet, SecurityGroup, Subnet, Vpc } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { z } from 'zod';
import { CONNECTOR_NAMES } from '../core/databases/engines.ts';
import { getMessage, SluiceError } from '../core/support/errors.ts';
import { catalogSettings, type Job } from '../core/job/schema.ts';
import type { SluiceProps } from './props.ts';
import { Sluice } from './sluice.ts';

const text = z.string().trim().min(1);
const named = <T extends z.ZodType>(value: T) => z.record(z.string(), value);

const databaseLink = z.strictObject({
  engine: z.enum(CONNECTOR_NAMES),
  host: text,
  port: z.number().int().optional(),
  database: text,
  secret: text.optional(),
  iamResourceId: text.optional(),
  username: text.optional(),
  parameters: named(z.string()).optional(),
  maxConnections: z.number().int().optional(),
  securityGroupId: text.optional(),
});

const service = databaseLink.pick({ secret: true, username: true, securityGroupId: true });
const globs = z.array(text).optional();
const kafkaLink = service.extend({
  brokers: text,
  port: z.number().int().optional(),
  iam: z
    .strictObject({ clusterArn: text, readTopics: globs, writeTopics: globs, consumerGroups: globs })
    .optional(),
  parameters: named(z.string()).optional(),
});

// IAM ignores an alias where it expects a key, so a grant to one would deploy and then be denied.
const keyArn = text.regex(/^arn:[^:]+:kms:[^:]+:\d+:key\//, "Give the key's own ARN, which ends in key/ID");

const vpcSchema = z
  .strictObject({
    id: text,
    subnetIds: z.array(text).min(1),
    endpoints: z.array(z.enum(['s3', 'secretsmanager', 'glue', 'events'])).optional(),
    routeTableIds: z.array(text).default([]),
  })
  .refine(
    ({ subnetIds, endpoints, routeTableIds }) =>
      !endpoints?.includes('s3') || routeTableIds.length === subnetIds.length,
    {
      path: ['routeTableIds'],
      error: "The s3 endpoint needs each subnet's route table, in the order of subnetIds",
    },
  );

const configSchema = z.strictObject({
  name: text,
  bucket: text.optional(),
  prefix: text.optional(),
  encryptionKeyArn: keyArn.optional(),
  catalogDatabases: z.array(text).optional(),
  catalogs: z.array(catalogSettings).default([]),
  catalogKeyArn: keyArn.optional(),
  lakeFormation: z.strictObject({ databases: z.array(text), locations: z.array(text).optional() }).optional(),
  secretKeyArns: z.array(keyArn).optional(),
  vpc: vpcSchema.optional(),
  caFile: text.optional(),
  modules: named(text).optional(),
  secrets: named(text).optional(),
  workerMemoryMb: z.number().int().min(512).max(10240).optional(),
  alarmTopicArn: text.optional(),
  eventBusArn: text.or(z.literal(false)).optional(),
  links: named(databaseLink).default({}),
  kafka: named(kafkaLink).default({}),
  schemaRegistries: named(service.extend({ schemaRegistry: text })).default({}),
  buckets: named(
    z.strictObject({
      bucket: text,
      prefix: text.optional(),
      readOnly: z.boolean().optional(),
      encryptionKeyArn: keyArn.optional(),
    }),
  ).default({}),
  jobs: named(
    z.strictObject({
      // addJob checks it, with better messages than a union's.
      job: z.custom<Job | string[]>((job) => job instanceof Object, 'Give a job, or a list of arguments'),
      schedule: text.optional(),
      timeZone: text.optional(),
      staleAfterMinutes: z.number().int().positive().or(z.literal(false)).optional(),
      logLimitMb: z.number().int().positive().optional(),
      alarms: z.boolean().optional(),
    }),
  ).default({}),
});

type Config = z.infer<typeof configSchema>;

/** A stack with one Sluice construct, as a JSON file describes it. It refers to resources by id, and looks nothing up. */
export function stackFromConfig(app: Construct, path: string): Stack {
  const config = readConfig(path);
  const stack = new Stack(app, config.name);
  const sluice = new Sluice(stack, 'Sluice', createProps(stack, config, dirname(path)));
  const links = [
    ...Object.entries(config.links),
    ...Object.entries(config.kafka),
    ...Object.entries(config.schemaRegistries),
  ];
  for (const [name, { secret, securityGroupId, ...link }] of links) {
    sluice.addLink(name, {
      ...link,
      secret: given(secret, (id) => importSecret(stack, `Link ${name}`, id)),
      allowAccessTo: given(securityGroupId, (id) =>
        SecurityGroup.fromSecurityGroupId(stack, `Group ${name}`, id),
      ),
    });
  }
  for (const [name, { bucket, encryptionKeyArn, ...link }] of Object.entries(config.buckets)) {
    sluice.addLink(name, {
      ...link,
      bucket: Bucket.fromBucketName(stack, `Bucket ${name}`, bucket),
      encryptionKey: given(encryptionKeyArn, (arn) => Key.fromKeyArn(stack, `Bucket key ${name}`, arn)),
    });
  }
  for (const [at, { secret, ...catalog }] of config.catalogs.entries())
    sluice.addCatalog({
      ...catalog,
      secret: given(secret, (id) => importSecret(stack, `Catalog ${at}`, id)),
    });
  for (const [name, { job, staleAfterMinutes, logLimitMb, ...options }] of Object.entries(config.jobs))
    sluice.addJob(name, job, {
      ...options,
      staleAfter: staleAfterMinutes !== false && given(staleAfterMinutes, Duration.minutes),
      logLimit: given(logLimitMb, Size.mebibytes),
    });
  new CfnOutput(stack, 'BucketName', { value: sluice.bucket.bucketName });
  return stack;
}

function readConfig(path: string): Config {
  let parsed;
  try {
    parsed = configSchema.safeParse(
      JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path))),
    );
  } catch (cause) {
    throw new SluiceError('USAGE', `Cannot read ${path} as JSON in UTF-8: ${getMessage(cause)}`, { cause });
  }
  if (!parsed.success)
    throw new SluiceError('USAGE', `${path} is not valid:\n${z.prettifyError(parsed.error)}`);
  return parsed.data;
}

function createProps(stack: Stack, config: Config, directory: string): SluiceProps {
  const { vpc, eventBusArn } = config;
  return {
    bucket: given(config.bucket, (name) => Bucket.fromBucketName(stack, 'Bucket', name)),
    prefix: config.prefix,
    encryptionKey: given(config.encryptionKeyArn, (arn) => Key.fromKeyArn(stack, 'Key', arn)),
    catalogDatabases: config.catalogDatabases,
    catalogKey: given(config.catalogKeyArn, (arn) => Key.fromKeyArn(stack, 'Catalog key', arn)),
    lakeFormation: config.lakeFormation,
    secretKeys: config.secretKeyArns?.map((arn, at) => Key.fromKeyArn(stack, `Key ${at} of secrets`, arn)),
    vpc:
      vpc &&
      Vpc.fromVpcAttributes(stack, 'Vpc', { vpcId: vpc.id, availabilityZones: stack.availabilityZones }),
    vpcSubnets: vpc && {
      subnets: vpc.subnetIds.map((id, at) => importSubnet(stack, id, vpc.routeTableIds[at])),
    },
    vpcEndpoints: vpc?.endpoints,
    caFile: given(config.caFile, (file) => resolve(directory, file)),
    modules: mapValues(config.modules, (file) => resolve(directory, file)),
    secrets: mapValues(config.secrets, (id, name) => importSecret(stack, `Secret ${name}`, id)),
    workerMemory: given(config.workerMemoryMb, Size.mebibytes),
    alarmTopic: given(config.alarmTopicArn, (arn) => Topic.fromTopicArn(stack, 'Topic', arn)),
    eventBus:
      eventBusArn !== false && given(eventBusArn, (arn) => EventBus.fromEventBusArn(stack, 'Bus', arn)),
  };
}

function importSubnet(stack: Stack, id: string, routeTableId: string | undefined): ISubnet {
  const subnet = Subnet.fromSubnetAttributes(stack, id, { subnetId: id, routeTableId });
  Annotations.of(subnet).acknowledgeWarning('@aws-cdk/aws-ec2:noSubnetRouteTableId', 'No route is changed.');
  return subnet;
}

function importSecret(stack: Stack, id: string, nameOrArn: string): ISecret {
  return nameOrArn.startsWith('arn:')
    ? Secret.fromSecretCompleteArn(stack, id, nameOrArn)
    : Secret.fromSecretNameV2(stack, id, nameOrArn);
}

function given<T, R>(value: T | undefined, make: (value: T) => R): R | undefined {
  return value === undefined ? undefined : make(value);
}

function mapValues<R>(record: Record<string, string> | undefined, make: (value: string, name: string) => R) {
  return (
    record && Object.fromEntries(Object.entries(record).map(([name, value]) => [name, make(value, name)]))
  );
}
