import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';

interface Manifest {
  name: string;
  version: string;
  license: string;
  author?: string | { name: string };
}

/** The licence notices of every library that these builds copied code from. */
export function collectNotices(builds: Metafile[]): string {
  const directories = builds
    .flatMap(({ outputs }) => Object.values(outputs))
    .flatMap(({ inputs }) => Object.keys(inputs))
    .flatMap((path) => /^[^:]*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const notices = [...new Set([...new Set(directories)].map(formatNotice))].sort();
  return ['Sluice includes code from these libraries.\n', ...notices].join(`\n${'='.repeat(80)}\n`);
}

function formatNotice(directory: string): string {
  const read = (file: string): string => readFileSync(join(directory, file), 'utf8').trim();
  const { name, version, license, author } = JSON.parse(read('package.json')) as Manifest;
  const files = readdirSync(directory);
  const texts = files.filter((file) => /^(licen[cs]e|notice|copying)/i.test(file)).map(read);
  if (texts.length === 0) {
    const readme = files.find((file) => /^readme/i.test(file));
    const section = readme && /^#+ *licen[cs]e[^]*/im.exec(read(readme))?.[0];
    const owner = typeof author === 'object' ? author.name : author;
    texts.push(section ?? `By ${owner ?? 'its authors'}. The package has no licence file.`);
  }
  return `${name} ${version} (${license})\n\n${texts.join('\n\n')}\n`;
}
