import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import pRetry from 'p-retry';

/** The servers live for minutes on a small machine. */
export const SMALL_JVM = ['-Xmx384m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Duser.timezone=UTC'];

/** Starts a server, and waits until it listens on a loopback port. The result stops it. */
export async function startDaemon(
  [program, ...args]: string[],
  { port, log, env = {} }: { port: number; log: string; env?: NodeJS.ProcessEnv },
) {
  const output = openSync(log, 'a');
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ['ignore', output, output] });
  const running = () => child.exitCode === null && child.signalCode === null;
  const stop = async () => {
    if (running() && child.kill('SIGKILL')) await once(child, 'exit');
  };
  const knock = async () => {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    socket.destroy();
  };
  await pRetry(knock, { retries: 1500, factor: 1, minTimeout: 200, shouldRetry: running }).catch(
    async (cause) => {
      await stop();
      throw new Error(`${program} did not start:\n${readFileSync(log, 'utf8').slice(-8000)}`, { cause });
    },
  );
  return stop;
}

/** Writes a file such as `core-site.xml`. */
export function writeSiteFile(path: string, settings: Record<string, unknown>) {
  const escape = (text: unknown) => String(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  const properties = Object.entries(settings).map(
    ([name, value]) => `  <property><name>${name}</name><value>${escape(value)}</value></property>\n`,
  );
  writeFileSync(path, `<?xml version="1.0"?>\n<configuration>\n${properties.join('')}</configuration>\n`);
}
