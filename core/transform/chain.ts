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
import type { Chain } from './index.ts';
import { hash, redact } from './masks.ts';
import { userCheck, userConverter } from './modules.ts';
import type { Step, TransformContext } from './step.ts';

const REASON: Field = { name: '_reason', type: { kind: 'string' } };

export async function buildChain(
  input: readonly Field[],
  stages: Transforms[],
  surroundings: TransformContext,
  key: number[],
): Promise<Chain> {
  const steps = await stepsOf(input, stages, surroundings);
  const { fields } = steps[steps.length - 1];
  const fates = new RowStatus(key.length > 0);
  const filteredKeys = key.length > 0 ? keyCollector(fields, stages, key) : undefined;
  const kept = createBatch(fields);
  const quarantined = createBatch([...fields, REASON], 0);
  return {
    fields,
    apply(source) {
      const { rows } = source;
      fates.reset(rows);
      const batch = steps.reduce(
        (current, step): Batch => ({ fields: step.fields, columns: step.apply(current, fates), rows }),
        source,
      );
      const good = fates.runsOf(KEPT);
      if (rows === 0 || good[1] - good[0] === rows) return { kept: batch, dropped: 0, rejected: 0 };
      compact(kept, batch, good);
      const removed = rows - kept.rows;
      const rest = { kept, filteredKeys: filteredKeys?.(batch, fates) };
      if (!fates.anyRejected) return { ...rest, dropped: removed, rejected: 0 };
      compact(quarantined, batch, fates.runsOf(QUARANTINED));
      let [rejected, next] = [0, 0];
      for (let row = 0; row < rows; row++) {
        if (fates.of[row] === DROPPED || fates.of[row] === QUARANTINED) rejected++;
        if (fates.of[row] === QUARANTINED)
          setValue(quarantined.columns[fields.length], next++, fates.reasons.get(row) ?? null);
      }
      return { ...rest, quarantined: next > 0 ? quarantined : undefined, dropped: removed - next, rejected };
    },
  };
}

/** Collects the keys of a batch's filtered rows. No stored row can have a NULL key, so those are left out. */
function keyCollector(fields: readonly Field[], stages: Transforms[], indexes: number[]) {
  const keys = createBatch(indexes.map((index) => fields[index]));
  const types = stages.flatMap(({ converters = [] }) => converters.map(({ type }) => type));
  const moduleFollowsFilter = types.lastIndexOf('module') > types.indexOf('filter');
  return (batch: Batch, fates: RowStatus): Batch | undefined => {
    const all = project(batch, indexes);
    const rows: number[] = [];
    for (let row = 0; row < batch.rows; row++) {
      if (fates.of[row] !== FILTERED) continue;
      if (all.columns.every(({ valid }) => valid[row])) rows.push(row);
      else if (moduleFollowsFilter) {
        const problem =
          'A merge removes the rows that a filter drops, but a module after the filter gives such a row no key.';
        throw new SluiceError('USAGE', problem, 'Put the filter after the module.');
      }
    }
    keys.rows = 0;
    appendRows(keys, all, Int32Array.from(rows), rows.length);
    return rows.length > 0 ? keys : undefined;
  };
}

async function stepsOf(
  input: readonly Field[],
  stages: Transforms[],
  surroundings: TransformContext,
): Promise<Step[]> {
  const steps: Step[] = [];
  let fields = input;
  const add = (step: Step, stage: string): void => {
    steps.push(step);
    fields = step.fields;
    const names = fields.map(({ name }) => name);
    const twice = names.find((name, index) => names.indexOf(name) !== index);
    if (twice !== undefined)
      throw new SluiceError(
        'USAGE',
        `The ${stage} stage gives two columns called ${quoted(twice)}.`,
        'Rename or drop one.',
      );
    if (names.length === 0) throw new SluiceError('USAGE', `The ${stage} stage leaves no column.`);
  };
  for (const { converters = [], checks = [] } of stages) {
    for (const settings of converters) add(await converterOf(fields, settings, surroundings), settings.type);
    for (const settings of checks) {
      add(
        settings.type === 'module'
          ? await userCheck(fields, settings, surroundings)
          : builtInCheck(fields, settings),
        settings.type,
      );
    }
  }
  return steps;
}

async function converterOf(
  fields: readonly Field[],
  settings: ConverterSettings,
  surroundings: TransformContext,
): Promise<Step> {
  switch (settings.type) {
    case 'select':
    case 'drop':
      return select(fields, settings);
    case 'rename':
      return rename(fields, settings);
    case 'cast':
      return cast(fields, settings);
    case 'filter':
      return filter(fields, settings);
    case 'constant':
      return constant(fields, settings);
    case 'run':
      return runValue(fields, settings, surroundings);
    case 'redact':
      return redact(fields, settings);
    case 'hash':
      return hash(fields, settings, surroundings);
    case 'one-line':
      return oneLine(fields, settings);
    case 'json':
      return (await import('./json.ts')).json(fields, settings);
    case 'module':
      return userConverter(fields, settings, surroundings);
  }
}
