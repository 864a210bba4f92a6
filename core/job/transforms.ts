import * as z from 'zod';

const name = z.string().min(1);
const columns = z.array(name).min(1);
const value = z.union([z.string(), z.number(), z.boolean()]);
const typeName = name.describe('Such as `int64`, `decimal(9,2)`, `timestamp` or `string`.');
const onFail = z
  .enum(['fail', 'drop', 'quarantine'])
  .optional()
  .describe('What becomes of a bad row. Default: `fail`.');
const userModule = {
  module: name.describe("A file's path; on a stack, the name that it was deployed under."),
  options: z.record(z.string(), z.unknown()).optional(),
};

const converter = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('select'), columns }),
  z.strictObject({ type: z.literal('drop'), columns }),
  z.strictObject({ type: z.literal('rename'), columns: z.record(name, name) }),
  z.strictObject({ type: z.literal('cast'), columns: z.record(name, typeName), onFail }),
  z.strictObject({
    type: z.literal('filter'),
    column: name,
    operator: z.enum(['=', '!=', '<', '<=', '>', '>=', 'in', 'not-in', 'is-null', 'not-null']),
    value: z.union([value, z.array(value)]).optional(),
  }),
  z.strictObject({
    type: z.literal('constant'),
    column: name,
    value: value.nullable(),
    as: typeName.optional(),
  }),
  z.strictObject({ type: z.literal('run'), column: name, value: z.enum(['id', 'time', 'date']) }),
  z.strictObject({
    type: z.literal('redact'),
    columns,
    with: value.nullable().optional().describe('Default: NULL.'),
  }),
  z.strictObject({
    type: z.literal('hash'),
    columns,
    secret: name.describe('The secret that holds the key.'),
  }),
  z.strictObject({
    type: z.literal('one-line'),
    with: z.string().optional().describe('What each LF, CR and ^A in a string becomes. Default: nothing.'),
  }),
  z.strictObject({
    type: z.literal('json'),
    column: name,
    fields: z.array(z.strictObject({ name, path: name.optional(), as: typeName.optional() })).min(1),
    onFail,
  }),
  z.strictObject({ type: z.literal('module'), ...userModule }),
]);

const check = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('not-null'), column: name, onFail }),
  z.strictObject({
    type: z.literal('range'),
    column: name,
    min: value.optional(),
    max: value.optional(),
    onFail,
  }),
  z.strictObject({ type: z.literal('pattern'), column: name, pattern: name, onFail }),
  z.strictObject({ type: z.literal('one-of'), column: name, values: z.array(value).min(1), onFail }),
  z.strictObject({ type: z.literal('module'), ...userModule, onFail }),
]);

/** What happens to rows between the read and the write: the converters in order, then the checks. */
export const transforms = z.strictObject({
  converters: z.array(converter).optional(),
  checks: z.array(check).optional(),
});

export type Transforms = z.infer<typeof transforms>;
export type ConverterSettings<Type = string> = z.infer<typeof converter> & { type: Type };
export type CheckSettings = z.infer<typeof check>;
export type OnFail = z.infer<typeof onFail>;
