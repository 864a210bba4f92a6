import { createHmac } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createComparer } from '../../../core/batch/ops/compare.ts';
import { parseTypeName } from '../../../core/batch/text/parse.ts';
import { valueText } from '../../../core/batch/text/render.ts';
import { JDBC } from '../../../core/batch/types.ts';
import { rowsToBatch, batchToRows } from '../../../core/batch/values.ts';
import { transforms as schema } from '../../../core/job/transforms.ts';
import { openChain } from '../../../core/transform/index.ts';
import { SCALARS, tables, valuesOf } from '../../support/tables.ts';

const toFields = (types) =>
  Object.entries(types).map(([name, type]) => ({ name, type: parseTypeName(type) }));
const PEOPLE = toFields({ id: 'int64', email: 'string', age: 'int16' });
const ROWS = [
  [1n, 'ada@example.com', 36],
  [2n, 'not an address', 17],
  [3n, null, 200],
  [4n, 'bo@example.com', null],
];
const hmac = (text) => createHmac('sha256', 'key').update(text).digest('hex');

async function run(stages, { fields = PEOPLE, rows = ROWS, module } = {}) {
  const surroundings = {
    run: 'r1',
    startedMs: 86_400_005,
    secret: async () => 'key',
    loadModule: async () => ({ default: module }),
  };
  const chain = await openChain(
    fields,
    [stages].flat().map((each) => schema.parse(each)),
    surroundings,
  );
  const batch = rowsToBatch(fields, rows);
  chain.apply(batch); // Buffers are reused, so the second call is the one to check.
  const { kept, quarantined, dropped, rejected } = chain.apply(batch);
  expect(batchToRows(batch)).toEqual(rows);
  expect(kept.rows + dropped + (quarantined?.rows ?? 0)).toBe(rows.length);
  return {
    names: chain.fields.map(({ name }) => name),
    kept: batchToRows(kept),
    quarantined: quarantined && batchToRows(quarantined),
    dropped,
    rejected,
  };
}

const convert = (...converters) => run({ converters });
const ids = ({ kept }) => kept.map(([id]) => Number(id));

