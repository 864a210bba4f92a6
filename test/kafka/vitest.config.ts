import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/kafka/**/*.test.ts'],
    // Some files stop a broker.
    fileParallelism: false,
    testTimeout: 300_000,
    hookTimeout: 300_000,
    setupFiles: ['test/support/environment.ts', 'test/support/spell-as-flags.ts'],
    globalSetup: [
      'test/kafka/support/start-kafka.ts',
      'test/support/start-servers.ts',
      'test/support/build.ts',
    ],
  },
});
