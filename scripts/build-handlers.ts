import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { build, type Metafile } from 'esbuild';
import { getMessage } from '../core/support/errors.ts';
import { HANDLERS, SNAPPY_BINARY } from '../infra/handlers.ts';
import { bundleOptions } from './bundle-options.ts';
import { kafkaLibrary } from './kafka-library.ts';

const require = createRequire(import.meta.url);

/** Builds a folder that Lambda runs as it is, with no node_modules. */
export async function buildHandlers(outdir: string): Promise<Metafile> {
  const { metafile } = await build({
    ...bundleOptions,
    entryPoints: HANDLERS.map((name) => `functions/${name}.ts`),
    outdir,
    external: ['pg-native', 'koffi', '*.node', '*.wasi.cjs', '@napi-rs/*'],
    define: { __dirname: 'import.meta.dirname' },
    plugins: [
      kafkaLibrary,
      {
        // A split-off CommonJS module has only a default export, so these two get their names back.
        name: 'named-exports',
        setup(bundler) {
          const names: Record<string, string> = {
            snappy: 'compressSync, uncompressSync',
            '@bokuweb/zstd-wasm': 'init, compress, decompress',
          };
          bundler.onResolve({ filter: /^(snappy|@bokuweb\/zstd-wasm)$/, namespace: 'file' }, ({ path }) => ({
            path,
            namespace: 'named',
          }));
          bundler.onLoad({ filter: /./, namespace: 'named' }, ({ path }) => ({
            contents: `export { ${names[path]} } from ${JSON.stringify(require.resolve(path))};`,
            resolveDir: '.',
          }));
        },
      },
    ],
  });
  writeFileSync(join(outdir, 'package.json'), '{ "type": "module" }\n');
  copyFileSync(join(dirname(require.resolve('@bokuweb/zstd-wasm')), 'zstd.wasm'), join(outdir, 'zstd.wasm'));
  try {
    copyFileSync(snappyBinary(SNAPPY_BINARY), join(outdir, SNAPPY_BINARY));
  } catch (error) {
    // The command works without it, and the construct refuses to.
    console.warn(`The handlers lack ${SNAPPY_BINARY} and cannot be deployed: ${getMessage(error)}`);
  }
  return metafile;
}

/** npm installs only the host's binary, so any other host fetches Lambda's once. */
function snappyBinary(file: string): string {
  const name = `@napi-rs/${file.replace('.node', '').replace('.', '-')}`;
  const installed = join(dirname(require.resolve('snappy')), '..', name, file);
  if (existsSync(installed)) return installed;
  const { version } = require('snappy/package.json') as { version: string };
  const cwd = join('node_modules', '.cache', `${name}@${version}`);
  const cached = join(cwd, 'package', file);
  if (!existsSync(cached)) {
    mkdirSync(cwd, { recursive: true });
    // Under `npm pack --dry-run` or `--json`, npm's own settings would reach this call.
    const pack = [
      'pack',
      `${name}@${version}`,
      '--silent',
      '--no-dry-run',
      '--no-json',
      '--pack-destination=.',
    ];
    execFileSync('tar', ['-xzf', execFileSync('npm', pack, { cwd, encoding: 'utf8' }).trim()], { cwd });
  }
  return cached;
}
