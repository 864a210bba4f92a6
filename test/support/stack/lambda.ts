import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { REGION } from '../aws/protocol.ts';

const MAX_ENVIRONMENT_BYTES = 4096;

/** Which of Sluice's handlers a function's entry point loads. */
export function handlerOf({ Code }) {
  return /import\('\/opt\/(\w+)\.js'\)/.exec(Code.ZipFile)[1];
}

/** The deployment that a function's entry point gives its handler. */
export function deploymentOf({ Code }) {
  return JSON.parse(/JSON\.stringify\((.*)\);/.exec(Code.ZipFile)[1]);
}

/** An error as Step Functions sees it when an invocation fails. */
export function lambdaError(errorType, errorMessage = errorType) {
  return Object.assign(new Error(JSON.stringify({ errorType, errorMessage })), { name: errorType });
}

/** A deployed function. Invocations that overlap get a process each, and idle processes are used again. */
export class LambdaFunction {
  /** All that its processes have printed. */
  log = '';
  /** For each process started: `loadMs`, and its `usage` as of its last answer. */
  sandboxes = [];
  #idle = [];
  #running = new Set();
  #skippedMs = 0;
  #start;
  #timeoutMs;

  constructor(resource, { layerDirectories, directory, endpoint, environment }) {
    this.name = handlerOf(resource);
    this.arn = resource.arn;
    this.role = resource.Role;
    /** Tells this function's calls from others' in the doubles' log. */
    this.accessKeyId = resource.ref;
    this.#timeoutMs = resource.Timeout * 1000;
    const variables = resource.Environment.Variables;
    if (Buffer.byteLength(JSON.stringify(variables)) > MAX_ENVIRONMENT_BYTES)
      throw new Error("The variables are over Lambda's limit.");
    // Lambda unpacks every layer into /opt. Here the handlers' one comes first, and the user's last.
    const layers = resource.Layers.map((arn) => layerDirectories.get(arn));
    const cwd = join(directory, this.name);
    mkdirSync(cwd);
    writeFileSync(
      join(cwd, 'index.js'),
      resource.Code.ZipFile.replace("import('/opt", `import('${layers[0]}`),
    );
    const env = {
      ...Object.fromEntries(
        Object.entries(variables).map(([name, value]) => [name, value.replace(/^\/opt/, layers.at(-1))]),
      ),
      ...hostSnappy(),
      TZ: 'UTC',
      AWS_LAMBDA_FUNCTION_NAME: resource.ref,
      AWS_REGION: REGION,
      AWS_ACCESS_KEY_ID: this.accessKeyId,
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_ENDPOINT_URL: endpoint,
      AWS_CONFIG_FILE: '/dev/null',
      AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
      ...environment,
    };
    const options = { cwd, env, execArgv: [], silent: true };
    this.#start = () =>
      fork(
        join(import.meta.dirname, 'runtime.mjs'),
        [resource.Handler, join(layers[0], `${this.name}.js`)],
        options,
      );
  }

  async invoke(event) {
    const sandbox = this.#idle.pop() ?? (await this.#coldStart());
    const { child } = sandbox;
    const timer = setTimeout(() => child.kill('SIGKILL'), this.#timeoutMs);
    const clockMs = this.#skippedMs;
    this.#running.add(sandbox);
    child.send({ event, clockMs, deadlineMs: Date.now() + clockMs + this.#timeoutMs }, () => {});
    const { result, error, usage } = await this.#answer(sandbox).finally(() => {
      clearTimeout(timer);
      this.#running.delete(sandbox);
    });
    sandbox.usage = usage;
    if (!child.killed) this.#idle.push(sandbox);
    if (error) throw Object.assign(new Error(JSON.stringify(error)), { name: error.errorType });
    return result;
  }

  /** Moves the clock of all its invocations forward, present and future. It kills none. */
  async skip(ms) {
    const clockMs = (this.#skippedMs += ms);
    const tell = ({ child, closed }) => {
      child.send({ clockMs }, () => {});
      return Promise.race([once(child, 'clock'), closed]);
    };
    await Promise.all([...this.#running].map(tell));
  }

  /** Ends the invocations that are running now, as a timeout does. */
  killRunning() {
    for (const sandbox of this.sandboxes) if (!this.#idle.includes(sandbox)) sandbox.child.kill('SIGKILL');
  }

  async close() {
    for (const { child } of this.sandboxes) child.kill('SIGKILL');
    await Promise.all(this.sandboxes.map(({ closed }) => closed));
  }

  async #coldStart() {
    const child = this.#start();
    for (const output of [child.stdout, child.stderr])
      output.setEncoding('utf8').on('data', (text) => (this.log += text));
    child.on('message', (message) => child.emit(message.type, message));
    const sandbox = { child, closed: once(child, 'close') };
    this.sandboxes.push(sandbox);
    return Object.assign(sandbox, await this.#answer(sandbox));
  }

  async #answer({ child, closed }) {
    const died = closed.then(() => {
      throw child.killed
        ? lambdaError('Sandbox.Timedout', 'Task timed out')
        : lambdaError('Runtime.ExitError', this.log.slice(-2000));
    });
    const [message] = await Promise.race([once(child, 'answer'), died]);
    return message;
  }
}

/** The handlers carry only Lambda's snappy binary, so any other host lends them its own. */
function hostSnappy() {
  if (process.platform === 'linux' && process.arch === 'arm64') return {};
  const scope = join(createRequire(import.meta.url).resolve('snappy'), '../../@napi-rs');
  const own = readdirSync(scope).find((name) =>
    name.startsWith(`snappy-${process.platform}-${process.arch}`),
  );
  return { NAPI_RS_NATIVE_LIBRARY_PATH: join(scope, own) };
}
