import { afterAll, beforeAll, expect } from 'vitest';
import { sluice } from '../../support/command.ts';
import { proxyTo } from '../../support/proxy.ts';

/** A server for the enclosing file: the one that a variable describes as JSON, or else a new one. */
export function useServer(variable, start) {
  const own = { server: process.env[variable] && JSON.parse(process.env[variable]), stop: undefined };
  beforeAll(async () => {
    if (!own.server) Object.assign(own, await start());
  });
  afterAll(() => own.stop?.());
  return () => own.server;
}

/** Runs a command that must fail, and gives what it said. */
export async function failure(args, options?) {
  const { status, stderr } = await sluice(args, options);
  expect(status, stderr).toBe(1);
  return stderr;
}

/** The port of a proxy in front of a gateway. `watch` is as for `proxyTo`. */
export async function proxyGateway(port, watch) {
  const { url } = await proxyTo(
    { server: { port }, url: `thrift://127.0.0.1:${port}/`, flags: ['', ''] },
    watch,
  );
  return Number(new URL(url).port);
}

/** The table of `MANY_SQL`, as its cells in the family `f`. */
export const MANY = 12_000;
export const manyRows = (version = 'v1') =>
  Object.fromEntries(
    Array.from({ length: MANY }, (_, at) => [
      at + 1,
      { 'f:version': version, ...(at % 3 > 0 && { 'f:text': 'x'.repeat(at % 300) }) },
    ]),
  );
export const MANY_SQL = `CREATE TABLE many AS
  SELECT n AS id, 'v1' AS version, CASE WHEN (n - 1) % 3 > 0 THEN repeat('x', (n - 1) % 300) END AS text
  FROM generate_series(1, ${MANY}) n;
  ALTER TABLE many ADD PRIMARY KEY (id); ANALYZE many`;
