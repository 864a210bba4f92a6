import { vi } from 'vitest';

// Tests that call the core read its messages as the command prints them. The built package is left as it is.
vi.mock('../../core/support/settings.ts', async (original) => {
  const settings: typeof import('../../core/support/settings.ts') = await original();
  const { spellAsFlag } = await import('../../cli/flags/spelling.ts');
  return { ...settings, spellSettings: (value, spell = spellAsFlag) => settings.spellSettings(value, spell) };
});
