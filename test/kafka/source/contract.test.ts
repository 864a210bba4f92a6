import { beforeAll, describe } from 'vitest';
import { driver, listRows, testSource, to } from '../../contracts/source.ts';
import { createTopic, kafkaUrl } from '../support/kafka.ts';
import { send } from './support.ts';

describe('the source kafka', () =>
  testSource({
    rows: 20_000,
    use(rows) {
      let topic;
      beforeAll(async () => {
        topic = await createTopic({ partitions: 2 });
        const toRecord = ([id, name]) => ({
          partition: id % 2,
          value: { id, name, padding: 'x'.repeat(500) },
        });
        await send(topic, listRows(rows).map(toRecord));
      });
      const from = () => ({
        connect: kafkaUrl(),
        topics: [topic],
        columns: ['id', 'name'],
        kafka: { valueSchema: { id: 'int32' } },
      });
      return () => ({ tool: 'import', from: from(), to, driver });
    },
  }));
