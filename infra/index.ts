export type { Job } from '../core/job/schema.ts';
export type { JobAlarms } from './job-alarms.ts';
export type {
  CatalogProps,
  DatabaseLinkProps,
  JobOptions,
  KafkaLinkProps,
  LakeFormationProps,
  MskIamProps,
  S3LinkProps,
  SchemaRegistryLinkProps,
  SluiceProps,
  VpcEndpoint,
} from './props.ts';
export { Sluice } from './sluice.ts';
export { stackFromConfig } from './config.ts';
