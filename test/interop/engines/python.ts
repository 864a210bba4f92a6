import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { scratchDirectory } from '../../support/scratch.ts';
import { installPython } from './install.ts';

/** Starts a script of this folder that ends in `serve`, and calls its functions, one at a time. */
export function startPython(script, argument = null) {
  const [python, cwd] = [installPython(), scratchDirectory()];
  const logPath = join(cwd, 'python.log');
  const child = spawn(python, ['-B', join(import.meta.dirname, script), JSON.stringify(argument)], {
    cwd,
    env: { ...process.env, TZ: 'UTC', PYSPARK_PYTHON: python, SPARK_LOCAL_IP: '127.0.0.1' },
    stdio: ['pipe', 'pipe', openSync(logPath, 'w')],
  });
  const exited = once(child, 'exit');
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  child.stdin.on('error', () => {});
  return {
    async call(name, ...args) {
      child.stdin.write(`${JSON.stringify([name, ...args])}\n`);
      const { done, value } = await answers.next();
      if (done) throw new Error(`${script} ended:\n${readFileSync(logPath, 'utf8').slice(-5000)}`);
      const { result, error } = JSON.parse(value);
      if (error) throw new Error(error);
      return result;
    },
    async stop() {
      child.stdin.end();
      await exited;
    },
  };
}
