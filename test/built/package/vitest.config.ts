import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/built/package/install.check.ts'],
    testTimeout: 600_000,
    hookTimeout: 900_000,
    setupFiles: ['test/support/environment.ts', 'test/support/spell-as-flags.ts'],
    globalSetup: ['test/support/start-servers.ts'],
  },
});
