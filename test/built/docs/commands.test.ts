import { describe, test } from 'vitest';
import { TOOL_NAMES } from '../../../cli/flags/tools.ts';
import { toolHelp } from '../../../cli/help.ts';
import { ADMIN } from '../../../scripts/servers.ts';
import { useAws } from '../../support/aws/index.ts';
import { useDatabase } from '../../support/databases.ts';
import { useStack } from '../../support/stack/index.ts';
import { findPage, pages, TUTORIAL } from './pages.ts';
import { createShop, runBlocks } from './shop.ts';

const IMPORT_ORDERS = 'sluice import --connect jdbc:postgresql://db/shop --username etl -P --table orders';
// Its link and its first job.
const NIGHTLY_JOB = findPage('docs/guides/nightly-job.md')
  .blocks.slice(0, 2)
  .map(({ code }) => code)
  .join('');

/** What a page takes to have happened before its first command. */
const GIVEN = {
  'docs/reference/partitions-and-merge.md': `export SLUICE_FS=s3://lake
    for place in staging lake; do ${IMPORT_ORDERS} --target-dir /$place/orders; done`,
  'docs/guides/exporting.md': `${IMPORT_ORDERS} --target-dir s3://lake/orders`,
  'docs/guides/monitoring.md': NIGHTLY_JOB,
  'docs/guides/recovering.md': NIGHTLY_JOB,
  // Sqoop's files, up to its last value.
  'docs/guides/replacing-sqoop.md': `${IMPORT_ORDERS.replace('postgresql', 'mysql')} --where 'id <= 10' --target-dir s3://lake/data/orders`,
  '--help': `${IMPORT_ORDERS} --as-parquetfile --target-dir s3://lake/changes
    ${IMPORT_ORDERS} --as-iceberg --hive-table shop.events --warehouse-dir s3://lake/warehouse
    echo '{ "tool": "import", "from": { "link": "shop", "table": "orders" }, "to": { "mode": "overwrite" } }' > job.json`,
};

// The examples that name a run are only parsed, in test/unit/cli/help.test.ts.
const helpExamples = TOOL_NAMES.flatMap((tool) => toolHelp(tool).match(/^ {2}sluice (.*\\\n)*.*/gm) ?? [])
  .filter((code) => !/\d{14}-/.test(code))
  .map((code) => ({ kind: 'sh', code }));

/** These are run in the suite that has their server. */
const ELSEWHERE = new Set([TUTORIAL, 'docs/guides/kafka.md']);

const withCommands = [...pages, { path: '--help', blocks: helpExamples }].filter(
  ({ path, blocks }) => !ELSEWHERE.has(path) && blocks.some(({ kind }) => kind === 'sh'),
);

describe.each(withCommands)('$path', ({ path, blocks }) => {
  const aws = useAws();
  const databases = { postgresql: useDatabase('postgres'), mysql: useDatabase('mysql') };
  const script = blocks.flatMap(({ kind, code }) => (kind === 'sh' ? code : [])).join('\n');
  if (script.includes('--stack'))
    useStack(aws, { links: { shop: databases.postgresql }, props: { name: 'lake' } });

  test('its commands succeed, in order', async () => {
    for (const db of Object.values(databases)) await createShop(db);
    for (const name of new Set(['lake', ...(script.match(/(?<=s3a?:\/\/)[\w.-]+/g) ?? [])]))
      aws.s3.createBucket(name);
    aws.secrets.set('shop', ADMIN.password);
    await runBlocks([{ kind: 'sh', code: GIVEN[path] ?? '' }, ...blocks], (code) =>
      code
        .replace(/jdbc:(postgresql|mysql):\/\/[^\s'"]+/g, (_, engine) => databases[engine].url)
        .replace(/--username [\w-]+/g, `--username ${ADMIN.user}`),
    );
  });
});
