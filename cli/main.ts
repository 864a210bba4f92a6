#!/usr/bin/env node
import { getMessage } from '../core/support/errors.ts';
import { spellSettings } from '../core/support/settings.ts';
import manifest from '../package.json' with { type: 'json' };
import { parseArguments, toolNamed } from './arguments.ts';
import { spellAsFlag } from './flags/spelling.ts';
import type { ToolName } from './flags/tools.ts';
import { configureHadoop } from './hadoop.ts';
import { overview, toolHelp } from './help.ts';
import type { Options } from './options.ts';
import { log, print } from './output.ts';

/** Sets `process.exitCode` if it does its job only in part, and throws if it fails. */
type Command = (options: Options) => void | Promise<void>;

const METASTORE = `Sluice needs no metastore server: jobs, links and runs are files.
To share them, give every machine the same location, with --meta-connect s3://bucket/prefix or SLUICE_HOME.`;

const move: Command = async (options) => (await import('./commands/move.ts')).move(options);

// Each tool is loaded on demand, so that a command pays the start-up time of its own code only.
const COMMANDS: Record<ToolName, Command> = {
  sync: async (options) => (await import('./commands/move.ts')).sync(options),
  import: move,
  'import-all-tables': move,
  export: move,
  merge: move,
  table: move,
  run: async (options) => (await import('./commands/move.ts')).runFile(options),
  verify: async (options) => (await import('./commands/verify.ts')).verify(options),
  job: async (options) => (await import('./commands/job.ts')).job(options),
  link: async (options) => (await import('./commands/link.ts')).link(options),
  status: async (options) => (await import('./commands/runs.ts')).status(options),
  stop: async (options) => (await import('./commands/runs.ts')).stop(options),
  'create-hive-table': async (options) => (await import('./commands/database.ts')).createHiveTable(options),
  codegen: async (options) => (await import('./commands/codegen.ts')).codegen(options),
  eval: async (options) => (await import('./commands/database.ts')).evaluate(options),
  'list-databases': async (options) => (await import('./commands/database.ts')).listDatabases(options),
  'list-tables': async (options) => (await import('./commands/database.ts')).listTables(options),
  metastore: () => print(METASTORE),
  help: ({ operand }) => print(operand === undefined ? overview() : toolHelp(toolNamed(operand))),
  version: () => print(`Sluice ${manifest.version}`),
};

let options: Options | undefined;

function fail(error: unknown): void {
  const message = spellSettings(getMessage(error), options?.spelling ?? spellAsFlag).replace(
    /\s*\n\s*/g,
    ' ',
  );
  const trace =
    options?.has('throw-on-error') && error instanceof Error ? error.stack?.match(/\n +at .*/g) : [];
  log(`Error: ${message}${trace?.join('') ?? ''}`);
  process.exitCode = 1;
}

process.on('uncaughtException', (error) => {
  fail(error);
  process.exit();
});
// A reader such as `head` may close the pipe early, which must not end a run.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exitCode = 1;
  });
}

try {
  options = parseArguments(process.argv.slice(2));
  const isHelp = options.has('help') || ['help', 'version'].includes(options.tool);
  if (!isHelp) await configureHadoop(options);
  const hbaseSite = process.env.HBASE_CONF_DIR;
  if (hbaseSite) await (await import('./mapping/hbase-gateway.ts')).prepareHBaseSite(hbaseSite);
  options.setEnvironment();
  if (options.has('help')) print(toolHelp(options.tool));
  else await COMMANDS[options.tool](options);
} catch (error) {
  fail(error);
}