describe('converters', () => {
  it('reshapes columns', async () => {
    const { names, kept } = await convert(
      { type: 'drop', columns: ['EMAIL'] },
      { type: 'rename', columns: { id: 'age', age: 'id' } },
      { type: 'cast', columns: { id: 'decimal(5,1)' } },
      { type: 'constant', column: 'shop', value: '2024-03-09', as: 'date' },
      { type: 'run', column: 'at', value: 'time' },
      { type: 'run', column: 'run', value: 'id' },
      { type: 'select', columns: ['run', 'at', 'shop', 'id'] },
    );
    expect([names, kept[0]]).toEqual([
      ['run', 'at', 'shop', 'id'],
      ['r1', 86_400_005_000n, 19_791, 360n],
    ]);
  });

  it.each([
    ['=', 36, [1]],
    ['!=', 36, [2, 3]],
    ['<', 36, [2]],
    ['<=', 36, [1, 2]],
    ['>', 36, [3]],
    ['>=', '36', [1, 3]],
    ['in', [200, 5, 17], [2, 3]],
    ['not-in', [200], [1, 2]],
    ['is-null', undefined, [4]],
    ['not-null', undefined, [1, 2, 3]],
  ])('filters by %s', async (operator, value, expected) => {
    const result = await convert({ type: 'filter', column: 'age', operator, value });
    expect([ids(result), result.rejected]).toEqual([expected, 0]);
  });

  it.each([
    ['>', 9.5, [0, 2, 3, 5, 6]],
    ['<=', '10', [0, 1, 4]],
    ['>', '1e1', [2, 3, 5, 6]],
    ['=', 10, [0]],
    ['in', [9, 'NaN'], [1, 5]],
    ['>=', 'Infinity', [5, 6]],
    ['<', '-0', [4]],
  ])('compares decimals that are kept as text by their value (%s %s)', async (operator, value, expected) => {
    const fields = [{ name: 'n', type: { kind: 'string' }, jdbcType: JDBC.NUMERIC }];
    const texts = [
      '10.00',
      '9',
      '10.000000000000000000001',
      `1${'0'.repeat(400)}`,
      `-0.${'0'.repeat(400)}1`,
      'NaN',
      'Infinity',
    ];
    const converters = [{ type: 'filter', column: 'n', operator, value }];
    const { kept } = await run({ converters }, { fields, rows: texts.map((text) => [text]) });
    expect(kept.flat()).toEqual(expected.map((index) => texts[index]));
  });

  it.each([
    [undefined, 'abé'],
    ['$&', '$&a$&$&bé'],
  ])('puts strings on one line with %j', async (replacement, expected) => {
    const rows = [
      [1n, '\x01a\r\nbé', 1],
      [2n, null, 2],
      [3n, 'c', 3],
    ];
    const { kept } = await run({ converters: [{ type: 'one-line', with: replacement }] }, { rows });
    expect(kept.map(([, text]) => text)).toEqual([expected, null, 'c']);
  });

  it('masks', async () => {
    const { kept } = await convert(
      { type: 'hash', columns: ['id', 'email'], secret: 's' },
      { type: 'redact', columns: ['age'], with: '***' },
    );
    expect([kept[0], kept[2]]).toEqual([
      [hmac('1'), hmac('ada@example.com'), '***'],
      [hmac('3'), null, '***'],
    ]);
    expect((await convert({ type: 'redact', columns: ['email', 'age'] })).kept[0]).toEqual([1n, null, null]);
  });

  it('takes JSON fields apart without losing digits', async () => {
    const fields = [
      { name: 'n', as: 'int64' },
      { name: 'price', path: '$.lines[1]["unit.price"]', as: 'decimal(22,2)' },
      { name: 'lines' },
      { name: 'constructor' },
    ];
    const lines = '[0,{"unit.price":12345678901234567890.10}]';
    const rows = [
      [`{"n": 9007199254740993, "lines": ${lines}}`],
      ['{"n": null}'],
      [null],
      ['{"n": "x"}'],
      ['{'],
    ];
    const converters = [
      { type: 'json', column: 'doc', fields, onFail: 'quarantine' },
      { type: 'drop', columns: ['doc'] },
    ];
    const { kept, quarantined } = await run({ converters }, { fields: toFields({ doc: 'string' }), rows });
    expect(kept).toEqual([
      [9007199254740993n, 1234567890123456789010n, lines, null],
      Array(4).fill(null),
      Array(4).fill(null),
    ]);
    expect(quarantined.map((row) => row.at(-1))).toEqual([
      expect.stringMatching(/field for "n"/),
      'column "doc" is not JSON',
    ]);
  });

  it.each([
    [{ type: 'redact', columns: ['mail'] }, /names column "mail", but its input has "id, email, age"/],
    [{ type: 'rename', columns: { id: 'age' } }, /two columns called "age"/],
    [{ type: 'filter', column: 'age', operator: '>', value: 1.5 }, /"1.5" for column "age"/],
    [{ type: 'filter', column: 'id', operator: '=', value: 2 ** 53 }, /Put it in quotes/],
    [{ type: 'filter', column: 'id', operator: 'in', value: 1 }, /takes a list/],
    [{ type: 'filter', column: 'email', operator: '<', value: 9 }, /holds text, where "10" comes before "9"/],
    [{ type: 'cast', columns: { email: 'int32' } }, /^A row failed a transform: column "email" [^@]*$/],
  ])('refuses case %#', (converter, message) => expect(convert(converter)).rejects.toThrow(message));
});

