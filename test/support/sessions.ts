import { onTestFinished } from 'vitest';
import { batchToRows } from '../../core/batch/values.ts';
import { connect } from '../../core/databases/connect.ts';

/** A session that is closed when the test ends. `parameters` is appended to the URL. */
export async function sessionFor(database, parameters = '', account = {}) {
  const session = await connect({ ...database.connection, url: database.url + parameters, ...account });
  onTestFinished(() => session.close());
  return session;
}

export async function readRows(session, description, options = {}) {
  const rows = [];
  await session.read(description, options, (batch) => void rows.push(...batchToRows(batch)));
  return rows;
}

/** Describes a source and reads it in a transaction of its own. */
export async function importRows(session, source) {
  const description = await session.describe(source);
  await session.beginRead(description, { kind: 'own' });
  const rows = await readRows(session, description);
  await session.endRead();
  return rows;
}
