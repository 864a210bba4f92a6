// Flags that Sqoop ignores beside others. Most only earn a warning. These would leave the wrong rows, or leave
// them in the wrong place, and still exit with 0.
import { quoted } from '../../core/support/errors.ts';
import type { ImportAllJob, ImportJob } from '../../core/job/schema.ts';
import { findFlag, FLAGS, spelling } from '../flags/table.ts';
import { type Options, usageError } from '../options.ts';
import { HIVE_TABLE_FLAGS } from './target.ts';

const TABLE_FLAGS = [...HIVE_TABLE_FLAGS, 'hcatalog-database', 'hcatalog-partition-keys'] as const;

export function refuseIgnoredFlags(options: Options, job: ImportJob | ImportAllJob): void {
  const { table, directory, warehouse } = job.to ?? {};
  if (table) return refuseOtherDatabase(options, table.database);
  const forTable = TABLE_FLAGS.find((name) => options.has(name));
  // Scripts that fill an external table's directory often name the table too, and get what they want.
  if (forTable && (directory ?? warehouse) === undefined) {
    const needed = forTable.startsWith('hcatalog') ? '--hcatalog-table' : '--hive-import';
    throw usageError(
      `${spelling(forTable)} needs ${needed}, or the rows would go to a plain directory. Add that, or name the directory with --warehouse-dir${job.tool === 'import' ? ' or --target-dir' : ''}.`,
    );
  }
  const key = options.has('append') && !options.has('to') ? options.list('merge-key') : undefined;
  if (key && options.tool === 'import' && !bringsNewKeysOnly(job as ImportJob, key)) {
    throw usageError(
      '--append keeps the old row of a key, and --merge-key replaces it. Remove --append to merge, or --merge-key to keep every version, as Sqoop did.',
    );
  }
}

function bringsNewKeysOnly({ incremental }: ImportJob, key: string[]): boolean {
  const column = incremental?.mode === 'append' && incremental.checkColumn.toLowerCase();
  return key.some((name) => name.toLowerCase() === column);
}

/** Of Hive's and HCatalog's flags, only one kind names the table. */
function refuseOtherDatabase(options: Options, used = 'default'): void {
  for (const flag of ['hive-database', 'hcatalog-database'] as const) {
    const named = options.text(flag);
    if (named === undefined || named.toLowerCase() === used.toLowerCase()) continue;
    const other = flag === 'hive-database' ? '--hcatalog-database' : '--hive-database';
    throw usageError(
      `${spelling(flag)} names ${quoted(named)}, but the table would be in ${quoted(used)}. Name its database with ${other} alone.`,
    );
  }
}

/** A merge writes rows as the files have them. */
export function refuseConversions(options: Options): void {
  const converting = FLAGS.find(({ name }) => {
    const twin = findFlag(`input-${name}`)?.name;
    return twin && options.has(name) && options.has(twin) && options.text(twin) !== options.text(name);
  })?.name;
  const flag = options.has('map-column-java') ? 'map-column-java' : converting;
  if (flag)
    throw usageError(`merge keeps the types and delimiters of its files. Leave ${spelling(flag)} out.`);
}
