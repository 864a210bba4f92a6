import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import fc from 'fast-check';
import { rowsToBatch, batchToRows } from '../../core/batch/values.ts';
import { loadFormat } from '../../core/formats/registry.ts';
import { scratchDirectory } from './scratch.ts';

export function memorySink() {
  const pieces = [];
  return { write: async (bytes) => void pieces.push(Buffer.from(bytes)), bytes: () => Buffer.concat(pieces) };
}

export async function writeRows(format, fields, rows, batchRows = 1000) {
  const sink = memorySink();
  const writer = await (await loadFormat(format.name)).openWriter(format, fields, sink);
  for (let from = 0; from < rows.length; from += batchRows)
    await writer.write(rowsToBatch(fields, rows.slice(from, from + batchRows)));
  await writer.finish();
  return sink.bytes();
}

export function sourceOf(bytes) {
  const content = typeof bytes === 'string' ? readFileSync(bytes) : bytes;
  return {
    name: '/data/part',
    size: content.length,
    read: async (start, end) => Buffer.from(content.subarray(start, end)),
  };
}

/** Reads the file's own fields, unless the request names others. */
export async function readRows(name, bytes, request = {}) {
  const format = await loadFormat(name);
  const file = sourceOf(bytes);
  const fields = request.fields ?? (await format.readFields(file));
  const rows = [];
  await format.read(file, { format: { name, codec: 'none' }, ...request, fields }, (batch) => {
    for (const row of batchToRows(batch)) rows.push(row);
  });
  return rows;
}

let directory;
let files = 0;

export function newPath() {
  return join((directory ??= scratchDirectory()), `${files++}.parquet`);
}

export function saved(bytes) {
  const path = newPath();
  writeFileSync(path, bytes);
  return path;
}

let connection;

/** A query's rows from DuckDB, as the values that a batch holds. */
export async function duckValues(sql) {
  connection ??= await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
  const plain = (value) => {
    if (value === null || typeof value !== 'object') return value;
    if (value.items) return value.items.map(plain);
    return value.bytes ? Buffer.from(value.bytes) : (value.days ?? value.micros ?? value.value);
  };
  return (await connection.runAndReadAll(sql)).getRows().map((row) => row.map(plain));
}

/** Damaged copies of a file: cut short, or with a few bytes changed. */
export function damaged(bytes) {
  const changes = fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
  return fc.oneof(
    fc.nat(bytes.length - 1).map((length) => bytes.subarray(0, length)),
    {
      weight: 6,
      arbitrary: fc.noBias(changes).map((pairs) => {
        const copy = Buffer.from(bytes);
        for (const [at, byte] of pairs) copy[at] = byte;
        return copy;
      }),
    },
  );
}
