// The second half of a read or a write, to which a NameNode redirects. HttpFS redirects to itself.
import pRetry from 'p-retry';
import { isTransient, SluiceError } from '../../support/errors.ts';
import { type Cause, findCause, refused, unreachable } from './errors.ts';
import { Exchange, type Reply } from './http.ts';
import type { Login } from './login.ts';
import type { Call } from './name-nodes.ts';

const ADVICE = 'This machine must reach every DataNode by its own name. If it cannot, go through HttpFS.';

/** For a DataNode's failure, after which the NameNode may well choose another. */
export function retryingData<T>(attempt: () => Promise<T>): Promise<T> {
  const options = { retries: 4, minTimeout: 50, maxRetryTime: 20_000 };
  return pRetry(attempt, { ...options, shouldRetry: ({ error }) => isTransient(error) });
}

/** Opens the request that a redirect asks for. `check` gives its reply, or undefined for an `expected` refusal. */
export async function redirect({ method, action }: Call, { reply, login }: { reply: Reply; login: Login }) {
  const [, origin, path] = /^(https?:\/\/[^/@]+)(\/.*)$/.exec(reply.headers.location ?? '') ?? [];
  if (!origin) throw refused(action, login.origin, reply);
  if (login.origin.startsWith('https:') && !origin.startsWith('https:')) {
    const problem = `Cannot ${action}: ${login.origin} sends the data on to ${origin}, which has no TLS.`;
    throw new SluiceError('CONNECTION', problem, 'Turn TLS on there, or use webhdfs://.');
  }
  // A DataNode finds a token in the URL, and must not see our login.
  const isSame = URL.canParse(origin) && new URL(origin).origin === new URL(login.origin).origin;
  const headers = {
    'content-type': 'application/octet-stream',
    ...(isSame && (await login.createHeaders())),
  };
  // HttpFS leaves some characters of a file's name unescaped.
  const escaped = path.replace(/[^!-~]/g, (byte) => `%${Buffer.from(byte, 'latin1').toString('hex')}`);
  return {
    exchange: new Exchange(method, { origin, path: escaped, headers }),
    async check(coming: Promise<Reply>, status: number, expected: Cause[] = []): Promise<Reply | undefined> {
      const answer = await coming.catch((error: unknown) => {
        throw unreachable(action, origin, error, isSame ? '' : ADVICE);
      });
      if (answer.status === status) return answer;
      const cause = findCause(answer);
      if (cause && expected.includes(cause)) return undefined;
      const error = refused(action, origin, answer);
      // The NameNode has just let us in, so a new token or cookie may well do.
      if (error.code !== 'AUTHENTICATION') throw error;
      login.forgetToken();
      throw new SluiceError(error.code, error.message, { transient: true });
    },
  };
}
