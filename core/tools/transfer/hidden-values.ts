// Errors may show a value, which must not happen to one that any branch hides.
import { quoted, SluiceError } from '../../support/errors.ts';
import { hides, hidesAny } from '../../transform/lineage.ts';
import type { Transfer } from './transfer.ts';

/** `readFrom` is the table's label, if the source has raised the error. A target's columns may stem from any of the source's. */
export function withoutHiddenValue({ branches }: Transfer, error: unknown, readFrom?: string): unknown {
  if (!(error instanceof SluiceError) || (error.code !== 'BAD_VALUE' && error.subject?.column !== '*'))
    return error;
  const { subject, wayOut } = error.failure;
  const column = subject?.column;
  if (column === undefined) return error;
  const isTraced = readFrom !== undefined && column !== '*';
  if (!branches.some(({ transforms }) => (isTraced ? hides(transforms, column) : hidesAny(transforms))))
    return error;
  const [problem, usual] =
    column === '*'
      ? [
          'The source failed on a value in a filter or a query.',
          "Run the job's SQL in the database's own client to see it.",
        ]
      : [
          `Column ${quoted(column)} ${readFrom ? `of ${readFrom} has a value that its type` : 'has a value that a target'} cannot hold.`,
          'Give the target a wider type, or another format or null token.',
        ];
  return new SluiceError(error.code, `${problem} It is not shown, since a converter may hide it.`, {
    wayOut: wayOut ?? usual,
    subject,
  });
}
