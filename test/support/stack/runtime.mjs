// Lambda's Node runtime, as far as a handler can tell: one process, one invocation at a time.
import { pathToFileURL } from 'node:url';

/** Deadlines are minutes away. Shorter timers guard the network, and keep to real time. */
const DEADLINE_MS = 300_000;

// A test moves this process's clock, so that deadlines come when it says, however fast the machine is.
const real = { now: Date.now, setTimeout, clearTimeout };
const deadlines = new Map();
let skippedMs = 0;
Date.now = () => real.now() + skippedMs;
globalThis.setTimeout = (callback, ms, ...rest) => {
  const timer = real.setTimeout(callback, ms, ...rest);
  if (ms >= DEADLINE_MS) deadlines.set(timer, { atMs: Date.now() + ms, fire: () => callback(...rest) });
  return timer;
};
globalThis.clearTimeout = (timer) => {
  deadlines.delete(timer);
  real.clearTimeout(timer);
};

function setClock(ms) {
  skippedMs = ms;
  for (const [timer, { atMs, fire }] of deadlines) {
    if (atMs > Date.now()) continue;
    clearTimeout(timer);
    fire();
  }
}

const [file, name] = process.argv[2].split('.');
const startedMs = performance.now();
const { [name]: handler } = await import(pathToFileURL(`${file}.js`).href);
// The entry point has only begun to load this, and the time of a cold start should include it.
await import(pathToFileURL(process.argv[3]).href);

process.on('disconnect', () => process.exit());
process.on('message', async ({ event, deadlineMs, clockMs }) => {
  setClock(clockMs);
  if (deadlineMs === undefined) return process.send({ type: 'clock' });
  const invocation = {
    awsRequestId: crypto.randomUUID(),
    functionName: process.env.AWS_LAMBDA_FUNCTION_NAME,
    getRemainingTimeInMillis: () => deadlineMs - Date.now(),
  };
  const reply = await handler(event, invocation).then(
    (result) => ({ result: result ?? null }),
    (error) => {
      console.error('Invoke Error', error);
      return {
        error: { errorType: error.name, errorMessage: error.message, trace: error.stack.split('\n') },
      };
    },
  );
  process.send({ type: 'answer', ...reply, usage: process.resourceUsage() });
});
process.send({ type: 'answer', loadMs: performance.now() - startedMs });
