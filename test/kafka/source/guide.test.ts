import { test } from 'vitest';
import { findPage } from '../../built/docs/pages.ts';
import { runBlocks } from '../../built/docs/shop.ts';
import { useAws } from '../../support/aws/index.ts';
import { createTopic, deleteTopic, kafkaUrl } from '../support/kafka.ts';
import { send, values } from './support.ts';

const aws = useAws();

const TOPICS = {
  clicks: values({ page: '/' }, { page: '/cart' }, { page: '/pay' }),
  orders: [{ key: '1', value: { total: 5, placed: 1e12 } }],
  logs: values({ level: 'info' }, 'panic'),
  replay: [],
};

test("the guide's commands succeed, in order", async ({ onTestFinished }) => {
  aws.s3.createBucket('lake');
  for (const [name, records] of Object.entries(TOPICS)) {
    await send(await createTopic({ name }), records);
    onTestFinished(() => deleteTopic(name));
  }
  await runBlocks(findPage('docs/guides/kafka.md').blocks, (code) =>
    code.replaceAll('kafka://broker:9092', kafkaUrl()),
  );
});
