import { indexOfField } from '../../batch/types.ts';
import { CODEC_KEY, describeOutput, toCodecProperty } from '../../iceberg/edits.ts';
import { createMetadata, getRoot, type SchemaField } from '../../iceberg/metadata.ts';
import { listOverwritten, type Overwrite, toBase } from '../../iceberg/proposal.ts';
import { toPlannedFiles } from '../../iceberg/provenance.ts';
import { countLiveRows, describeColumns, findRange, toSeenFile } from '../../iceberg/scan.ts';
import { PARTITIONS_KEY } from '../../iceberg/state.ts';
import { getLabel, spellLocation } from '../../iceberg/table.ts';
import { listDue, type PlannedFile } from '../../iceberg/upkeep.ts';
import { findSpecId, redefine } from '../../iceberg/updates.ts';
import { setting, SluiceError } from '../../support/errors.ts';
import { findKeyFields } from '../../upsert/new-keys.ts';
import { toIncoming } from '../columns.ts';
import { textNotice } from '../misfits.ts';
import type { PlannedTarget, TargetRequest } from '../sink.ts';
import {
  describeComparison,
  findMirrorKey,
  getMarker,
  listMirrorProperties,
  refuseLosingDeleted,
} from './mirror.ts';
import { choosePartitions } from './partitions.ts';
import { findVersion } from './peek.ts';
import { chooseSchema } from './schema.ts';
import { describeStoredRows, findFixed } from './stored-rows.ts';
import { type FoundTable, INFERRED_KEY, type TablePlan, type TableWriter } from './target.ts';

const NEW_TABLE = {
  [INFERRED_KEY]: 'true',
  'write.metadata.delete-after-commit.enabled': 'true',
  'write.metadata.previous-versions-max': '20',
};

