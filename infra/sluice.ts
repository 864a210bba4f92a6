import { Duration, Lazy, RemovalPolicy, Stack, Token } from 'aws-cdk-lib';
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import { Connections, type IConnectable, Port, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct, DependencyGroup } from 'constructs';
import { jobFromArguments } from '../cli/job-from-arguments.ts';
import { tableName } from '../core/catalog/names.ts';
import { getMessage, quoted, SluiceError } from '../core/support/errors.ts';
import { checkName } from '../core/home/collection.ts';
import { isMetastore } from '../core/catalog/names.ts';
import { isRemote } from '../core/job/resources.ts';
import { parseWith } from '../core/job/problems.ts';
import { parseLastingJob } from '../core/job/parse.ts';
import { catalogSettings, type Job } from '../core/job/schema.ts';
import { chooseMachine, type StackManifest } from '../core/home/stack.ts';
import { listCatalogDatabases, checkJob, type Deployment } from '../functions/deployment.ts';
import { createEndpoints } from './endpoints.ts';
import { createFunctions } from './functions.ts';
import {
  allow,
  allowArea,
  allowCatalog,
  allowCatalogKey,
  allowDatabaseUser,
  allowEvents,
  allowSecret,
  allowSecretKey,
  allowTableBucket,
  formatNamedArn,
} from './grants.ts';
import type { Handler } from './handlers.ts';
import { createJobAlarms, type JobAlarms } from './job-alarms.ts';
import { allowCluster, toKafkaLink, toRegistryLink } from './kafka-links.ts';
import { Area, createBucket, expireAbandonedUploads } from './lake.ts';
import { grantInLakeFormation } from './lake-formation.ts';
import { getSecretId, getPort, toDatabaseLink } from './links.ts';
import { createMachines, type Machines } from './machines.ts';
import { createAlarm, createDashboard, createLostEventsAlarm, type Watch } from './monitoring.ts';
import type {
  CatalogProps,
  DatabaseLinkProps,
  JobOptions,
  KafkaLinkProps,
  S3LinkProps,
  SchemaRegistryLinkProps,
  SluiceProps,
} from './props.ts';
import { listGrantees } from './rights.ts';
import { createDeadLetterQueue, createSchedule, findOwnSchedule } from './schedule.ts';

/** The state machines, functions, bucket and monitoring that run Sluice jobs on AWS. */
export class Sluice extends Construct implements IConnectable {
  /** What `--stack` takes. */
  readonly name: string;
  readonly bucket: IBucket;
  readonly machines: Machines;
  readonly functions: Record<Handler, Lambda>;
  /** Goes off when any run fails. `addJob` gives each job's own. */
  readonly alarm: Alarm;
  /** Holds the firings of schedules that could not start a run. */
  readonly deadLetterQueue: IQueue;
  /** The functions' security groups; none outside a VPC. */
  readonly connections: Connections;

  readonly #deployment: Deployment;
  readonly #jobs = new Map<string, Job>();
  readonly #watch: Watch;
  readonly #home: Area;
  readonly #runTimeout: Duration;
  /** All that a run needs. Schedules come after it, so that none fires into a stack that is half deployed. */
  readonly #ready = new DependencyGroup();

