import { describe, expect, onTestFinished, test } from 'vitest';
import { sluiceReport } from '../../support/command.ts';
import { ENGINES, uniqueName, useDatabase } from '../../support/databases.ts';
import { workplace } from '../cli/support.ts';
import { findPage } from './pages.ts';
import { createShop } from './shop.ts';

describe.each(ENGINES)('the accounts of the grants guide on %s', (engine) => {
  const db = useDatabase(engine);

  test('import from one snapshot, and export', async () => {
    const names = { etl: uniqueName('etl'), loader: uniqueName('loader'), shop: db.name };
    const accounts = `${names.etl}, ${names.loader}`;
    await createShop(db);
    for (const { kind, code } of findPage('docs/guides/grants.md').blocks)
      if (kind.startsWith(`sql ${engine}`))
        await db.sql(code.replace(/\b(etl|loader|shop)\b/g, (name) => names[name]));
    onTestFinished(() =>
      db.sql(`${engine === 'postgres' ? `DROP OWNED BY ${accounts};` : ''} DROP USER ${accounts}`),
    );

    const me = workplace();
    const runAs = (user, line) =>
      sluiceReport(
        [...line.split(' '), '--connect', db.url, '--username', user, '--password', 'change-me'],
        me,
      );
    expect(await runAs(names.etl, 'import --table orders --split-by id --split-limit 10 -m 2')).toMatchObject(
      {
        rows: 20,
        splits: 2,
        consistency: 'snapshot',
      },
    );
    const load = 'export --table orders_copy --export-dir orders';
    expect(await runAs(names.loader, load)).toMatchObject({ inserted: 20 });
    expect(await runAs(names.loader, `${load} --update-key id`)).toMatchObject({ updated: 20 });
  });
});
