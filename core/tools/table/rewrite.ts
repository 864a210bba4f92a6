// Plans a compaction, or the rewrite of every file that a purge needs.
import {
  describeOutput,
  type EditTask,
  type OldFiles,
  pickFiles,
  type TableOutput,
  toSection,
} from '../../iceberg/edits.ts';
import { requirePurgeable } from '../../iceberg/expiry.ts';
import { getSchema } from '../../iceberg/metadata.ts';
import type { TableView } from '../../iceberg/proposal.ts';
import { toPlannedFiles, traceFiles } from '../../iceberg/provenance.ts';
import { describeColumns } from '../../iceberg/scan.ts';
import { getLabel, type OpenedTable, requireTable } from '../../iceberg/table.ts';
import { toWritable } from '../../iceberg/types.ts';
import { listDue } from '../../iceberg/upkeep.ts';
import type { TableJob } from '../../job/schema.ts';
import { countMappers } from '../../runner/mappers.ts';
import type { Run } from '../../runner/tool.ts';
import { Workload } from '../../runner/workload.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import { sumBy } from '../../support/sum.ts';

export interface RewriteTask extends OldFiles {
  output: TableOutput;
  task: EditTask;
}

export function planRewrite(
  run: Run<TableJob>,
  opened: OpenedTable,
  view: TableView,
): { tasks: RewriteTask[]; light: boolean } {
  const [{ metadata }, { place, catalog }] = [requireTable(opened), opened];
  const [schema, label, purges] = [getSchema(metadata), getLabel(place.address), run.job.action === 'purge'];
  if (catalog.isManaged)
    throw new SluiceError(
      'UNSUPPORTED',
      `S3 Tables itself compacts ${label} and removes its files.`,
      "Change the table's maintenance settings there.",
    );
  if (purges) requirePurgeable(metadata);
  const strange = schema.fields.find((column) => !toWritable(column));
  if (strange) {
    const problem = `Column ${quoted(strange.name)} of ${label} has a type that Sluice does not write.`;
    throw new SluiceError('UNSUPPORTED', problem, 'Have the engine that made the table rewrite it.');
  }
  const files = toPlannedFiles(traceFiles(view.state, view.files), view.files);
  const groups = listDue(files, () => 0, true).map((due) => due.files);
  const isDue = new Set(groups.flat());
  // Even a file with no deleted row may hold a dropped column, or an old value in a dictionary.
  const others = purges ? [...files.keys()].filter((file) => !isDue.has(file)).map((file) => [file]) : [];
  const steps = [...groups, ...others].map((own, index) => ({
    edit: 'compact' as const,
    index,
    directory: files[own[0]].tag,
    sections: own.map((file) => toSection(files, file)),
  }));
  const output = { ...describeOutput(schema, metadata.properties), place, run: run.id };
  const columns = describeColumns(metadata, schema, files);
  const divided = new Workload(countMappers(run), run.context.limits).divide(steps, ({ sections }) =>
    sumBy(sections, ({ bytes }) => bytes),
  );
  const tasks = divided.groups
    .filter((own) => own.length > 0)
    .map((own): RewriteTask => ({
      output,
      columns,
      files: pickFiles(
        files,
        own.flatMap(({ sections }) => sections),
      ),
      task: { kind: 'edit', steps: own, rows: [], replaced: [], mode: purges ? 'erasing' : undefined },
    }));
  return { tasks, light: divided.light };
}
