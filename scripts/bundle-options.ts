import type { BuildOptions } from 'esbuild';
import { createBundleOptions } from '../core/support/bundle.ts';

/** Libraries are bundled, because resolving their hundreds of files would take longer than a small import does. */
export const bundleOptions: BuildOptions & { metafile: true } = {
  ...createBundleOptions(),
  splitting: true,
  mainFields: ['module', 'main'],
  minifyWhitespace: true,
  minifySyntax: true,
  chunkNames: '[name]-[hash]',
  external: ['snappy', '@bokuweb/zstd-wasm', 'pg-native', 'koffi', 'esbuild', 'aws-cdk-lib', 'constructs'],
  // Node 20 has no navigator, and pg would then load all of fetch to learn where it runs.
  define: { navigator: '{ "userAgent": "Node.js" }' },
  metafile: true,
  logLevel: 'warning',
};
