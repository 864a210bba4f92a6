import * as z from 'zod';
import { REGISTRY_ADDRESS } from '../kafka/url.ts';

const name = z.string().min(1);

export const kafkaSourceKeys = {
  topics: z
    .array(name)
    .min(1)
    .optional()
    .describe('With a Kafka cluster, the topics to read, as names or globs.'),
  kafka: z
    .strictObject({
      valueFormat: z
        .enum(['json', 'avro', 'text', 'bytes'])
        .optional()
        .describe('Default: `json`, or `avro` if there is a schema registry.'),
      schemaRegistry: z
        .string()
        .regex(REGISTRY_ADDRESS, 'must be a URL with no account or query, or the name of a link')
        .optional()
        .describe("A schema registry's URL, or the name of its link."),
      valueSchema: z.record(name, name).optional().describe("The types of some of the values' fields."),
      startAt: name
        .optional()
        .describe('Where a first run starts: `earliest`, `latest` or a time. Default: `earliest`.'),
      maxRecords: z
        .number()
        .int()
        .positive()
        .optional()
        .describe('The most records that one run reads into a table.'),
      consumerGroup: name.optional().describe('A group whose offsets are set after each commit.'),
      acceptLost: z
        .boolean()
        .optional()
        .describe('Go on although Kafka has removed records that no run has read.'),
    })
    .optional(),
};
