// Keeps a cluster running between test runs: `npx tsx test/hadoop/servers/serve.ts > FILE`, and `source FILE` elsewhere.
import { once } from 'node:events';
import { startCluster } from './cluster.ts';

const { env, stop } = await startCluster();
for (const [name, value] of Object.entries(env)) console.log(`export ${name}='${value}'`);
await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
await stop();
