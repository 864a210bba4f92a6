import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/aws/*.test.ts'],
    maxWorkers: 2,
    testTimeout: 180_000,
    hookTimeout: 180_000,
    setupFiles: ['test/support/environment.ts', 'test/support/spell-as-flags.ts'],
    globalSetup: ['test/aws/install.ts', 'test/support/start-servers.ts', 'test/support/build.ts'],
  },
});
