// Decodes records into a batch, with an event for each.
import { type Batch, BATCH_BYTES, batchCapacity, createBatch, project } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { DELETES, EVENT_FIELDS, POSITION, STREAM, TIME } from '../../batch/events.ts';
import { columnOfText, repeated } from '../../batch/ops/constant.ts';
import { setSafeInteger } from '../../batch/text/parse-number.ts';
import { setTimestamp } from '../../batch/text/parse-time.ts';
import { skipSpace } from '../../formats/jsonlines/scan.ts';
import { HEADERS_FIELD, isKeyColumn, listFields, PLACE_FIELDS, type Survey } from './columns.ts';
import { setHeaders } from './headers.ts';
import { MergeKey } from './merge-key.ts';
import type { TopicPlan } from './plan.ts';
import type { Records } from './records.ts';
import type { Range } from './scan.ts';
import type { Decode } from './values/format.ts';

/** What `fill` gives when it has stopped for no fault of a record. */
export const [FULL, ENDED] = [0, 1] as const;

export class Rows {
  /** All columns, whether or not the job takes them. */
  private readonly all: Batch;
  readonly events: Batch;
  private readonly capacity: number;
  private readonly values: Batch;
  private readonly offsets: Column;
  private readonly times: Column;
  private readonly keys: Column;
  private readonly headers: Column | undefined;
  private decodeValue!: Decode;
  private decodeKey: Decode | undefined;
  readonly mergeKey: MergeKey | undefined;
  /** Of the keys and values that it holds. */
  bytes = 0;

  constructor(
    private readonly plan: TopicPlan,
    private readonly survey: Survey,
  ) {
    const { value } = survey.columns;
    this.all = createBatch(listFields(survey.columns));
    this.capacity = batchCapacity(this.all.fields);
    this.events = createBatch(EVENT_FIELDS, this.capacity);
    this.values = project(this.all, [...value.keys()]);
    const [, , offsets, times, keys, headers] = this.all.columns.slice(value.length);
    [this.offsets, this.times, this.keys] = [offsets, times, keys];
    this.headers = plan.columns.includes(HEADERS_FIELD.name) ? headers : undefined;
    this.mergeKey = plan.merge && new MergeKey(plan.merge, value, this.values, keys);
  }

  get rows(): number {
    return this.all.rows;
  }

  /** Before the first record, and after each new finding. */
  async openDecoders(): Promise<void> {
    const { formats, columns, findings } = this.survey;
    const keys = { fields: columns.key, columns: [this.keys], rows: 0 };
    const needsKeys = this.plan.merge || this.plan.columns.some((name) => isKeyColumn({ name }));
    this.decodeValue = await formats.value.openDecoder(columns.value, findings.value, this.values);
    this.decodeKey = needsKeys ? await formats.key.openDecoder(columns.key, findings.key, keys) : undefined;
  }

  /** Adds records until it is full, or they end, or one has a problem. That one is then still the current record. */
  fill(records: Records): string | typeof FULL | typeof ENDED {
    while (this.all.rows < this.capacity && this.bytes < BATCH_BYTES) {
      if (!records.next()) return ENDED;
      const problem = this.add(records);
      if (problem !== undefined) return problem;
    }
    return FULL;
  }

  add(records: Records): string | undefined {
    const { bytes, keyStart, keyEnd, valueStart, valueEnd, time } = records;
    const row = this.all.rows;
    const { mergeKey, decodeKey } = this;
    if (keyStart < 0) this.keys.setNull(row);
    else if (decodeKey !== undefined) {
      const problem = decodeKey(bytes, keyStart, keyEnd, row);
      if (problem !== undefined) return problem;
    }
    let problem = valueStart < 0 ? undefined : this.decodeValue(bytes, valueStart, valueEnd, row);
    // A blank line that was piped into a topic says nothing. In a merge, it may have been meant as a tombstone.
    const isBlank = problem !== undefined && !mergeKey && skipSpace(bytes, valueStart, valueEnd) === valueEnd;
    if (valueStart < 0 || isBlank) {
      for (const column of this.values.columns) column.setNull(row);
      problem = undefined;
    }
    if (mergeKey !== undefined) problem ??= valueStart < 0 ? mergeKey.fill(row) : mergeKey.check(row);
    if (problem !== undefined) return problem;
    setSafeInteger(this.offsets, row, records.offset);
    setTime(this.times, row, time);
    if (this.headers !== undefined) setHeaders(records, this.headers, row);
    this.events.columns[DELETES].words[row] = valueStart < 0 ? 1 : 0;
    this.bytes += records.size;
    this.all.rows++;
    return undefined;
  }

  /** The job's columns of the rows so far, which are all of one range. The next record begins a new batch. */
  take(range: Range, stream: number): Batch {
    const { all, events } = this;
    const first = this.values.columns.length;
    const columns = [...all.columns];
    for (const [at, text] of [range.topic.name, String(range.partition)].entries())
      columns[first + at] = this.repeat(at, text);
    const order = events.columns;
    order[STREAM].words.fill(stream, 0, all.rows);
    order[POSITION].words.set(this.offsets.words);
    order[TIME].words.set(this.times.words);
    for (const { valid } of order) valid.fill(1);
    const indexes = this.plan.columns.map((name) => all.fields.findIndex((field) => field.name === name));
    const taken = project({ ...all, columns }, indexes);
    events.rows = all.rows;
    all.rows = this.bytes = 0;
    return taken;
  }

  private readonly constants: { text: string; repeat: ReturnType<typeof repeated> }[] = [];

  private repeat(place: number, text: string): Column {
    if (this.constants[place]?.text !== text)
      this.constants[place] = {
        text,
        repeat: repeated(columnOfText(PLACE_FIELDS[place].type, text) as Column),
      };
    return this.constants[place].repeat(this.all);
  }
}

/** A record may have no time, or one in another unit than milliseconds, which no timestamp holds. It then counts as the earliest. */
export function setTime(column: Column, row: number, millis: number): void {
  const seconds = Math.floor(millis / 1000);
  const isKnown = millis >= 0 && millis < YEAR_10000;
  setTimestamp(column, row, isKnown ? seconds : 0, isKnown ? (millis - seconds * 1000) * 1000 : 0);
  if (!isKnown) column.valid[row] = 0;
}

const YEAR_10000 = Date.UTC(10_000, 0);
