import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { scratchDirectory } from '../../support/scratch.ts';
import { compile, copyPackage, linkPackages, manifest, newProject, run } from '../package/support.ts';

test("the manual's CDK example compiles and synthesizes in another project", async () => {
  const project = newProject();
  copyPackage(project);
  linkPackages(project, [...Object.keys(manifest.peerDependencies), '@types/node']);
  const [, example] = /```ts\n(.*?)```/s.exec(readFileSync('docs/guides/deploying.md', 'utf8'));
  const app = `import { App, Stack, aws_ec2 as ec2, aws_rds as rds, aws_secretsmanager as secrets } from 'aws-cdk-lib';
    import type { SluiceClient } from 'sluice';
    const app = new App({ outdir: 'out' });
    const stack = new Stack(app, 'Data');
    const vpc = new ec2.Vpc(stack, 'Vpc');
    const db = new rds.DatabaseInstance(stack, 'Db', { vpc, engine: rds.DatabaseInstanceEngine.POSTGRES });
    const secret = secrets.Secret.fromSecretNameV2(stack, 'Secret', 'shop/reader');
    ${example}
    export function mistakes(client: SluiceClient) {
      // @ts-expect-error
      sluice.addJob('a', { tool: 'import', from: { tabel: 'orders' } });
      // @ts-expect-error
      client.nothing();
    }
    app.synth();`;
  await compile(project, { 'app.ts': app });
  await run(process.execPath, ['app.js'], { cwd: project });
  const { Resources } = JSON.parse(readFileSync(join(project, 'out/Data.template.json'), 'utf8'));
  expect(Object.values(Resources).flatMap(({ Properties }) => Properties?.StateMachineName ?? [])).toEqual([
    'lake-import',
    'lake-export',
  ]);
});

test('the example app synthesizes with the CDK command', async () => {
  const output = scratchDirectory();
  const offline = ['--no-notices', '--no-lookups', '--no-version-reporting', '--quiet'];
  process.env.CDK_DISABLE_VERSION_CHECK = '1';
  process.env.CDK_HOME = scratchDirectory();
  await run(resolve('node_modules/.bin/cdk'), ['synth', ...offline, '--output', output], {
    cwd: 'infra/example',
  });
  const handlers = readdirSync(output).find((name) => name.startsWith('asset.'));
  expect(readdirSync(join(output, handlers))).toEqual(
    expect.arrayContaining(['worker.js', 'snappy.linux-arm64-gnu.node']),
  );
});

test('only the construct needs CDK', () => {
  const bundles = readdirSync('dist').filter((name) => name.endsWith('.js'));
  expect(
    bundles.filter((name) => /from\s*"aws-cdk-lib/.test(readFileSync(join('dist', name), 'utf8'))),
  ).toEqual(['cdk.js']);
});

test("the job's JSON Schema takes a job, and refuses a misspelt one", () => {
  const schema = z.fromJSONSchema(JSON.parse(readFileSync('dist/job.schema.json', 'utf8')));
  const accepts = (from) => schema.safeParse({ tool: 'import', from }).success;
  expect([accepts({ link: 'shop', table: 'orders' }), accepts({ link: 'shop', tabel: 'orders' })]).toEqual([
    true,
    false,
  ]);
});
