// What a run asks to commit, and whether that still suits the table as it is now.
import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../dataset/record.ts';
import type { CheckpointChange } from '../dataset/target-state.ts';
import type { Staged } from '../store/store.ts';
import { digest } from '../support/digest.ts';
import { quoted, setting, SluiceError } from '../support/errors.ts';
import type { LoadedTable } from './catalogs/catalog.ts';
import { type LoadedManifest, readManifests } from './manifests.ts';
import { findCurrent, type Metadata } from './metadata.ts';
import type { NewTableFile } from './new-files.ts';
import { listLiveFiles, type LiveFile, type ScanFile, type SeenFile, toSeenFile } from './scan.ts';
import { findState, NO_STATE, type TableState } from './state.ts';
import type { TableStores } from './table.ts';
import { parseTag } from './transforms.ts';
import type { PartitionValue } from './types.ts';
import type { Definition } from './updates.ts';

/** A table at its current snapshot, which it may lack, as it may not exist. */
export interface TableView {
  loaded?: LoadedTable;
  manifests: LoadedManifest[];
  live: LiveFile[];
  files: ScanFile[];
  stateKey?: string;
  state: TableState;
}

export async function viewTable(
  { own }: TableStores,
  loaded: LoadedTable | undefined,
  snapshot = loaded && findCurrent(loaded.metadata),
): Promise<TableView> {
  if (!loaded) return { manifests: [], live: [], files: [], state: NO_STATE };
  const manifests = await readManifests(loaded.metadata, snapshot);
  const live = listLiveFiles(loaded.metadata, manifests);
  const files = live.map(({ file }) => file);
  const { key, state } = await findState(own, loaded.metadata, files, snapshot);
  return { loaded, manifests, live, files, stateKey: key, state };
}

/** What a plan has seen of a table. */
export interface Base {
  /** A digest of the table's identity, columns and partitions. */
  definition: string;
  stateKey?: string;
  /** A digest of each note. */
  notes: Record<string, string>;
}

export function toBase({ loaded, stateKey, state }: TableView): Base {
  const notes = Object.entries(state.notes).map(([name, note]) => [name, digest(note)]);
  return { definition: digestDefinition(loaded?.metadata), stateKey, notes: Object.fromEntries(notes) };
}

function digestDefinition(metadata: Metadata | undefined): string {
  const keys = [
    'table-uuid',
    'location',
    'current-schema-id',
    'last-column-id',
    'default-spec-id',
    'last-partition-id',
  ] as const;
  return digest(keys.map((key) => metadata?.[key]));
}

/** New files that hold only while the old ones that they were made from are unchanged. */
export interface Edit {
  /** `delete`: a delete file for the one input. `rewrite`: the inputs go, with some rows. `compact`: they go, and every row stays. */
  kind: 'delete' | 'rewrite' | 'compact';
  inputs: SeenFile[];
  outputs: NewTableFile[];
}

/** The files that an overwrite removes: all, those of the partitions that it writes, or those with these values by column id. */
export type Overwrite = 'all' | 'written' | Record<number, PartitionValue>;

export interface Proposal {
  base: Base;
  /** It cannot follow another of our commits that it has not seen, as a plain append can. */
  isExclusive: boolean;
  definition?: Definition;
  properties: Record<string, string>;
  specId: number;
  overwrite?: Overwrite;
  add: NewTableFile[];
  edits: Edit[];
  /** A checkpoint's files, and quarantined rows. */
  extras: Staged[];
  /** Absent for upkeep alone. */
  load?: CheckpointChange & { columns: string[]; summary: Record<string, string>; dropsQuarantine?: boolean };
  /** It also erases the table's history. */
  purges?: boolean;
}

export function listNewFiles({ add, edits }: Proposal): NewTableFile[] {
  return [...add, ...edits.flatMap(({ outputs }) => outputs)];
}

/** The edits that still hold. Throws CONFLICT where the run must plan again. A load can do without its upkeep. */
export function checkProposal(proposal: Proposal, view: TableView, label: string): Edit[] {
  const conflict = (what: string) =>
    new SluiceError('CONFLICT', `Another writer has ${what} of ${label} during the run.`);
  const [{ base, load }, now] = [proposal, toBase(view)];
  if (base.definition !== now.definition) throw conflict('changed the definition');
  if (proposal.isExclusive && base.stateKey !== now.stateKey) throw conflict('loaded or rolled back rows');
  if (Object.keys(load?.notes ?? {}).some((name) => base.notes[name] !== now.notes[name]))
    throw conflict('moved the checkpoint');
  const present = new Map(view.files.map((file) => [file.path, file]));
  const holds = ({ inputs }: Edit): boolean =>
    inputs.every(
      (seen) => present.has(seen[0]) && isDeepStrictEqual(toSeenFile(present.get(seen[0])!), seen),
    );
  const edits = proposal.edits.filter(holds);
  if (proposal.edits.some((edit) => !holds(edit) && (edit.kind !== 'compact' || !load)))
    throw conflict('changed files');
  return edits;
}

/** Refuses where a file may hold rows both inside and outside of what is overwritten. */
export function listOverwritten(
  files: ScanFile[],
  { overwrite, specId, add }: Pick<Proposal, 'overwrite' | 'specId' | 'add'>,
): ScanFile[] {
  if (overwrite === undefined || overwrite === 'all') return overwrite ? files : [];
  const isClear = ({ tag, constants = {} }: ScanFile): boolean =>
    overwrite === 'written'
      ? parseTag(tag).specId === specId
      : Object.keys(overwrite).every((id) => id in constants);
  const doubtful = files.find((file) => !isClear(file));
  if (doubtful) {
    const problem = `${quoted(doubtful.path, 300)} was written under other partitions, so some of its rows may have to go and others stay.`;
    throw new SluiceError(
      'USAGE',
      problem,
      `Replace all of the table's rows once, with ${setting('hive-overwrite')} and no fixed partition.`,
    );
  }
  const tags = new Set(add.map(({ tag }) => tag));
  return files.filter((file) =>
    overwrite === 'written' ? tags.has(file.tag) : hasConstants(file, overwrite),
  );
}

/** A file of an older spec may have any value. */
export function hasConstants({ constants = {} }: ScanFile, values: Record<number, PartitionValue>): boolean {
  return Object.entries(values).every(([id, value]) => !(id in constants) || constants[Number(id)] === value);
}

export function mergeNotes(before: Record<string, Json>, load: Proposal['load']): Record<string, Json> {
  const notes = Object.entries({ ...before, ...load?.lastWinsNotes, ...load?.notes });
  return Object.fromEntries(notes.filter(([, note]) => note !== null));
}
