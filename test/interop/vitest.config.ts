import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/interop/*.test.ts'],
    maxWorkers: 2,
    testTimeout: 600_000,
    hookTimeout: 1_800_000,
    setupFiles: ['test/support/environment.ts', 'test/support/spell-as-flags.ts'],
    globalSetup: [
      'test/interop/engines/install.ts',
      'test/support/start-servers.ts',
      'test/support/build.ts',
    ],
  },
});
