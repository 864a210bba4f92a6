import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/hadoop/**/*.test.ts'],
    maxWorkers: 2,
    testTimeout: 600_000,
    hookTimeout: 1_800_000,
    setupFiles: ['test/support/environment.ts', 'test/support/spell-as-flags.ts'],
    globalSetup: ['test/hadoop/servers/cluster.ts', 'test/support/start-servers.ts', 'test/support/build.ts'],
  },
});
