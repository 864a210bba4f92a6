import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect, createServer } from 'node:tls';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connectWithTls, networkFailure } from '../../../../core/databases/connection/network.ts';
import { parseUrl } from '../../../../core/databases/connection/url.ts';
import { scratchDirectory } from '../../../support/scratch.ts';

const HOST = 'shop.abc.il-central-1.rds.amazonaws.com';

test('an RDS host with a root that Sluice lacks is reached with the roots that caFile adds', async () => {
  const [key, cert] = ['key', 'cert'].map((name) => join(scratchDirectory(), name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=root'.split(' ');
  const files = ['-keyout', key, '-out', cert];
  execFileSync('openssl', [...request, '-addext', `subjectAltName=DNS:${HOST}`, ...files], {
    stdio: 'ignore',
  });
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void (server.close(), vi.unstubAllEnvs()));

  // The name is only checked against the certificate. The connection goes to loopback.
  const handshake = async (options) => {
    const socket = connect({ ...options, host: '127.0.0.1', port: server.address().port });
    await once(socket, 'secureConnect').finally(() => socket.destroy());
    return socket.authorized;
  };
  const reach = (query = '') => {
    const address = parseUrl({ url: `postgres://${HOST}/shop?sslmode=verify-full${query}` });
    return connectWithTls(address, handshake, () => false).catch(
      (error) => networkFailure(error, address).message,
    );
  };
  expect(await reach()).toMatch(/RDS certificate bundle.*sslrootcert.*caFile/);
  expect(await reach(`&sslrootcert=${cert}`)).toBe(true);
  vi.stubEnv('NODE_EXTRA_CA_CERTS', cert);
  expect(await reach()).toBe(true);
});
