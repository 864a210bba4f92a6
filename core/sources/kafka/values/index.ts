import { indexOfField } from '../../../batch/types.ts';
import { parseSchema, type Schema } from '../../../formats/avro/stored-schema.ts';
import type { KafkaSourceSettings } from '../../../job/kafka-source.ts';
import { openSchemaRegistry } from '../../../kafka/schema-registry.ts';
import type { Context } from '../../../runner/context.ts';
import { getMessage, hasCode } from '../../../support/errors.ts';
import { createAvroFormat, type FindSchema } from './avro.ts';
import { nameColumn, type ValueFormat } from './format.ts';
import { createJsonFormat } from './json.ts';
import { createKeyFormat } from './key.ts';
import { createPlainFormat } from './plain.ts';

/** The two parts of a record that are decoded. */
export const PARTS = ['value', 'key'] as const;
export type ByPart<Item> = Record<(typeof PARTS)[number], Item>;

export async function openFormats(
  { columns, kafka = {} }: KafkaSourceSettings['from'],
  context: Context,
): Promise<ByPart<ValueFormat>> {
  const { schemaRegistry, valueFormat = schemaRegistry ? 'avro' : 'json' } = kafka;
  const findSchema = schemaRegistry ? await openSchemas(schemaRegistry, context) : undefined;
  const listed = columns?.map((name) => ({ name }));
  const isWanted = (key: string): boolean => !listed || indexOfField(listed, nameColumn(key, []).name) >= 0;
  const open = {
    json: () => createJsonFormat(isWanted),
    avro: () => createAvroFormat(findSchema!, isWanted),
    text: () => createPlainFormat('string', isWanted),
    bytes: () => createPlainFormat('binary', isWanted),
  };
  return { value: open[valueFormat](), key: createKeyFormat(findSchema) };
}

async function openSchemas(name: string, context: Context): Promise<FindSchema> {
  const registry = await openSchemaRegistry(name, context);
  const schemas = new Map<number, Schema | string>();
  const read = async (id: number): Promise<Schema | string> => {
    const found = await registry.getSchema(id).catch((error: unknown) => {
      if (!hasCode(error, 'NOT_FOUND')) throw error;
    });
    if (!found)
      return `the registry at ${registry.url} has no schema ${id}. Check that it is the topic's own.`;
    if (found.type !== 'AVRO') return `its schema ${id} is of the type ${found.type}, and not Avro.`;
    try {
      const named = new Map<string, Schema>();
      return [...found.references, found.schema].map((text) => parseSchema(JSON.parse(text), named)).at(-1)!;
    } catch (error) {
      return `the registry's schema ${id} cannot be used: ${getMessage(error)}.`;
    }
  };
  return async (id) => schemas.get(id) ?? schemas.set(id, await read(id)).get(id)!;
}
