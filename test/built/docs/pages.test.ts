import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { parseJob } from '../../../core/job/parse.ts';
import { sluiceReport } from '../../support/command.ts';
import { workplace } from '../cli/support.ts';
import { compile, copyPackage, linkPackages, manifest, newProject } from '../package/support.ts';
import { findBlocks, findPage, pages } from './pages.ts';

// CONTRIBUTING.md says how each kind is tested.
const TESTED = [
  'sh',
  'sh fails',
  'sh hadoop',
  'text output',
  'ts',
  'ts module',
  'json',
  'json job',
  'json transforms',
  'sql postgresql',
  'sql mysql',
];
// These show a layout, a diagram, or what Sluice itself writes.
const KINDS = [...TESTED, 'text', 'mermaid', 'sql', ''];

// What the examples take for granted in the reader's CDK app.
const CDK_APP = `declare const stack: import('aws-cdk-lib').Stack;
declare const vpc: import('aws-cdk-lib/aws-ec2').IVpc;
declare const db: import('aws-cdk-lib/aws-rds').DatabaseInstance;
declare const secret: import('aws-cdk-lib/aws-secretsmanager').ISecret;
`;

function listAnchors(path) {
  const headings = findPage(path)?.prose.match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((text) =>
    text
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test.each(pages)(
  '$path: links resolve, scripts exist, and blocks are of a known kind',
  ({ path, text, prose, blocks }) => {
    const targets = prose.replace(/`.*?`/g, '').match(/(?<=\]\()(?!https?:)[^)]+/g) ?? [];
    const broken = targets.filter((target) => {
      const [file, anchor] = target.split('#');
      const linked = file ? join(dirname(path), file) : path;
      return !existsSync(linked) || (anchor && !listAnchors(linked).includes(anchor));
    });
    expect(broken).toEqual([]);
    expect((text.match(/(?<=npm run )[\w:]+/g) ?? []).filter((name) => !manifest.scripts[name])).toEqual([]);
    expect(blocks.filter(({ kind }) => !KINDS.includes(kind))).toEqual([]);
  },
);

test('the index links to every guide and reference page', () => {
  const paths = pages.flatMap(({ path }) =>
    /^docs\/(guides|reference)\//.test(path) ? relative('docs', path) : [],
  );
  expect(paths.filter((path) => !findPage('docs/README.md').text.includes(`](${path})`))).toEqual([]);
});

test('every error code is explained', () => {
  const [union] = /type ErrorCode =[^]*?';/.exec(readFileSync('core/support/errors.ts', 'utf8'));
  const codes = union.match(/(?<=\| ')[A-Z_]+/g);
  expect(codes.filter((code) => !findPage('docs/reference/reports.md').text.includes(`\`${code}\``))).toEqual(
    [],
  );
});

test.each(findBlocks('json'))('$path: a block of $kind is a valid job', ({ kind, code }) => {
  const around = kind === 'json transforms' && { tool: 'import', from: { link: 'shop', table: 'customers' } };
  const job = { ...around, ...JSON.parse(code) };
  expect(parseJob(job).tool).toBe(job.tool);
});

test('the TypeScript examples compile against the package', async () => {
  const project = newProject();
  copyPackage(project);
  linkPackages(project, ['@types/node', ...Object.keys(manifest.peerDependencies)]);
  const forUsers = findBlocks('ts').filter(({ path }) => !path.startsWith('docs/internals/'));
  const sources = forUsers.map(({ path, code }, index) => [`${path.replace(/\W/g, '-')}-${index}.ts`, code]);
  expect(sources).not.toEqual([]);
  await compile(project, { ...Object.fromEntries(sources), 'app.d.ts': CDK_APP });
});

// It imports from the checkout, so it cannot compile against the package.
test("the internals' example source runs, and goes on from its checkpoint", async () => {
  const { blocks } = findPage('docs/internals/sources-and-sinks.md');
  const [job, source] = ['json', 'ts'].map((kind) => blocks.find((block) => block.kind === kind).code);
  const me = workplace({
    'job.json': job,
    'counter.ts': source.replaceAll("'./core/", `'${resolve('core')}/`),
  });
  expect(await sluiceReport(['run', 'job.json'], me)).toMatchObject({ rows: 10 });
  expect(await sluiceReport(['run', 'job.json'], me)).toMatchObject({ rows: 0 });
});
