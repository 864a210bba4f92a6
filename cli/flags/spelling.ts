import type { SettingName, Spelling } from '../../core/support/settings.ts';

/** The settings whose flag is not just their name after two dashes. */
const FLAGS: Partial<Record<SettingName, string>> = {
  overwrite: '--delete-target-dir or --hive-overwrite',
  'num-mappers': '-m',
  fs: '-fs',
};

export const spellAsFlag: Spelling = (name, value) =>
  [FLAGS[name] ?? `--${name}`, value].filter((part) => part !== undefined).join(' ');
