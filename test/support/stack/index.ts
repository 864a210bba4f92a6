import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { deployStack } from './deploy.ts';

// Scripts import `deployStack` from ./deploy.ts, which does not load vitest.
export { lambdaError } from './lambda.ts';

/**
 * Deploys a stack for the enclosing suite; see `deployStack`. After each test it checks every AWS call of the functions
 * against their roles, and that no link's password is in any state, log or object.
 */
export function useStack(aws, options = {}) {
  let stack;
  beforeAll(() => void (stack = deployStack(aws, options)));
  afterEach(async () => {
    Object.assign(stack, { intercept: undefined, quota: 1000, throttled: 0 });
    for (const execution of stack.executions) execution.stop();
    await stack.settled();
    expect(stack.forbiddenCalls()).toEqual([]);
    const places = [['state and logs', stack.transcript()], ...aws.s3.objects()];
    for (const { connection } of Object.values(options.links ?? {})) {
      expect(
        places.filter(([, content]) => content.includes(connection.password)).map(([place]) => place),
      ).toEqual([]);
    }
    stack.invocations.length = 0;
  });
  afterAll(() => stack?.close());
  return new Proxy(
    {},
    {
      get: (_, key) => (Object.hasOwn(stack, key) ? stack[key] : stack[key]?.bind(stack)),
      set: (_, key, value) => Reflect.set(stack, key, value),
    },
  );
}
