import { readdirSync, readFileSync } from 'node:fs';

const FENCE = /^ *```(.*)\n([^]*?)^ *```$/gm;

const paths = [
  ...readdirSync('.').filter((name) => /^(README|CONTRIBUTING|CHANGELOG)\.md$/.test(name)),
  ...readdirSync('docs', { recursive: true }).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

/** Each page with its fenced blocks. A block's `kind` is all that follows the opening fence. */
export const pages = paths.map((path) => {
  const text = readFileSync(path, 'utf8');
  const blocks = [...text.matchAll(FENCE)].map(([, kind, code]) => ({ path, kind, code }));
  return { path, text, blocks, prose: text.replace(FENCE, '') };
});

export function findBlocks(language) {
  return pages.flatMap(({ blocks }) => blocks).filter(({ kind }) => kind.split(' ')[0] === language);
}

export const TUTORIAL = 'docs/getting-started.md';

export function findPage(path) {
  return pages.find((page) => page.path === path);
}
