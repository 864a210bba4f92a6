import type { Duration, Size } from 'aws-cdk-lib';
import type { IConnectable, ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { ConnectorName } from '../core/databases/engines.ts';

export interface SluiceProps {
  /** What `--stack` takes, and the start of the state machines' names. Default: the stack's name. */
  readonly name?: string;
  /** Default: a new bucket, which is kept when the stack is deleted. */
  readonly bucket?: IBucket;
  /** Confines the stack to this part of the bucket. */
  readonly prefix?: string;
  /** The key of a new bucket, or the one that a given bucket already uses. */
  readonly encryptionKey?: IKey;
  /** Glue databases that runs may use, besides `default` and those that added jobs name. */
  readonly catalogDatabases?: string[];
  /** The key that the Glue catalog is encrypted with. */
  readonly catalogKey?: IKey;
  /** What Lake Formation governs. Whoever deploys must be allowed to grant it there. */
  readonly lakeFormation?: LakeFormationProps;
  /** The keys of links' secrets and of `secrets`. A secret that knows its own key needs no entry. */
  readonly secretKeys?: IKey[];

  /** Its subnets need a way to S3, Secrets Manager, Glue and EventBridge: NAT, or `vpcEndpoints`. */
  readonly vpc?: IVpc;
  readonly vpcSubnets?: SubnetSelection;
  /** The endpoints to make, for subnets with no NAT. Leave out those that the VPC has. */
  readonly vpcEndpoints?: VpcEndpoint[];
  /** Default: a new group, which may reach HTTPS and the links' ports. */
  readonly securityGroups?: ISecurityGroup[];
  /** A PEM file of certificate authorities to trust, besides Amazon RDS's and the public ones. */
  readonly caFile?: string;

  /** Your converters, checks, sources and sinks: the name that jobs use, and the path of a TypeScript or JavaScript file. */
  readonly modules?: Record<string, string>;
  /** Keys for the `hash` converter and secrets for your modules, by the name that jobs use. */
  readonly secrets?: Record<string, ISecret>;

  /** Default: 2 GiB, which is a little over one vCPU. */
  readonly workerMemory?: Size;
  /** The time that one Lambda gets. Default: 15 minutes, the most that Lambda allows. */
  readonly timeLimit?: Duration;
  /** The time that a whole run gets. Default: 3 days. */
  readonly runTimeout?: Duration;
  /** Default: one month. */
  readonly logRetention?: RetentionDays;
  /** Is told of every alarm. */
  readonly alarmTopic?: ITopic;
  /** Gets an event for each table that a run commits to. Default: the account's default bus. With false, none is sent. */
  readonly eventBus?: IEventBus | false;
}

export type VpcEndpoint = 's3' | 'secretsmanager' | 'glue' | 'events';

export interface LakeFormationProps {
  /** Databases that exist already. Runs may create tables in them, and change any of their tables. */
  readonly databases: string[];
  /** The registered places, as `s3://bucket/prefix`, under which those tables lie. */
  readonly locations?: string[];
}

export interface DatabaseLinkProps {
  readonly engine: ConnectorName;
  readonly host: string;
  /** Default: the engine's own. */
  readonly port?: number;
  readonly database: string;
  /** Holds `{"username": ..., "password": ...}`, as RDS writes it, or only the password. */
  readonly secret?: ISecret;
  /** In place of `secret`: IAM authentication to the instance, cluster or proxy with this id, such as `db-ABC123`. */
  readonly iamResourceId?: string;
  /** Default: the secret's. */
  readonly username?: string;
  /** Driver properties, as in a URL. `sslmode` is `verify-full` unless it is given here. */
  readonly parameters?: Record<string, string>;
  /** The most connections that all of the link's jobs hold at once: 3 or more. Default: no cap. */
  readonly maxConnections?: number;
  /** The instance, cluster or security group to open to the functions. */
  readonly allowAccessTo?: IConnectable;
}

export interface KafkaLinkProps {
  /** The bootstrap brokers, as `host:port,host:port`. */
  readonly brokers: string;
  /** The port to open to the functions. Default: those in `brokers`. */
  readonly port?: number;
  /** For SASL. Holds `{"username": ..., "password": ...}`, as MSK has it, or only the password. */
  readonly secret?: ISecret;
  /** Default: the secret's. */
  readonly username?: string;
  /** In place of `secret`: MSK's IAM access control. */
  readonly iam?: MskIamProps;
  /** Kafka's client properties. TLS is on, and a secret is for SCRAM-SHA-512, unless they say otherwise. */
  readonly parameters?: Record<string, string>;
  /** The cluster or security group to open to the functions. */
  readonly allowAccessTo?: IConnectable;
}

/** Each name may have `*` in it. */
export interface MskIamProps {
  readonly clusterArn: string;
  /** Default: all. */
  readonly readTopics?: string[];
  /** Default: none. */
  readonly writeTopics?: string[];
  /** Those whose offsets runs may set. Default: none. */
  readonly consumerGroups?: string[];
}

export interface SchemaRegistryLinkProps {
  /** Its URL. */
  readonly schemaRegistry: string;
  /** For basic authentication. Holds `{"username": ..., "password": ...}`, or only the password. */
  readonly secret?: ISecret;
  /** Default: the secret's. */
  readonly username?: string;
  /** The server or security group to open to the functions. */
  readonly allowAccessTo?: IConnectable;
}

export interface CatalogProps {
  /** A REST catalog's URL, or the ARN of an S3 table bucket. Jobs name the catalog by it. */
  readonly address: string;
  /** The name by which a REST catalog knows its warehouse. */
  readonly warehouse?: string;
  /** Holds a token, or `{"credential": "CLIENT:SECRET"}` for OAuth. */
  readonly secret?: ISecret;
  /** In place of `secret`: signs calls for this AWS service. Grant the functions what it asks for. */
  readonly signingName?: string;
}

export interface S3LinkProps {
  readonly bucket: IBucket;
  readonly prefix?: string;
  readonly readOnly?: boolean;
  /** The key that the bucket uses by default. Default: the bucket's own, if CDK knows it. */
  readonly encryptionKey?: IKey;
}

export interface JobOptions {
  /** `cron(0 2 * * ? *)`, `rate(1 hour)` or `at(2030-01-31T02:00:00)`. With none, the job runs when it is started. */
  readonly schedule?: string;
  /** The IANA zone of the schedule and of date placeholders. Default: the job's, or UTC. */
  readonly timeZone?: string;
  /** An alarm goes off after this long with no success: 5 minutes to 7 days, or false for none. Default: from the schedule. */
  readonly staleAfter?: Duration | false;
  /** For a sync from the log: an alarm goes off when the server holds this much log for it. Default: 5 GiB. */
  readonly logLimit?: Size;
  /** With false, the job has no alarms of its own. Default: true. */
  readonly alarms?: boolean;
}
