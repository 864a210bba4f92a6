import { join } from 'node:path';
import type { Plugin } from 'esbuild';

const LIBRARY = join('@platformatic', 'kafka');

/** Bundles only what is used of the Kafka library, which is its connection and some requests. */
export const kafkaLibrary: Plugin = {
  name: 'kafka-library',
  setup({ onResolve, onLoad, resolve }) {
    // Its one entry point also exports its clients, and does not say that they can be left out.
    onResolve({ filter: /^\.\.?\/.*\.js$/ }, ({ path, importer, resolveDir }) =>
      importer.includes(LIBRARY) ? { path: join(resolveDir, path), sideEffects: false } : undefined,
    );
    // This build has the WebAssembly inside it.
    onResolve({ filter: /^@platformatic\/wasm-utils$/ }, ({ path, kind, resolveDir }) =>
      resolve(`${path}/bundled`, { kind, resolveDir }),
    );
    // Only the clients check their options, but the validator would be built as the connection loads.
    onResolve({ filter: /^ajv\// }, ({ path, importer }) =>
      importer.includes(LIBRARY) ? { path, namespace: 'no-validator' } : undefined,
    );
    onLoad({ filter: /./, namespace: 'no-validator' }, () => ({
      contents: 'export class Ajv2020 { addKeyword() {} }',
    }));
    // MSK's signer is given its credentials. Its own ways to find them would grow the chunks that every run on AWS loads.
    onResolve({ filter: /^@aws-sdk\/(client-sts|credential-providers)$/ }, ({ path, importer }) =>
      importer.includes('aws-msk-iam-sasl-signer-js') ? { path, namespace: 'unused' } : undefined,
    );
    onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: '' }));
    onResolve({ filter: /^(mnemonist|avsc|scule)$/ }, async ({ path, importer, kind, resolveDir }) =>
      importer.includes(LIBRARY)
        ? { ...(await resolve(path, { kind, resolveDir })), sideEffects: false }
        : undefined,
    );
  },
};
