import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { rowsToBatch } from '../../core/batch/values.ts';
import { detectFormat, detectTableFormat, FORMATS, loadFormat } from '../../core/formats/registry.ts';
import { resolveDialect } from '../../core/formats/text/dialect.ts';
import { SluiceError } from '../../core/support/errors.ts';
import { damaged, memorySink, readRows, sourceOf, writeRows } from '../support/formats.ts';
import { fitForOrc } from '../unit/formats/orc/support.ts';
import {
  fieldsOf,
  firstDifference,
  sampleRows,
  SCALARS,
  tables,
  TYPES,
  valuesOf,
} from '../support/tables.ts';
import { columns, readBack, readSections } from '../unit/formats/text/support.ts';
import { OUTSIDE_READERS } from './format-readers.ts';

const kinds = await Promise.all(
  Object.entries(FORMATS).map(async ([name, traits]) => ({ name, traits, format: await loadFormat(name) })),
);

describe.each(kinds)('$name', ({ name, traits, format }) => {
  /** As a plain directory has it or, with the style `hive`, a catalog table. */
  const settings = (codec = format.codecs[0], style = 'sqoop', options = {}) => {
    const hasDialect = traits.delimited === 'always' || (traits.delimited && style === 'hive');
    return { name, codec, recordName: 't', dialect: hasDialect ? resolveDialect(options, style) : undefined };
  };
  const styles = traits.delimited ? ['sqoop', 'hive'] : ['sqoop'];
  const variants = format.codecs.flatMap((codec) => styles.map((style) => [codec, style]));
  const named = (bytes, codec) => ({ ...sourceOf(bytes), name: `/data/part${format.suffix(codec)}` });
  const pair = columns('n int32; s string');
  // ORC refuses a few times before 1970, which its own suite lists.
  const fit = name === 'orc' ? fitForOrc : (_fields, rows) => rows;

  test('has what its traits promise', async () => {
    const writer = await format.openWriter(settings(), pair, memorySink());
    expect(format.readFields !== undefined).toBe(traits.selfDescribing);
    expect(format.parseDialect !== undefined).toBe(traits.delimited !== undefined);
    expect(writer.getStatistics !== undefined).toBe(traits.columnar === true);
    expect(format.codecs).toContain(format.compressed);
    expect(OUTSIDE_READERS).toHaveProperty(name);
  });

  test('every type and NULL reads back, with any codec', async () => {
    const [codecs, batchRows] = [fc.constantFrom(...format.codecs), fc.integer({ min: 1, max: 70 })];
    const property = fc.asyncProperty(
      tables,
      codecs,
      batchRows,
      async ({ fields, rows: given }, codec, size) => {
        const rows = fit(fields, given);
        const bytes = await writeRows(settings(codec), fields, rows, size);
        expect(firstDifference(await readBack(bytes, settings(codec), fields, 500), rows)).toBeUndefined();
        if (traits.selfDescribing) expect(firstDifference(await readRows(name, bytes), rows)).toBeUndefined();
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 200 });
  });

  test.each(variants)(
    'recognises its own files, which no other format takes (%s, %s)',
    async (codec, style) => {
      const bytes = await writeRows(settings(codec, style), pair, [[1, 'a']]);
      // Parquet names a codec for each column, and Avro and ORC write gzip as deflate.
      const deflated = codec.replace('gzip', 'deflate');
      const found = { parquet: 'snappy', avro: deflated, orc: deflated }[name] ?? codec;
      expect(await detectFormat(named(bytes, codec))).toEqual({ name, codec: found });
      // Only a suffix tells these two codecs in a file of text.
      const suffix = (traits.isText && { deflate: '.deflate', snappy: '.snappy' }[codec]) || '';
      expect((await detectFormat({ ...sourceOf(bytes), name: `/data/part${suffix}` })).name).toBe(name);
      const [file, takers] = [named(bytes, codec), []];
      for (const kind of kinds)
        if (
          kind.traits.claims(bytes.toString('latin1', 0, 4), file.name) &&
          (await kind.format.recognize(file))
        )
          takers.push(kind.name);
      // The last format takes whatever is left.
      expect(new Set(takers)).toEqual(new Set([name, kinds.at(-1).name]));
    },
  );

  test('recognises its own catalog tables, or refuses to make one', async () => {
    if (name === 'jsonlines')
      return void expect(() => format.hiveStorage(settings(), pair)).toThrow('--as-parquetfile');
    const { dialect } = settings(undefined, 'hive');
    const storage = format.hiveStorage(settings(undefined, 'hive'), pair);
    expect(await detectTableFormat(storage)).toEqual({ name, codec: format.codecs[0], dialect });
  });

  test.each(variants)('a file of no rows gives none (%s, %s)', async (codec, style) => {
    const bytes = await writeRows(settings(codec, style), pair, []);
    expect(await readBack(bytes, settings(codec, style), pair)).toEqual([]);
    if (traits.selfDescribing)
      expect(await format.readFields(sourceOf(bytes))).toMatchObject([{ name: 'n' }, { name: 's' }]);
  });

  test.each([
    ['none', styles[0]],
    ['snappy', styles[0]],
    ['gzip', styles.at(-1)],
  ])('sections hold each row once (%s, %s)', async (codec, style) => {
    const rows = Array.from({ length: 60_000 }, (_, row) => [row, `row\n\x01${row} of many`]);
    const own = settings(codec, style);
    const bytes = await writeRows(own, pair, rows);
    const request = { format: own, fields: pair, writtenFields: pair };
    const { rows: read, sections } = await readSections(bytes, request, 50_001);
    expect(firstDifference(read, rows)).toBeUndefined();
    expect([...sections.map(({ start }) => start), bytes.length]).toEqual([
      0,
      ...sections.map(({ end }) => end),
    ]);
    // One row group holds all of these rows. A larger columnar file is cut below.
    if (codec === 'none' && !traits.columnar) expect(sections.length).toBeGreaterThan(10);
  });

  test.each(variants)('damage ends in rows or in a SluiceError (%s, %s)', async (codec, style) => {
    const own = settings(codec, style, { escape: '\\' });
    // A catalog table's text refuses some random values, so it gets chosen ones.
    const chosen = columns('s string; d decimal(30,2); t timestamp; l list<string>; k list<int8>; b binary');
    const fields = style === 'hive' ? chosen : fieldsOf(TYPES.filter((_, index) => index % 3 === 0));
    const row = ['é,"\n', 10n ** 25n, 5n, ['x', null], [1], Buffer.of(1)];
    const bytes = await writeRows(
      own,
      fields,
      style === 'hive' ? Array(5).fill(row) : fit(fields, sampleRows(fields, 8)),
    );
    let refused = 0;
    const property = fc.asyncProperty(damaged(bytes), fc.boolean(), async (content, isRecorded) => {
      const request = { format: own, fields, writtenFields: isRecorded ? fields : undefined };
      await readSections(content, request, Math.ceil(bytes.length / 4)).catch((error) => {
        expect(error, error.stack).toBeInstanceOf(SluiceError);
        refused++;
      });
    });
    await fc.assert(property, { seed: 8, numRuns: 300 });
    expect(refused).toBeGreaterThan(30);
  });

  if (traits.columnar) {
    const summarize = async (fields, ...batches) => {
      const sink = memorySink();
      const writer = await format.openWriter(settings(), fields, sink);
      for (const batch of batches) await writer.write(batch);
      await writer.finish();
      return { statistics: await writer.getStatistics(), bytes: sink.bytes() };
    };

    test('sections and statistics span the row groups of a large file', async () => {
      const fields = columns('n int32; late int32; s string');
      const many = rowsToBatch(fields, Array(10_000).fill([5, null, '\uffff']));
      const last = rowsToBatch(fields, [
        [-1, 7, '😀'],
        [null, 3, null],
      ]);
      const { statistics, bytes } = await summarize(fields, ...Array(50).fill(many), last);
      expect(statistics).toEqual([
        { nulls: 1, bounds: { min: -1, max: 5 } },
        { nulls: 500_000, bounds: { min: 3, max: 7 } },
        // ORC's bounds must hold in Java's order of characters too, and no upper one does.
        { nulls: 1, bounds: name === 'orc' ? undefined : { min: '\uffff', max: '😀' } },
      ]);
      const [file, counts] = [sourceOf(bytes), []];
      for (const section of await format.sections(file, settings(), 1)) {
        let rows = 0;
        await format.read(
          file,
          { format: settings(), fields, section },
          (batch) => void (rows += batch.rows),
        );
        counts.push(rows);
      }
      expect(counts).toEqual([500_000, 2]);
    });

    test("the writer's statistics are right", async () => {
      const column = fc
        .constantFrom(...SCALARS)
        .chain((type) => fc.tuple(fc.constant(type), fc.array(valuesOf(type))));
      const property = fc.asyncProperty(column, async ([type, given]) => {
        const fields = fieldsOf([type]);
        const rows = fit(
          fields,
          given.map((value) => [value]),
        );
        const values = rows.flat();
        const { statistics } = await summarize(fields, rowsToBatch(fields, rows));
        const [{ nulls, bounds }] = statistics;
        const isBytes = type.kind === 'string' || type.kind === 'binary';
        const compare = (a, b) =>
          isBytes ? Buffer.from(a).compare(Buffer.from(b)) : Number(a > b) - Number(a < b);
        const sorted = values.filter((value) => value !== null).sort(compare);
        expect(nulls).toBe(values.length - sorted.length);
        if (sorted.length === 0 || sorted.some(Number.isNaN)) return void expect(bounds).toBeUndefined();
        // ORC has none for binaries, nor for strings of which the last begins with U+FFFF or above.
        const isUnbounded = type.kind === 'binary' || String(sorted.at(-1)).codePointAt(0) >= 0xffff;
        if (name === 'orc' && isUnbounded && !bounds) return;
        const signs = [compare(bounds.min, sorted[0]), compare(sorted.at(-1), bounds.max)];
        // A long string's bound is cut short.
        if (isBytes) expect(Math.max(...signs)).toBeLessThanOrEqual(0);
        else expect(signs).toEqual([0, 0]);
      });
      await fc.assert(property, { seed: 4, numRuns: 300 });
    });
  }

  const outside = OUTSIDE_READERS[name];
  if (outside) {
    test('a reader that we did not write gets the values that went in', async () => {
      const known = fc
        .array(fc.constantFrom(...outside.types), { minLength: 1, maxLength: 5 })
        .chain((types) =>
          fc.tuple(
            fc.constant(fieldsOf(types)),
            fc.array(fc.tuple(...types.map(valuesOf)), { maxLength: 60, size: 'max' }),
          ),
        );
      const codecs = fc.constantFrom(...(outside.codecs ?? format.codecs));
      const property = fc.asyncProperty(
        known,
        codecs,
        fc.integer({ min: 1, max: 70 }),
        async ([fields, rows], codec, size) => {
          const bytes = await writeRows(settings(codec), fields, rows, size);
          expect(firstDifference(await outside.read(bytes, fields, codec), rows)).toBeUndefined();
        },
      );
      await fc.assert(property, { seed: 1, numRuns: 150 });
    });
  }
});
