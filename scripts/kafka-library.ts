import { join } from 'node:path';
import { build, type Plugin } from 'esbuild';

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
    onResolve({ filter: /^(mnemonist|avsc|scule)$/ }, async ({ path, importer, kind, resolveDir }) =>
      importer.includes(LIBRARY)
        ? { ...(await resolve(path, { kind, resolveDir })), sideEffects: false }
        : undefined,
    );
    // MSK's signer requires parts of the AWS SDK, which would then stay whole in the chunks that every run on AWS loads.
    // It is given its credentials, so it needs only one of them, and gets a copy of its own.
    onResolve({ filter: /^@aws-sdk\// }, ({ path, importer }) =>
      importer.includes('aws-msk-iam-sasl-signer-js') ? { path, namespace: 'for-signer' } : undefined,
    );
    onLoad({ filter: /./, namespace: 'for-signer' }, async ({ path }) => {
      if (/client-sts|credential-providers/.test(path)) return { contents: '' };
      const { outputFiles } = await build({
        entryPoints: [path],
        bundle: true,
        write: false,
        platform: 'node',
        format: 'esm',
        mainFields: ['module', 'main'],
      });
      return { contents: outputFiles[0].text, resolveDir: '.' };
    });
  },
};
