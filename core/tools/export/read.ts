import type { Batch, BatchConsumer } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { valueText } from '../../batch/text/render.ts';
import { RowError, type TargetColumn } from '../../databases/loader.ts';
import { type ColumnSource, fromFile, parsePartitionValue, readColumns } from '../../dataset/stored-file.ts';
import { getMessage, quoted, SluiceError } from '../../support/errors.ts';
import type { RejectedRow } from '../../formats/format.ts';
import { openStore } from '../../store/registry.ts';
import { createDayOrderCheck } from '../../runner/day-orders.ts';
import { keepSkipped } from './skipped.ts';
import type { ExportRun, InputSection, Plan, Writer } from './state.ts';
import { createValueChecks } from './value-checks.ts';

const MAX_VALUES_SHOWN = 8;

/** A failure that names the row at fault. */
export class LocatedError extends SluiceError {}

export type ReadPlan = Pick<Plan, 'columns' | 'shapes' | 'tableColumns' | 'splits'>;

/** Delivers a split's rows as batches of the exported columns. A RowError from `consume` gets its place. */
export async function readSplit(
  { run, plan }: { run: ExportRun; plan: ReadPlan },
  split: number,
  onReject: ((row: RejectedRow) => void) | undefined,
  consume: BatchConsumer,
): Promise<void> {
  const check = createValueChecks(plan.columns);
  const checkDayOrders = createDayOrderCheck(run.context.home, run.id);
  const skipped = { titles: 0, emptyRows: 0 };
  for (const input of plan.splits[split]) {
    const { format, fields, writtenFields, places } = plan.shapes[input.shape];
    const file = (await openStore(input.location)).open(input.entry);
    const constants = plan.columns.map((column, index) => createConstant(input, column, index));
    await checkDayOrders(file.name, { fields: plan.columns, columns: constants });
    const origins = places.map((place, index) => (place >= 0 ? place : constants[index]));
    let describeRow: ((row: number) => string) | undefined;
    const onPositions = (describe: (row: number) => string) => void (describeRow = describe);
    const request = { format, fields, writtenFields, section: input.section, onReject, onPositions, skipped };
    const { scan, section } = input;
    const readTable: ColumnSource | undefined =
      scan &&
      (async (deliver) => {
        const { openScanFile, readLiveRows } = await import('../../iceberg/deletes.ts');
        await readLiveRows(
          await openScanFile(scan, plan.tableColumns!),
          fields,
          section,
          (batch, describe) => {
            onPositions(describe);
            return deliver(batch);
          },
        );
      });
    await readColumns(
      readTable ?? fromFile(file, request),
      { fields: plan.columns, origins },
      async (batch) => {
        run.context.signal.throwIfAborted();
        if (batch.rows === 0) return;
        await checkDayOrders(file.name, batch);
        try {
          check(batch);
          await consume(batch);
        } catch (error) {
          if (!(error instanceof RowError)) throw error;
          const place = [file.name, describeRow?.(error.row), showValues(batch, error)].filter(Boolean);
          const subject = { file: file.name };
          throw new LocatedError('BAD_VALUE', `${place.join(', ')}: ${getMessage(error)}`, { subject });
        }
      },
    );
  }
  await keepSkipped(run, split, skipped);
}

function showValues({ fields, columns }: Batch, { row, columns: names }: RowError): string {
  const all = fields.map((field, index) => ({ name: field.name, text: valueText(columns[index], row) }));
  const named = all.filter(({ name }) => names.includes(name));
  const values = named.length > 0 ? named : all;
  const list = values
    .slice(0, MAX_VALUES_SHOWN)
    .map(({ name, text }) => `column ${quoted(name)} = ${text === null ? 'NULL' : quoted(text)}`);
  return [...list, ...(values.length > list.length ? ['…'] : [])].join(', ');
}

/** A one-row column: the input's partition value, or NULL for a column that only other files have. */
export function createConstant(input: InputSection, column: TargetColumn, index: number): Column {
  const value = input.constants.find((constant) => constant.column === index)?.value ?? null;
  return parsePartitionValue(`${input.location}/${input.entry.key}`, column, value);
}

type Fault = Pick<RowError, 'columns' | 'message'>;

/** The error for a split's `ordinal`th row, which is read again to learn its place and values. */
export function errorAt(writer: Writer, split: number, ordinal: number, { columns, message }: Fault) {
  let before = 0;
  const find: BatchConsumer = ({ rows }) => {
    if (ordinal < before + rows) throw new RowError(ordinal - before, columns, message);
    before += rows;
  };
  return readSplit(writer, split, () => {}, find).then(
    () => new SluiceError('BAD_VALUE', `A row of ${writer.plan.location} was refused: ${message}`),
    (error: unknown) => error,
  );
}
