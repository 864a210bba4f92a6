// A topic's columns: those of the values, and then those that say where each record stood.
import { isDeepStrictEqual } from 'node:util';
import { type Field, indexOfField } from '../../batch/types.ts';
import { quoted, setting, SluiceError } from '../../support/errors.ts';
import type { Records } from './records.ts';
import type { ValueColumn, ValueFormat } from './values/format.ts';
import { type ByPart, PARTS } from './values/index.ts';
import { KEY_COLUMN } from './values/key.ts';

export const PLACE_FIELDS: Field[] = [
  { name: '_kafka_topic', type: { kind: 'string' } },
  { name: '_kafka_partition', type: { kind: 'int32' } },
  { name: '_kafka_offset', type: { kind: 'int64' } },
  { name: '_kafka_timestamp', type: { kind: 'timestamp', utc: true } },
];
export const HEADERS_FIELD: Field = { name: '_kafka_headers', type: { kind: 'string' } };

/** What a plan knows of the records. */
export interface Schema {
  /** The columns that the job or earlier runs have settled. */
  known: ByPart<ValueColumn[]>;
  findings: ByPart<string[]>;
}

export function listFields({ value, key }: ByPart<ValueColumn[]>): Field[] {
  const toField = ({ name, type, jdbcType }: ValueColumn): Field => ({ name, type, jdbcType });
  return [...value.map(toField), ...PLACE_FIELDS, ...key.map(toField), HEADERS_FIELD];
}

/** Those that a job names, in its order. */
export function pickFields(all: Field[], names: string[], label: string): Field[] {
  return names.map((name) => {
    const field = all[indexOfField(all, name)] as Field | undefined;
    if (field) return field;
    const problem = `${setting('columns')} names ${quoted(name)}, and the first and last records of ${label} have no value for it.`;
    throw new SluiceError(
      'USAGE',
      problem,
      `Check its spelling, or give its type with ${setting('value-schema')}.`,
    );
  });
}

export const isKeyColumn = ({ name }: { name: string }): boolean => name.toLowerCase() === KEY_COLUMN;

/** Gathers findings, and keeps the columns that follow from them. */
export class Survey {
  readonly #findings: ByPart<Set<string>>;
  columns: ByPart<ValueColumn[]> = { value: [], key: [] };

  constructor(
    readonly formats: ByPart<ValueFormat>,
    private readonly schema: Schema,
  ) {
    this.#findings = { value: new Set(schema.findings.value), key: new Set(schema.findings.key) };
  }

  get findings(): ByPart<string[]> {
    return { value: [...this.#findings.value], key: [...this.#findings.key] };
  }

  /** Whether the record has brought a new finding. */
  add({ bytes, keyStart, keyEnd, valueStart, valueEnd }: Records): boolean {
    const { value, key } = this.#findings;
    const before = value.size + key.size;
    if (valueStart >= 0) this.formats.value.survey(bytes, valueStart, valueEnd, value);
    if (keyStart >= 0) this.formats.key.survey(bytes, keyStart, keyEnd, key);
    return value.size + key.size > before;
  }

  /** Whether the columns have changed. */
  async chooseColumns(): Promise<boolean> {
    const { columns: before, findings } = this;
    this.columns = { ...before };
    for (const part of PARTS)
      this.columns[part] = await this.formats[part].chooseColumns(this.schema.known[part], findings[part]);
    return !isDeepStrictEqual(before, this.columns);
  }
}