describe('checks', () => {
  it("quarantines rows with their first fault, after a fork's masks and filters", async () => {
    const checks = [
      { type: 'pattern', column: 'email', pattern: '\\S+\\@\\S+', onFail: 'quarantine' },
      { type: 'range', column: 'age', min: 18, max: 120, onFail: 'quarantine' },
      { type: 'not-null', column: 'age', onFail: 'drop' },
    ];
    const converters = [
      { type: 'hash', columns: ['email'], secret: 's' },
      { type: 'filter', column: 'id', operator: '!=', value: 3 },
    ];
    const result = await run([{ checks }, { converters }]);
    expect(result).toMatchObject({ dropped: 2, rejected: 2 });
    expect(result.quarantined).toEqual([
      [2n, hmac('not an address'), 17, expect.stringMatching(/^column "email" does not match/)],
    ]);
  });

  it('fails the run by default', () =>
    expect(run({ checks: [{ type: 'one-of', column: 'age', values: [36, 17] }] })).rejects.toMatchObject({
      code: 'CHECK_FAILED',
    }));
});

it('filters by any scalar column as the order of its values says, and keeps the other columns whole', () => {
  const accepted = { '=': [0], '!=': [-1, 1], '<': [-1], '<=': [-1, 0], '>': [1], '>=': [0, 1] };
  const property = fc.asyncProperty(
    tables,
    fc.constantFrom(...Object.keys(accepted)),
    async (table, operator) => {
      const { fields, rows } = table;
      const index = fields.findIndex(({ type }) => type.kind !== 'list');
      const pivot = rows.findLastIndex((row) => row[index] !== null);
      fc.pre(index >= 0 && pivot >= 0);
      const column = rowsToBatch(fields, rows).columns[index];
      const order = (row) => Math.sign(createComparer(column.type)(column, row, column, pivot));
      const filter = {
        type: 'filter',
        column: fields[index].name,
        operator,
        value: valueText(column, pivot),
      };
      const { kept } = await run({ converters: [filter] }, table);
      expect(kept).toEqual(
        rows.filter((values, row) => values[index] !== null && accepted[operator].includes(order(row))),
      );
    },
  );
  return fc.assert(property, { seed: 1, numRuns: 300 });
});

describe('modules', () => {
  const use = (module) =>
    run(
      {
        converters: [
          { type: 'filter', column: 'id', operator: '>', value: 1 },
          { type: 'module', module: 'm' },
        ],
      },
      { module },
    );
  const giving = (made) => (fields) => ({ fields, convert: (rows) => made(rows) });

  it('converts the rows that are left', async () => {
    const { kept } = await use(
      giving((rows) => ({ age: rows.column('age').map((age) => age && age + rows.count) })),
    );
    expect(kept.map((row) => row[2])).toEqual([20, 203, null]);
  });

  it('checks rows', async () => {
    const module =
      (_fields, { least }) =>
      (rows) =>
        rows.column('id').map((id) => id >= least);
    expect(
      ids(
        await run(
          { checks: [{ type: 'module', module: 'm', options: { least: 3 }, onFail: 'drop' }] },
          { module },
        ),
      ),
    ).toEqual([3, 4]);
  });

  it.each([
    [() => ({ age: [1, 2, 40_000] }), /cannot hold as int16/],
    [() => ({ age: [1] }), /one value per row/],
    [() => ({ Email: ['', '', ''] }), /"Email", which is not among its fields/],
    [(rows) => JSON.parse(rows.column('email')[2]), /threw a SyntaxError[^@]*$/],
  ])('refuses a module that misbehaves (%#)', (made, message) =>
    expect(use(giving(made))).rejects.toThrow(message),
  );
});

it('orders values of every type as JavaScript does', () => {
  const pairs = fc
    .constantFrom(...SCALARS)
    .chain((type) => fc.tuple(fc.constant(type), valuesOf(type), valuesOf(type)));
  fc.assert(
    fc.property(pairs, ([type, left, right]) => {
      fc.pre([left, right].every((value) => value !== null && !Number.isNaN(value)));
      const [column] = rowsToBatch([{ name: 'c', type }], [[left], [right]]).columns;
      const isBytes = type.kind === 'string' || type.kind === 'binary';
      const expected = isBytes
        ? Buffer.compare(Buffer.from(left), Buffer.from(right))
        : (left > right) - (left < right);
      expect(Math.sign(createComparer(type)(column, 0, column, 1))).toBe(expected);
    }),
    { seed: 1, numRuns: 3000 },
  );
});