  constructor(scope: Construct, id: string, props: SluiceProps = {}) {
    super(scope, id);
    const stack = Stack.of(this);
    const { vpc, timeLimit = Duration.minutes(15), runTimeout = Duration.days(3), secrets = {} } = props;
    const name = (this.name = checkedName(props.name ?? stack.stackName));
    if (timeLimit.toSeconds() > 900) throw new SluiceError('USAGE', "timeLimit is over Lambda's 15 minutes.");
    this.#runTimeout = runTimeout;
    this.bucket = props.bucket ?? createBucket(this, props.encryptionKey);
    const lake = new Area(this.bucket, props.prefix, props.encryptionKey);
    this.#home = lake.under('_sluice-home');
    const eventBus =
      props.eventBus === false
        ? undefined
        : (props.eventBus?.eventBusArn ??
          stack.formatArn({ service: 'events', resource: 'event-bus', resourceName: 'default' }));
    const deployment = (this.#deployment = {
      name,
      home: this.#home.location,
      filesystem: lake.location,
      links: [],
      readOnlyLinks: [],
      catalogDatabases: [],
      catalogs: [],
      secrets: Object.fromEntries(Object.entries(secrets).map(([key, secret]) => [key, getSecretId(secret)])),
      modules: Object.keys(props.modules ?? {}),
      jobs: [],
      eventBus,
      timeLimitMs: timeLimit.toMilliseconds(),
    });

