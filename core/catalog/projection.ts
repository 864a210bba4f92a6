// Athena's partition projection: a table's parameters say which partitions there are and where, and the catalog's
// own partitions are ignored.
import { quoted, SluiceError } from '../support/errors.ts';
import { resolveLocation } from '../store/location.ts';
import type { Table, TableColumn } from './catalog.ts';
import { DatePattern, escapeRegExp } from './date-pattern.ts';
import { padded, type PathTemplate, PLACEHOLDER, type TemplateKey } from './path-template.ts';

const RELATIVE = /^\s*NOW\s*(?:([+-])\s*(\d+)\s*([A-Z]+)\s*)?$/i;
const UNIT_MS: Record<string, number> = {
  MILLI: 1,
  MILLISECOND: 1,
  SECOND: 1000,
  MINUTE: 60_000,
  HOUR: 3_600_000,
  DAY: 86_400_000,
  WEEK: 604_800_000,
};
const UNIT_MONTHS: Record<string, number> = { MONTH: 1, YEAR: 12 };

/** A column's `projection.<column>.*` parameters. */
export type Domain = { type: string } & Partial<
  Record<'values' | 'range' | 'format' | 'digits' | 'interval' | 'interval.unit', string>
>;

/** Plain JSON. */
export interface Projection {
  /** The directory that holds every partition. */
  root: string;
  template: PathTemplate;
  /** The table has no template, and its directories are Hive's. */
  isDefault: boolean;
  /** In the order of the partition columns. */
  domains: Domain[];
}

export function parseProjection(table: Table): Projection | undefined {
  const entries = Object.entries(table.storage.tableParameters);
  const parameters = new Map(entries.map(([name, value]) => [name.toLowerCase(), value]));
  const isEnabled = parameters.get('projection.enabled')?.trim().toLowerCase() === 'true';
  if (!isEnabled || table.partitionColumns.length === 0) return undefined;
  const broken = (problem: string): SluiceError =>
    new SluiceError(
      'UNSUPPORTED',
      `The partition projection of table ${quoted(`${table.database}.${table.name}`)} ${problem}.`,
      'Correct it, or set projection.enabled to false.',
    );
  const names = table.partitionColumns.map(({ name }) => name.toLowerCase());
  const domains = names.map((name): Domain => {
    const prefix = `projection.${name}.`;
    const own = [...parameters].filter(([key]) => key.startsWith(prefix));
    const settings = Object.fromEntries(own.map(([key, value]) => [key.slice(prefix.length), value]));
    const domain = { ...settings, type: settings.type?.trim().toLowerCase() };
    if (isComplete(domain)) return domain;
    throw broken(`has no valid settings for ${quoted(name)}`);
  });
  const given = parameters.get('storage.location.template');
  const whole = (given ?? [table.location, ...names.map((name) => `${name}=\${${name}}`)].join('/'))
    .replace(PLACEHOLDER, (placeholder) => placeholder.toLowerCase())
    .replace(/\/+$/, '');
  const used = [...whole.matchAll(PLACEHOLDER)];
  const rootEnd = whole.lastIndexOf('/', used[0]?.index);
  const path = whole.slice(rootEnd + 1);
  const placed = new Set(used.map(([, name]) => name));
  if (placed.size !== names.length || names.some((name) => !placed.has(name)))
    throw broken('does not have each partition column, and only those, in its template');
  if (rootEnd <= whole.indexOf('://') + '://'.length || /(^|\/)[_./]/.test(path))
    throw broken('has a template with a variable bucket, or with an empty or hidden directory');
  const keys = table.partitionColumns.map((column, level) => createTemplateKey(column, domains[level]));
  const root = resolveLocation(whole.slice(0, rootEnd));
  return { root, template: { path, keys }, isDefault: !given, domains };
}

