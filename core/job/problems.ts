import type * as z from 'zod';
import { quoted, SluiceError } from '../support/errors.ts';

/** Checks a value against a schema. `subject` begins the error, which quotes no value, since one may be a secret. */
export function parseWith<T>(schema: z.ZodType<T>, value: unknown, subject: string): T {
  // Each schema is used once, so compiling it would only slow the start.
  const parsed = schema.safeParse(value, { jitless: true, error: wording });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => `${path.join('.') || 'it'} ${message}`);
  throw new SluiceError('USAGE', `${subject} is not valid: ${problems.join('; ')}.`);
}

const KINDS: Record<string, string> = {
  string: 'text in quotes',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list in [ ]',
  object: 'an object in { }',
  record: 'an object in { }',
};

function wording(issue: z.core.$ZodRawIssue): string {
  if (issue.input === undefined) return 'is missing';
  if (issue.input === null) return 'cannot be null: leave it out';
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${KINDS[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `must be one of ${issue.values.join(', ')}`;
    case 'invalid_union':
      return Array.isArray(issue.options)
        ? `must be one of ${issue.options.join(', ')}`
        : 'must be text, a number, true or false';
    case 'unrecognized_keys':
      return `has no setting ${issue.keys.map((key) => quoted(key)).join(', ')}`;
    case 'too_small':
    case 'too_big':
      return sizeWording(issue);
    case 'invalid_format':
      return 'must be a time such as 2024-03-09T07:05:00Z';
    default:
      return 'has a key or value that it does not take';
  }
}

function sizeWording(issue: z.core.$ZodRawIssue<z.core.$ZodIssueTooSmall | z.core.$ZodIssueTooBig>): string {
  if (issue.exact) return 'must be one character';
  if (issue.code === 'too_big') return `must be at most ${issue.maximum}`;
  if (issue.origin === 'string' || issue.origin === 'array') return 'cannot be empty';
  return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}`;
}

export function refuse(when: unknown, problem: string, wayOut?: string): void {
  if (when) throw new SluiceError('USAGE', problem, wayOut);
}