    const securityGroups =
      props.securityGroups ?? (vpc && [new SecurityGroup(this, 'Group', { vpc, allowAllOutbound: false })]);
    this.connections = new Connections({ securityGroups });
    this.connections.allowToAnyIpv4(Port.HTTPS, 'S3, Glue and Secrets Manager');
    createEndpoints(this, props);
    const logs = {
      retention: props.logRetention ?? RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.DESTROY,
    };
    const logGroup = new LogGroup(this, 'Logs', logs);
    const settings = { ...props, name, timeLimit, logGroup, securityGroups };
    const deploymentJson = lazyJson(() => deployment);
    this.functions = createFunctions(this, { ...settings, deploymentJson });
    this.machines = createMachines(this, {
      name,
      runTimeout,
      functions: this.functions,
      // Under this prefix, Step Functions needs no entry of its own in the account's size-limited log policy.
      logGroup: new LogGroup(this, 'MachineLogs', {
        ...logs,
        logGroupName: `/aws/vendedlogs/states/${name}`,
      }),
      manifestJson: lazyJson(() => this.#manifest()),
    });
    const watch = (this.#watch = { name, topic: props.alarmTopic });
    this.alarm = createAlarm(this, watch, this.machines);
    this.deadLetterQueue = createDeadLetterQueue(this, watch);
    createDashboard(this, this, logGroup);

    this.#grantWriting(lake);
    for (const lambda of Object.values(this.functions)) allowArea(lambda, this.#home.under('runs'), 'keep');
    this.#grantCatalogs(props);
    if (eventBus !== undefined) {
      for (const lambda of listGrantees('events', this.functions)) allowEvents(lambda, eventBus);
      createLostEventsAlarm(this, watch);
    }
    const secretRight = deployment.modules.length > 0 ? 'moduleSecret' : 'hashKey';
    for (const secret of Object.values(secrets))
      for (const lambda of listGrantees(secretRight, this.functions)) allowSecret(lambda, secret);
    for (const key of props.secretKeys ?? [])
      for (const lambda of Object.values(this.functions)) allowSecretKey(lambda, key);
    this.#ready.add(...this.node.children);
    this.node.addValidation({ validate: () => this.#problems() });
  }

  /** Lets jobs reach a database, a Kafka cluster, a schema registry or another bucket, by this name. */
  addLink(
    name: string,
    props: DatabaseLinkProps | KafkaLinkProps | SchemaRegistryLinkProps | S3LinkProps,
  ): void {
    checkName('link', name);
    const { links, readOnlyLinks } = this.#deployment;
    if (links.some((link) => link.name === name)) throw twice('link', name);
    if ('bucket' in props) {
      const area = new Area(props.bucket, props.prefix, props.encryptionKey);
      links.push({ name, connector: 's3', location: area.location });
      if (!props.readOnly) return this.#grantWriting(area);
      readOnlyLinks.push(name);
      for (const lambda of listGrantees('readOnlyPlace', this.functions)) allowArea(lambda, area, 'read');
      return;
    }
    if ('brokers' in props || 'schemaRegistry' in props) {
      const { link, ports } = 'brokers' in props ? toKafkaLink(name, props) : toRegistryLink(name, props);
      links.push(link);
      if (props.secret)
        for (const lambda of listGrantees('cluster', this.functions)) allowSecret(lambda, props.secret);
      if ('brokers' in props && props.iam) allowCluster(this.functions, props.iam);
      for (const port of ports) this.#openPort(name, Port.tcp(port), props.allowAccessTo);
      return;
    }
    links.push(toDatabaseLink(name, props));
    const { secret, iamResourceId, username, allowAccessTo } = props;
    for (const lambda of listGrantees('database', this.functions)) {
      if (secret) allowSecret(lambda, secret);
      if (iamResourceId && username) allowDatabaseUser(lambda, this, iamResourceId, username);
    }
    this.#openPort(name, Port.tcp(getPort(props)), allowAccessTo);
  }

  #openPort(name: string, port: Port, allowAccessTo: IConnectable | undefined): void {
    if (!allowAccessTo) return this.connections.allowToAnyIpv4(port, 'A Sluice link');
    if (!this.functions.worker.isBoundToVpc)
      throw new SluiceError('USAGE', `Link ${quoted(name)} has allowAccessTo, so the construct needs a vpc.`);
    this.connections.allowTo(allowAccessTo, port, 'A Sluice link');
    // CDK keeps each rule under one of the two groups, in this stack.
    const groups = [...this.connections.securityGroups, ...allowAccessTo.connections.securityGroups];
    this.#ready.add(...groups.filter((group) => Stack.of(group) === Stack.of(this)));
  }

  /** Lets jobs keep Iceberg tables in a REST catalog or an S3 table bucket. A REST catalog's files need a link too. */
  addCatalog({ secret, ...props }: CatalogProps): void {
    const catalog = { ...props, secret: secret && getSecretId(secret) };
    const { address } = catalog;
    if (!Token.isUnresolved(address) && !isRemote(parseWith(catalogSettings, catalog, 'The catalog')))
      throw new SluiceError(
        'USAGE',
        `The catalog ${quoted(address)} needs no entry.`,
        "Give a REST catalog's URL or a table bucket's ARN.",
      );
    this.#deployment.catalogs.push(catalog);
    const committers = listGrantees('commit', this.functions);
    if (secret) for (const lambda of committers) allowSecret(lambda, secret);
    if (isMetastore(catalog)) {
      for (const port of new Set(address.split(',').map((each) => /:(\d+)\/?$/.exec(each)?.[1] ?? 9083)))
        this.connections.allowToAnyIpv4(Port.tcp(Number(port)), 'A Sluice catalog');
      return;
    }
    if (address.startsWith('http')) {
      const port = Token.isUnresolved(address) ? '' : new URL(address).port;
      if (port) this.connections.allowToAnyIpv4(Port.tcp(Number(port)), 'A Sluice catalog');
      return;
    }
    for (const right of ['stage', 'commit'] as const)
      for (const lambda of listGrantees(right, this.functions)) allowTableBucket(lambda, address, right);
  }

  /** Adds a job, given as JSON or as Sqoop's arguments: `['import', '--link', 'shop', '--table', 'orders']`. */
  addJob(name: string, job: Job | string[], options: JobOptions = {}): JobAlarms {
    const { timeZone } = options;
    checkName('job', name);
    if (this.#jobs.has(name)) throw twice('job', name);
    try {
      const given = Array.isArray(job) ? jobFromArguments(job) : job;
      const parsed = parseLastingJob({ ...given, name, ...(timeZone && { timeZone }) });
      const schedule = options.schedule ?? findOwnSchedule(parsed);
      const target = { machine: this.machines[chooseMachine(parsed)], deadLetterQueue: this.deadLetterQueue };
      if (schedule !== undefined)
        createSchedule(this, target, parsed, schedule).node.addDependency(this.#ready);
      for (const database of listCatalogDatabases(parsed)) this.#grantCatalog(database);
      this.#jobs.set(name, parsed);
      this.#deployment.jobs.push(name);
      return createJobAlarms(this, this.#watch, parsed, { ...options, schedule });
    } catch (cause) {
      throw new SluiceError('USAGE', `Job ${quoted(name)}: ${getMessage(cause)}`, { cause });
    }
  }

  /** Lets a principal start, watch and stop runs, as `--stack` and the client do. */
  grantRun(grantee: IGrantable, { exports = true } = {}): void {
    const all = Object.values(this.machines);
    const toArn = (machine: Machines['import']): string => machine.stateMachineArn;
    const toExecutionsArn = (machine: Machines['import']): string =>
      formatNamedArn(this, 'states', 'execution', `${machine.stateMachineName}:*`);
    const startable = exports ? all : [this.machines.import];
    allow(grantee, 'states', ['ListStateMachines'], ['*']);
    allow(grantee, 'states', ['DescribeStateMachine'], all.map(toArn));
    allow(grantee, 'states', ['DescribeExecution'], all.map(toExecutionsArn));
    allow(grantee, 'states', ['StartExecution'], startable.map(toArn));
    allow(grantee, 'states', ['StopExecution'], startable.map(toExecutionsArn));
    for (const part of ['runs', 'running', 'job-records', 'checkpoints'])
      allowArea(grantee, this.#home.under(part), 'read');
  }

  #grantWriting(area: Area): void {
    for (const right of ['stage', 'commit'] as const)
      for (const lambda of listGrantees(right, this.functions)) allowArea(lambda, area, right);
    expireAbandonedUploads(this, area, this.#runTimeout);
  }

  #grantCatalogs({ catalogDatabases = [], catalogKey, lakeFormation }: SluiceProps): void {
    const committers = listGrantees('commit', this.functions);
    const databases = lakeFormation?.databases.map(databaseName) ?? [];
    for (const database of ['default', ...catalogDatabases, ...databases]) this.#grantCatalog(database);
    if (catalogKey) for (const lambda of committers) allowCatalogKey(lambda, catalogKey);
    const roles = committers.map(({ role }) => role!);
    if (lakeFormation) grantInLakeFormation(this, roles, { ...lakeFormation, databases });
  }

  #grantCatalog(given: string): void {
    const database = databaseName(given);
    if (this.#deployment.catalogDatabases.includes(database)) return;
    this.#deployment.catalogDatabases.push(database);
    for (const lambda of listGrantees('commit', this.functions)) allowCatalog(lambda, this, database);
  }

  #manifest(): StackManifest {
    const { home, links } = this.#deployment;
    return { formatVersion: 1, home, links, jobs: Object.fromEntries(this.#jobs) };
  }

  /** Checked last, so that jobs and links may be added in any order. */
  #problems(): string[] {
    return [...this.#jobs].flatMap(([name, job]) => {
      try {
        checkJob(this.#deployment, job);
        return [];
      } catch (error) {
        return `Job ${quoted(name)}: ${(error as Error).message}`;
      }
    });
  }
}

/** CloudFormation has its own uses for `${...}`, so a job's date placeholders are hidden in JSON escapes. */
function lazyJson(value: () => object): string {
  return Lazy.string({ produce: () => JSON.stringify(value()).replace(/\$(?=\{(?!Token\[))/g, '\\u0024') });
}

function databaseName(given: string): string {
  return tableName({ database: given, name: 'any' }).database;
}

function checkedName(name: string): string {
  if (!Token.isUnresolved(name) && /^[\w-]{1,73}$/.test(name)) return name;
  throw new SluiceError('USAGE', 'Give the Sluice construct a name of up to 73 letters, digits, - and _.');
}

function twice(kind: string, name: string): SluiceError {
  return new SluiceError('USAGE', `The ${kind} ${quoted(name)} is added twice.`, 'Give each its own name.');
}
