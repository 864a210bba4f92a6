import { defineConfig } from 'vitest/config';

// Run by scripts/test-postgres.sh. On an older server these tests fail.
export default defineConfig({
  test: {
    include: ['test/postgres-18/*.test.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    setupFiles: ['test/support/environment.ts', 'test/support/spell-as-flags.ts'],
    globalSetup: ['test/support/start-servers.ts', 'test/support/build.ts'],
  },
});
