import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createLocalContext } from '../../../../client/local/context.ts';
import { commitRun } from '../../../../core/dataset/index.ts';
import { parseJob } from '../../../../core/job/parse.ts';
import { RunFiles } from '../../../../core/runner/run-files.ts';
import { planRun, publishStage, runTask } from '../../../../core/runner/runner.ts';
import { openStore } from '../../../../core/store/registry.ts';
import { scratchDirectory } from '../../../support/scratch.ts';
import { upsert, field, layoutOf, series } from '../../upsert/support.ts';

const FILES = 10_000;

test('the plan of a merge over 10,000 files of 100 columns is under 3 MB, and a task gets only its own files', async () => {
  const [home, newData, onto, directory] = ['home', 'new', 'onto', 'out'].map((name) =>
    join(scratchDirectory(), name),
  );
  const layout = layoutOf(series(100, (column) => field(`a_column_with_a_name_${column}`, 'int32')));
  const mergeKey = [layout.fields[0].name];
  const [{ keyRange }] = (await upsert(newData, layout, [[series(100, () => 1)]], { mergeKey })).add;
  const [store, run] = [await openStore(onto), '20270101000000-0123456789'];
  // Planning reads none of the old files.
  const stage = async (file) => {
    const upload = await store.stage(`part-m-${file}-${run}.parquet`, run);
    await upload.write(Buffer.from('rows'));
    return { ...(await upload.finish()), rows: 1, keyRange };
  };
  const add = [];
  for (let file = 0; file < FILES; file += 100)
    add.push(...(await Promise.all(series(100, (at) => stage(file + at)))));
  const context = await createLocalContext({ home });
  await commitRun({ store: context.home, key: 'decision' }, [
    { location: onto, run, base: 0, layout, add, remove: [], claims: [], notes: {} },
  ]);

  const files = new RunFiles(context.home, 'run');
  const size = async (step, part) =>
    JSON.stringify(await files.part(await files.stage(step.stage), part)).length;
  const read = await planRun(
    'run',
    parseJob({ tool: 'merge', from: { newData, onto }, to: { directory, mergeKey } }),
    context,
  );
  const plan = await size(read, 'state');
  expect(plan).toBeLessThan(3e6);
  expect(await size(read, 0)).toBeLessThan(100_000);
  await runTask({ ...read, task: 0 }, context);
  const search = await publishStage(read, context);
  expect(search.tasks).toHaveLength(4);
  for (const task of search.tasks) expect(await size(search, task)).toBeLessThan(plan / 2);
});