/** Decides what a run does to a table, or refuses. */
export function planTable(found: FoundTable, request: TargetRequest): PlannedTarget<TablePlan, TableWriter> {
  const { place, view, loaded, catalog } = found;
  const { mirror } = found.to;
  const isMirrored = mirror !== undefined && !found.to.mode && view.files.length > 0;
  const to = isMirrored ? { ...found.to, mergeKey: findMirrorKey(request) } : found.to;
  const marker = getMarker(mirror, request.fields);
  const { attempt, resumes, increment, comment, ownership: { reload } = {} } = request;
  const metadata = loaded?.metadata ?? createMetadata(spellLocation(place));
  const incoming = toIncoming(request.fields);
  const staying = view.files.filter(({ path }) => !reload?.keys.has(path));
  const recreates = to.table?.ifExists === 'recreate' && !resumes;
  const asked = to.mergeKey || isMirrored ? 'merge' : reload ? 'append' : (to.mode ?? 'append');
  const mode = resumes ? 'append' : recreates ? 'overwrite' : asked;
  const isWhole = !to.partitions?.some(({ value }) => value !== undefined);
  const replacesAll = reload ? staying.length === 0 : mode === 'overwrite' && (recreates || isWhole);
  const declared =
    loaded !== undefined && !recreates && !mirror && metadata.properties[INFERRED_KEY] !== 'true';
  const isAfresh =
    !declared && (replacesAll || mirror !== undefined || metadata['last-sequence-number'] === 0);

  const { schema, lastColumnId, decimals, mergeKey } = chooseSchema(
    { to, metadata, isAfresh, declared, marker },
    request,
  );
  const codec = to.compression && { [CODEC_KEY]: toCodecProperty(to.compression) };
  const own = {
    ...((!loaded || recreates) && NEW_TABLE),
    ...(comment && !metadata.properties.comment && { comment }),
    ...codec,
    ...(mirror && listMirrorProperties(mirror)),
  };
  const properties: Record<string, string> = declared ? {} : own;
  const output = describeOutput(schema, { ...metadata.properties, ...codec });
  const { fields } = output;
  const chosen = choosePartitions(to, metadata, schema.fields, fields, recreates);
  const { partitions } = chosen;
  if (chosen.asked) properties[PARTITIONS_KEY] = chosen.asked;
  const spec = { 'spec-id': findSpecId(metadata, partitions), fields: partitions };
  const { fixed, constants } = findFixed(to, fields);

  const isDynamic = partitions.some(
    (field) => field.transform !== 'void' && !(field['source-id'] in constants),
  );
  const scope: Overwrite = isWhole ? 'all' : constants;
  const overwrite = replacesAll
    ? 'all'
    : mode === 'overwrite-partitions' && isDynamic
      ? 'written'
      : mode.startsWith('overwrite')
        ? scope
        : undefined;
  const list = (own: Overwrite | undefined) =>
    listOverwritten(view.files, { overwrite: own, specId: spec['spec-id'], add: [] });
  if (mode === 'create' && list(scope).length > 0) {
    const wayOut = `Add ${setting('hive-overwrite')} to replace them, or ${setting('append')} to add to them.`;
    throw new SluiceError('ALREADY_EXISTS', `${place.location} has rows already.`, wayOut);
  }
  const overwritten = list(overwrite);
  const reloaded = replacesAll ? [] : view.files.filter(({ path }) => reload?.keys.has(path));
  const removable = overwrite === 'written' ? view.files : [...overwritten, ...reloaded];

  // Rewriting a file would lose the values of a column that we cannot write.
  const hasUpkeep = !catalog.isManaged && !overwrite && !reload && fields.length === schema.fields.length;
  const [firstKey] = findKeyFields({ fields, mergeKey });
  const ranges = new Map(
    view.live.map(({ entry, file }) => [file.path, firstKey && findRange(entry, firstKey)]),
  );
  const all = toPlannedFiles(found.traced, replacesAll ? [] : staying).map((file) => ({
    ...file,
    range: ranges.get(file.path),
  }));
  const old = mode === 'merge' ? all : hasUpkeep ? listCandidates(all) : [];
  const columns = describeColumns(metadata, schema, view.files);
  const deletesMissing = mode === 'merge' && old.length > 0 ? to.deleteMissing : undefined;

  const writer: TableWriter = {
    ...output,
    place,
    location: place.location,
    table: getLabel(place.address),
    run: attempt,
    incoming,
    decimals,
    mergeKey,
    fixed,
    constants,
    spec,
    solidLists: schema.fields.filter(isSolidList).map(({ id }) => id),
    declared,
    isIncremental: increment !== undefined || mirror !== undefined,
    isMirror: mirror && true,
    marker: marker && { name: marker.name, epochMs: mirror!.epochMs },
  };
  if (isMirrored) refuseLosingDeleted(found, metadata, writer);
  const definition = { schema, partitions, lastColumnId };
  const isAsItWas = () =>
    redefine(metadata, definition).length === 0 &&
    Object.entries(properties).every(([key, value]) => metadata.properties[key] === value);
  const stored = describeStoredRows(found, incoming, columns, constants);
  const plan: TablePlan = {
    mode: mode === 'merge' ? mode : overwrite ? 'overwrite' : 'append',
    root: getRoot(metadata),
    base: toBase(view),
    isExclusive: mode !== 'append' || reload !== undefined || mirror !== undefined,
    definition,
    properties,
    overwrite,
    old,
    columns,
    hasUpkeep,
    deletesMissing,
    reload: reload && { files: reloaded.map(toSeenFile), lost: reload.extras.map(({ key }) => key) },
    removable: removable.map((file) => [file.tag, countLiveRows(file)]),
    version: mirror && loaded && removable.length === 0 && isAsItWas() ? findVersion(metadata) : undefined,
  };
  const replacesBy = mode === 'merge' ? mergeKey?.map((name) => indexOfField(incoming, name)) : undefined;
  return {
    plan,
    writer,
    location: place.own,
    replacesBy,
    deleteBy: mode === 'merge' && old.length > 0 ? replacesBy : mode === 'merge' || mirror ? [] : undefined,
    comparison: isMirrored ? describeComparison(found, plan, request.hints.spills === true) : undefined,
    deletesMissing,
    replaces: removable.length > 0 || reload !== undefined || (mode === 'merge' && old.length > 0),
    stored: { ...stored, unfilled: stored.unfilled.filter((name) => name !== marker?.name) },
    explanation: explain(plan, writer, schema.fields),
    notices: ((request.hints.textColumns ?? []) as string[]).map(textNotice),
  };
}

function listCandidates(files: PlannedFile[]): PlannedFile[] {
  return listDue(files, () => 0).flatMap((due) => due.files.map((index) => files[index]));
}

function isSolidList({ type }: SchemaField): boolean {
  return typeof type === 'object' && type.type === 'list' && type['element-required'];
}

function explain({ mode }: TablePlan, { location, table, codec, spec }: TableWriter, all: SchemaField[]) {
  const spell = (type: SchemaField['type']): string =>
    typeof type === 'string' ? type : type.type === 'list' ? `list<${spell(type.element)}>` : type.type;
  const columns = all.map(({ name, type }) => ({ name, type: spell(type) }));
  const partitions = spec.fields.map(({ name }) => name);
  const getSource = (source: number) => JSON.stringify(all.find(({ id }) => id === source)?.name);
  return {
    lines: [
      `Target: ${location} (${mode}, iceberg, codec ${codec}, table ${table})`,
      ...columns.map(
        ({ name, type }, at) => `  ${JSON.stringify(name)}: ${type}${all[at].required ? ', required' : ''}`,
      ),
      ...spec.fields.map(
        (field) =>
          `  ${JSON.stringify(field.name)}: partition by ${field.transform} of ${getSource(field['source-id'])}`,
      ),
    ],
    json: { location, mode, format: 'iceberg', codec, table, columns, partitions },
    notices: [],
  };
}
