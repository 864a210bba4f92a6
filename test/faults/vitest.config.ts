import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/faults/*.test.ts'],
    setupFiles: ['test/support/environment.ts', 'test/support/spell-as-flags.ts'],
    globalSetup: ['test/support/start-servers.ts', 'test/support/build.ts'],
    fileParallelism: false,
    testTimeout: 0,
    hookTimeout: 120_000,
  },
});
