import { type Batch, createBatch, project } from '../batch/batch.ts';
import { compact } from '../batch/ops/compact.ts';
import { appendRows } from '../batch/ops/take.ts';
import type { Field } from '../batch/types.ts';
import { setValue } from '../batch/values.ts';
import { quoted, SluiceError } from '../support/errors.ts';
import type { ConverterSettings, Transforms } from '../job/transforms.ts';
import { cast, constant, oneLine, rename, runValue, select } from './columns.ts';
import { builtInCheck, filter } from './conditions.ts';
import { DROPPED, RowStatus, FILTERED, KEPT, QUARANTINED } from './row-status.ts';
import { hash, redact } from './masks.ts';
import { userCheck, userConverter } from './modules.ts';
import type { Chain, OpenConverter, Transform, TransformContext } from './transform.ts';

const REASON: Field = { name: '_reason', type: { kind: 'string' } };

type ConverterType = ConverterSettings['type'];

const CONVERTERS: { [Type in ConverterType]: OpenConverter<Type> } = {
  select,
  drop: select,
  rename,
  cast,
  filter,
  constant,
  run: runValue,
  redact,
  hash,
  'one-line': oneLine,
  json: async (...given) => (await import('./json.ts')).json(...given),
  module: userConverter,
};

export async function buildChain(
  input: readonly Field[],
  transforms: Transforms[],
  context: TransformContext,
  key: number[],
): Promise<Chain> {
  const opened = await openEach(input, transforms, context);
  const { fields } = opened[opened.length - 1];
  const status = new RowStatus(key.length > 0);
  const filteredKeys = key.length > 0 ? keyCollector(fields, transforms, key) : undefined;
  const kept = createBatch(fields);
  const quarantined = createBatch([...fields, REASON], 0);
  return {
    fields,
    apply(source) {
      const { rows } = source;
      status.reset(rows);
      let batch = source;
      for (const transform of opened)
        batch = { fields: transform.fields, columns: transform.apply(batch, status), rows };
      const good = status.findRuns(KEPT);
      if (rows === 0 || good[1] - good[0] === rows) return { kept: batch, dropped: 0, rejected: 0 };
      compact(kept, batch, good);
      const removed = rows - kept.rows;
      const rest = { kept, keptRuns: good.slice(), ...filteredKeys?.(batch, status) };
      if (!status.anyRejected) return { ...rest, dropped: removed, rejected: 0 };
      compact(quarantined, batch, status.findRuns(QUARANTINED));
      let [rejected, next] = [0, 0];
      for (let row = 0; row < rows; row++) {
        if (status.of[row] === DROPPED || status.of[row] === QUARANTINED) rejected++;
        if (status.of[row] === QUARANTINED)
          setValue(quarantined.columns[fields.length], next++, status.reasons.get(row) ?? null);
      }
      return { ...rest, quarantined: next > 0 ? quarantined : undefined, dropped: removed - next, rejected };
    },
  };
}

/** Collects the keys of a batch's filtered rows. No stored row can have a NULL key, so those are left out. */
function keyCollector(fields: readonly Field[], transforms: Transforms[], indexes: number[]) {
  const keys = createBatch(indexes.map((index) => fields[index]));
  const types = transforms.flatMap(({ converters = [] }) => converters.map(({ type }) => type));
  const moduleFollowsFilter = types.lastIndexOf('module') > types.indexOf('filter');
  return (batch: Batch, status: RowStatus) => {
    const all = project(batch, indexes);
    const rows: number[] = [];
    for (let row = 0; row < batch.rows; row++) {
      if (status.of[row] !== FILTERED) continue;
      if (all.columns.every(({ valid }) => valid[row])) rows.push(row);
      else if (moduleFollowsFilter) {
        const problem =
          'A merge removes the rows that a filter drops, but a module after the filter gives such a row no key.';
        throw new SluiceError('USAGE', problem, 'Put the filter after the module.');
      }
    }
    keys.rows = 0;
    const filteredRows = Int32Array.from(rows);
    appendRows(keys, all, filteredRows, rows.length);
    return rows.length > 0 ? { filteredKeys: keys, filteredRows } : undefined;
  };
}

async function openEach(input: readonly Field[], transforms: Transforms[], context: TransformContext) {
  const opened: Transform[] = [];
  let fields = input;
  const add = (transform: Transform, kind: string): void => {
    opened.push(transform);
    fields = transform.fields;
    const names = fields.map(({ name }) => name);
    const twice = names.find((name, index) => names.indexOf(name) !== index);
    if (twice !== undefined) {
      const problem = `The ${kind} transform gives two columns called ${quoted(twice)}.`;
      throw new SluiceError('USAGE', problem, 'Rename or drop one.');
    }
    if (names.length === 0) throw new SluiceError('USAGE', `The ${kind} transform leaves no column.`);
  };
  for (const { converters = [], checks = [] } of transforms) {
    for (const settings of converters) {
      const open = CONVERTERS[settings.type] as OpenConverter<ConverterType>;
      add(await open(fields, settings, context), settings.type);
    }
    for (const settings of checks) {
      if (settings.type === 'module') add(await userCheck(fields, settings, context), settings.type);
      else add(builtInCheck(fields, settings), settings.type);
    }
  }
  return opened;
}