/** Whether Athena looks at the partition whose directory has this text. */
export function isProjected(domain: Domain, text: string, nowMs: number): boolean {
  if (domain.type === 'injected') return true;
  if (domain.type === 'enum') return domain.values!.split(',').includes(text);
  const interval = Number(domain.interval ?? 1);
  if (domain.type === 'integer') {
    if (!/^-?\d+$/.test(text)) return false;
    const [value, least, most] = [text, ...domain.range!.split(',')].map(BigInt);
    const isSpelledSo = padded(String(value), Number(domain.digits ?? 0)) === text;
    return isSpelledSo && value >= least && value <= most && (value - least) % BigInt(interval) === 0n;
  }
  const pattern = new DatePattern(domain.format!);
  const [timeMs, [firstMs, lastMs]] = [pattern.parse(text), dateRange(domain, nowMs)];
  if (Number.isNaN(timeMs)) return false;
  // The first step that is not before the text's time must be written as that text.
  const unit = getIntervalUnit(domain);
  const stepMs = interval * (UNIT_MS[unit] ?? UNIT_MONTHS[unit] * 31 * UNIT_MS.DAY);
  let steps = Math.max(0, Math.floor((timeMs - firstMs) / stepMs));
  while (later(firstMs, steps * interval, unit) < timeMs) steps++;
  const stepTimeMs = later(firstMs, steps * interval, unit);
  return stepTimeMs <= lastMs && pattern.format(stepTimeMs) === text;
}

function isComplete(domain: Domain): boolean {
  const { type, values, range = '', format, interval = '1', digits = '1' } = domain;
  if (![interval, digits].every((number) => /^\s*0*[1-9]\d*\s*$/.test(number))) return false;
  if (type === 'integer') return /^\s*-?\d+\s*,\s*-?\d+\s*$/.test(range);
  if (type !== 'date') return type === 'injected' || (type === 'enum' && values !== undefined);
  if (!format || range.split(',').length !== 2) return false;
  return ![...dateRange(domain, 0), later(0, 1, getIntervalUnit(domain))].some(Number.isNaN);
}

function createTemplateKey({ name, type }: TableColumn, domain: Domain): TemplateKey {
  const key = { name: name.toLowerCase(), pattern: '[^/]+' };
  const kind = type.toLowerCase();
  if (domain.type === 'enum')
    return { ...key, pattern: domain.values!.split(',').map(escapeRegExp).join('|') };
  if (domain.type === 'integer') {
    const digits = Number(domain.digits ?? 1);
    const pattern = digits > 1 ? `-\\d+?|\\d{${digits},}?` : '-?\\d+';
    return { ...key, pattern, ...(digits > 1 && /int(eger)?$/.test(kind) && { digits }) };
  }
  if (domain.type !== 'date') return key;
  const format = domain.format!;
  const isConverted = kind === 'timestamp' || (kind === 'date' && format !== 'yyyy-MM-dd');
  const pattern = new DatePattern(format).source;
  return { ...key, pattern, ...(isConverted && { date: { format, type: kind } }) };
}

function dateRange({ range, format }: Domain, nowMs: number): number[] {
  return range!.split(',').map((end) => {
    const [isRelative, sign = '+', count = '0', unit = 'DAY'] = RELATIVE.exec(end) ?? [];
    const pattern = new DatePattern(format!);
    if (isRelative) return later(nowMs, Number(sign + count), singular(unit));
    const timeMs = pattern.parse(end);
    return Number.isNaN(timeMs) ? pattern.parse(end.trim()) : timeMs;
  });
}

function getIntervalUnit({ 'interval.unit': unit, format }: Domain): string {
  return singular(unit ?? (format!.replace(/'[^']*'/g, '').includes('d') ? 'DAY' : 'MONTH'));
}

function singular(unit: string): string {
  return unit.trim().toUpperCase().replace(/S$/, '');
}

function later(timeMs: number, count: number, unit: string): number {
  if (!Object.hasOwn(UNIT_MONTHS, unit)) return timeMs + count * UNIT_MS[unit];
  const time = new Date(timeMs);
  const day = time.getUTCDate();
  time.setUTCMonth(time.getUTCMonth() + count * UNIT_MONTHS[unit]);
  // A day that the month lacks becomes its last.
  return time.getUTCDate() === day ? time.getTime() : time.setUTCDate(0);
}
