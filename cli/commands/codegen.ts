import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { FORMATS } from '../../core/formats/registry.ts';
import { resolveDialect } from '../../core/formats/text/dialect.ts';
import type { ImportJob } from '../../core/job/schema.ts';
import { columnMap } from '../mapping/connection.ts';
import { readFormat } from '../mapping/storage.ts';
import { inputText } from '../mapping/text.ts';
import { type Options, usageError } from '../options.ts';
import { print } from '../output.ts';
import { recordModule } from '../record-module.ts';
import { withSession } from './database.ts';

/** Names that the generated module uses itself. */
const TAKEN = ['Generator', 'Parameters', 'Record', 'Uint8Array'];

export async function codegen(options: Options): Promise<void> {
  if (!options.oneOf('table', 'query')) throw usageError('codegen needs --table TABLE or --query SQL.');
  if (FORMATS[readFormat(options) ?? 'text'].delimited !== 'always')
    options.warnings.push('The generated parser reads text files only.');
  const style = options.has('hive-import', 'hcatalog-table') ? 'hive' : 'sqoop';
  const dialect = resolveDialect(inputText(options), style);
  const source = {
    table: options.filled('table'),
    query: options.filled('query'),
    columns: options.list('columns'),
    mapColumnJava: columnMap(options, 'map-column-java') as ImportJob['from']['mapColumnJava'],
  };
  const { fields } = await withSession(options, (session, schema) => session.describe({ ...source, schema }));

  options.oneOf('class-name', 'package-name');
  const packages = (options.filled('class-name') ?? options.filled('package-name'))?.split('.') ?? [];
  const name = (options.has('class-name') ? packages.pop() : source.table) ?? 'QueryResult';
  const directory = join(options.filled('outdir') ?? '.', ...packages.map(fileName));
  const path = join(directory, `${fileName(name)}.ts`);
  await mkdir(directory, { recursive: true });
  await writeFile(path, recordModule(identifier(name), fields, dialect));
  print(path);
}

function fileName(name: string): string {
  return name.replace(/[^\p{ID_Continue}-]/gu, '_');
}

function identifier(name: string): string {
  const words = name.split(/[^\p{ID_Continue}]|_/u);
  const joined = words.map((word) => word.replace(/^./u, (first) => first.toUpperCase())).join('');
  return /^\p{ID_Start}/u.test(joined) && !TAKEN.includes(joined) ? joined : `Row${joined}`;
}
