// A table of Glue, committed by its `VersionId`.
import { type Table as GlueTable, UpdateTableCommand } from '@aws-sdk/client-glue';
import { callGlue, createTable, fetchTable, RACES } from '../../catalog/glue.ts';
import { unlessAws } from '../../support/aws.ts';
import type { IcebergCatalog, LoadedTable, Swap, TableAddress } from './catalog.ts';
import { loadEntry, toTableInput, writeMetadata } from './entry.ts';

export class GlueCatalog implements IcebergCatalog {
  readonly isManaged = false;

  constructor(private readonly table: TableAddress) {}

  async point(): Promise<string | undefined> {
    return (await this.#fetch())?.Parameters?.metadata_location;
  }

  async load(): Promise<LoadedTable | undefined> {
    return loadEntry(this.table, await this.#fetch());
  }

  async swap(base: LoadedTable | undefined, change: Swap): Promise<boolean> {
    const { table } = this;
    const { file, tidy } = await writeMetadata(base, change);
    const old = base?.version as GlueTable | undefined;
    const input = toTableInput(table.name, change.next, file, old);
    const isMade = await callGlue(table.location!, 'update', table, async (glue) => {
      // Glue limits a table's versions, and Iceberg has its own.
      const update = {
        DatabaseName: table.database,
        TableInput: input,
        VersionId: old?.VersionId,
        SkipArchive: true,
      };
      const call = old ? glue.send(new UpdateTableCommand(update)) : createTable(glue, table.database, input);
      return (
        (await unlessAws(
          RACES,
          call.then(() => true),
        )) ?? false
      );
    });
    if (isMade) await tidy();
    return isMade;
  }

  #fetch(): Promise<GlueTable | undefined> {
    return callGlue(this.table.location!, 'read', this.table, (glue) => fetchTable(glue, this.table));
  }
}
