// esbuild makes a chunk for each set of lazy imports that reach a module, and every thread pays for opening each chunk.
// Here all other modules of the core import those that nearly every run needs, which then share a few chunks.
import { readFile } from 'node:fs/promises';
import { relative, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { bundleOptions } from './bundle-options.ts';

const COMMON = ['core/tools/transfer/index.ts', 'core/sinks/directory/index.ts', 'core/runner/runner.ts'];
/** It must start at once, so its own imports gain none. */
const COMMAND = 'cli/main.ts';

export async function createCommonChunk(): Promise<Plugin> {
  const { metafile } = await build({
    ...bundleOptions,
    entryPoints: [COMMAND],
    outdir: 'dist',
    write: false,
  });
  const loaded = new Set([COMMAND, ...COMMON]);
  for (const path of loaded)
    for (const { kind, path: other } of metafile.inputs[path]?.imports ?? [])
      if (kind === 'import-statement') loaded.add(other);
  const imports = COMMON.map((path) => `import ${JSON.stringify(resolve(path))};`).join('');
  return {
    name: 'common-chunk',
    setup: ({ onLoad }) =>
      onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        const own = relative('.', path).replaceAll('\\', '/');
        if (!own.startsWith('core/') || loaded.has(own)) return undefined;
        return { contents: `${await readFile(path, 'utf8')}\n${imports}`, loader: 'ts' };
      }),
  };
}
