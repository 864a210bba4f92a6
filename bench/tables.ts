/** A column's name, its type on PostgreSQL, its value for row `n` there, and its type on MySQL if that differs. */
type Column = [name: string, type: string, value: string, mysqlType?: string];

export interface Table {
  name: string;
  rows: number;
  key: string[];
  columns: Column[];
  /** Columns with an index of their own. */
  indexed?: string[];
}

const upTo = (most: number): string => `round(random() * ${most})::int`;
const oneOf = (...words: string[]): string =>
  `('{${words.map((word) => `"${word}"`)}}'::text[])[1 + ${upTo(words.length - 1)}]`;
const money = (most: number): [string, string] => ['numeric(15,2)', `random() * ${most}`];
const shipDay: [string, string] = ['date', `DATE '1992-01-01' + ${upTo(2500)}`];
const digits = (count: number): string =>
  Array.from({ length: count / 9 }, () => `(1e8 + random() * 8e8)::int::text`).join(' || ');
const id: Column = ['id', 'bigint', 'n'];

const saleColumns: Column[] = [
  id,
  [
    'sale_date',
    'timestamp',
    `TIMESTAMP '2010-01-01' + make_interval(secs => ${upTo(3e8)})`,
    'timestamp NOT NULL',
  ],
  ['prod_name', 'varchar(50)', `'PROD' || ${upTo(9)}`],
  ['sale_nums', 'int', upTo(100)],
];

export const FACT_SALE: Table = { name: 'fact_sale', rows: 10_000_000, key: ['id'], columns: saleColumns };
export const FACT_SALE_TENTH: Table = { ...FACT_SALE, name: 'fact_sale_tenth', rows: 1_000_000 };
export const TINY: Table = { ...FACT_SALE, name: 'tiny', rows: 14 };

/** TPC-H's shape, with random values. */
export const LINEITEM: Table = {
  name: 'lineitem',
  rows: 3_000_000,
  key: ['l_orderkey', 'l_linenumber'],
  columns: [
    ['l_orderkey', 'bigint', '(n + 3) / 4'],
    ['l_partkey', 'int', upTo(200_000)],
    ['l_suppkey', 'int', upTo(10_000)],
    ['l_linenumber', 'int', '1 + (n + 3) % 4'],
    ['l_quantity', 'numeric(15,2)', `1 + ${upTo(49)}`],
    ['l_extendedprice', ...money(100_000)],
    ['l_discount', ...money(0.1)],
    ['l_tax', ...money(0.08)],
    ['l_returnflag', 'char(1)', oneOf('A', 'N', 'R')],
    ['l_linestatus', 'char(1)', oneOf('O', 'F')],
    ['l_shipdate', ...shipDay],
    ['l_commitdate', ...shipDay],
    ['l_receiptdate', ...shipDay],
    ['l_shipinstruct', 'varchar(25)', oneOf('DELIVER IN PERSON', 'COLLECT COD', 'NONE', 'TAKE BACK RETURN')],
    ['l_shipmode', 'varchar(10)', oneOf('AIR', 'MAIL', 'SHIP', 'TRUCK', 'RAIL', 'FOB', 'REG AIR')],
    ['l_comment', 'varchar(44)', `left(md5(n::text) || ' ' || md5((-n)::text), 10 + ${upTo(33)})`],
  ],
};

/** fact_sale with a change time, which the merge benchmark moves. */
export const CHANGING: Table = {
  name: 'changing',
  rows: 10_000_000,
  key: ['id'],
  indexed: ['changed'],
  columns: [
    ...saleColumns,
    ['changed', 'timestamp', "TIMESTAMP '2020-01-01' + make_interval(secs => n)", 'datetime(6)'],
  ],
};

export const UUID_KEYS: Table = {
  name: 'uuid_keys',
  rows: 3_000_000,
  key: ['id'],
  columns: [
    ['id', 'uuid', 'md5(n::text)::uuid', 'char(36)'],
    ['parent', 'uuid', 'md5((n / 8)::text)::uuid', 'char(36)'],
    ['serial', 'int', 'n'],
  ],
};

const sparse = (index: number): Column => {
  const [type, value] = [['int', upTo(1e6)], ['varchar(20)', 'left(md5(n::text), 12)'], money(1000), shipDay][
    index % 4
  ];
  return [`c${index}`, type, `CASE WHEN random() < 0.05 THEN ${value} END`];
};

export const SHAPES: Table[] = [
  {
    name: 'mostly_null',
    rows: 500_000,
    key: ['id'],
    columns: [id, ...Array.from({ length: 199 }, (_, index) => sparse(index))],
  },
  {
    name: 'long_text',
    rows: 200_000,
    key: ['id'],
    columns: [
      id,
      [
        'body',
        'text',
        `(SELECT string_agg(left(md5((n * word % 5000)::text), 3 + word % 7), ' ') FROM generate_series(1, 50 + n % 300) word)`,
      ],
      [
        'doc',
        'jsonb',
        `jsonb_build_object('user', n, 'agent', md5(n::text), 'tags', ARRAY['a', 'b', md5((n % 99)::text)], 'score', ${upTo(999)})`,
        'json',
      ],
    ],
  },
  UUID_KEYS,
  {
    name: 'wide_decimals',
    rows: 2_000_000,
    key: ['id'],
    columns: [
      id,
      ...['a', 'b', 'c'].map((name): Column => [
        name,
        'numeric(38,11)',
        `(${digits(27)} || '.' || ${digits(9)})::numeric`,
      ]),
    ],
  },
];

export const HUGE_VALUES: Table = {
  name: 'huge_values',
  rows: 500,
  key: ['id'],
  columns: [id, ['body', 'text', 'repeat(md5(n::text), 262144)', 'longtext']],
};

export const SMALL_TABLE_COUNT = 200;
export const SMALL_TABLE_ROWS = 1000;

/** Below 1, it shrinks the suites that take long, for a quick check of the suite itself. */
export const SCALE = Number(process.env.SLUICE_BENCH_SCALE ?? 1);

export const scaled = (amount: number): number => Math.ceil(amount * SCALE);
