import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

const LISTEN_AND_BLOCK = `
  const { parentPort, workerData } = require('node:worker_threads');
  const server = require('node:net').createServer().listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
    parentPort.postMessage(server.address().port);
    Atomics.wait(workerData, 0, 0);
  });`;

/** A loopback port that drops attempts to connect, as a subnet with no route does: its backlog is full, and nobody accepts. */
export async function startBlackHole() {
  const worker = new Worker(LISTEN_AND_BLOCK, {
    eval: true,
    workerData: new Int32Array(new SharedArrayBuffer(4)),
  });
  const [port] = await once(worker, 'message');
  const fillers = [];
  do {
    fillers.push(connect(port, '127.0.0.1').on('error', () => {}));
    await sleep(100);
  } while (!fillers.at(-1).connecting);
  return {
    endpoint: `http://127.0.0.1:${port}`,
    async stop() {
      for (const socket of fillers) socket.destroy();
      await worker.terminate();
    },
  };
}
