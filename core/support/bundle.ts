import type { BuildOptions } from 'esbuild';

/** How an ES module bundle is built, ours or a user's. Its CommonJS libraries `require` from the place `base` gives. */
export function createBundleOptions(base = 'import.meta.url') {
  const js = `import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(${base});`;
  return {
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    banner: { js },
    logLevel: 'silent',
  } satisfies BuildOptions;
}
