import { execFile } from 'node:child_process';
import { chmod, rm, writeFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { z } from 'zod';
import { jobSchema } from '../core/job/schema.ts';
import { buildHandlers } from './build-handlers.ts';
import { bundleOptions } from './bundle-options.ts';
import { createCommonChunk } from './common-chunk.ts';
import { kafkaLibrary } from './kafka-library.ts';
import { collectNotices } from './notices.ts';

await rm('dist', { recursive: true, force: true });
const plugins = [kafkaLibrary, await createCommonChunk()];
const [command, cdk, handlers] = await Promise.all([
  build({
    ...bundleOptions,
    entryPoints: { sluice: 'cli/main.ts', client: 'client/index.ts', worker: 'client/local/worker.ts' },
    outdir: 'dist',
    plugins,
  }),
  // Apart from the rest, so that the command shares no chunk with code that needs CDK.
  build({
    ...bundleOptions,
    entryPoints: { cdk: 'infra/index.ts' },
    outdir: 'dist',
    plugins: [kafkaLibrary],
  }),
  buildHandlers('dist/handlers'),
  promisify(execFile)('node_modules/.bin/tsc', ['--project', 'scripts/tsconfig.types.json']),
]);
await writeFile('dist/THIRD-PARTY-NOTICES.txt', collectNotices([command.metafile, cdk.metafile, handlers]));
await chmod('dist/sluice.js', 0o755);
await writeFile(
  'dist/job.schema.json',
  `${JSON.stringify(z.toJSONSchema(jobSchema, { io: 'input' }), null, 2)}\n`,
);
