import { resolve } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { beforeAll, expect, test } from 'vitest';
import { Sluice } from '../../../dist/cdk.js';
import { useAws } from '../../support/aws/index.ts';
import { sluice } from '../../support/command.ts';
import { useDatabase } from '../../support/databases.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { useStack } from '../../support/stack/index.ts';
import { createOrders, importOf } from './lake.ts';

const { SluiceClient } = await import(resolve('dist/client.js'));

const aws = useAws();
const db = useDatabase('postgres');
const stack = useStack(aws, { links: { shop: db } });

beforeAll(() => createOrders(db, 'orders', 10));

test('a JSON job is told of keys, in its output, its failure, its history and the logs', async () => {
  const from = { link: 'shop', excludeTables: ['absent'] };
  const { notices } = await stack.run({ tool: 'import-all-tables', from, to: { warehouse: 'all' } });
  expect(notices.join()).toContain('`from.excludeTables`');
  const { cause, name } = await stack.start(importOf('orders', 'all/orders')).ended;
  await stack.settled();
  const { failure } = await new SluiceClient({ stack: stack.name }).status(name);
  for (const text of [cause, failure.message]) expect(text).toContain('`to.mode: "append"`');
  expect(stack.functions.planner.log).toContain('`to.mode: \\"append\\"`');
  expect(stack.transcript()).not.toContain('⟦');
});

test('a command that runs on the stack is still told of flags', async () => {
  await stack.run(importOf('orders', 'taken'));
  const job = ['--link', 'shop', '--table', 'orders', '--target-dir', 'taken'];
  const { stderr } = await sluice(['import', '--stack', stack.name, ...job]);
  expect(stderr).toMatch(/Error: .*--append/);
});

test('the construct names keys, when a job is added and when the stack is synthesized', () => {
  const app = new App({ outdir: scratchDirectory(), context: { 'aws:cdk:disable-asset-staging': true } });
  const construct = new Sluice(new Stack(app, 'lake'), 'Sluice');
  expect(() => construct.addJob('both', { tool: 'import', from: { link: 'shop' } })).toThrow(
    'Job "both": Give either `table` or `from.query`.',
  );
  construct.addJob('direct', { tool: 'import', from: { connect: 'mysql://db/shop', table: 'orders' } });
  construct.addJob('own', {
    tool: 'transfer',
    from: { kind: 'module', module: 'feed' },
    to: { kind: 'directory' },
  });
  expect(() => app.synth()).toThrow(/"direct": .*and give `link`[^]*"own": The module "feed" is not part/);
});
