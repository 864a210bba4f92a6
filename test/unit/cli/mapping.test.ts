import { describe, expect, test } from 'vitest';
import { parseArguments } from '../../../cli/arguments.ts';
import { FLAGS } from '../../../cli/flags/table.ts';
import { jobFromArguments } from '../../../cli/job-from-arguments.ts';
import { buildJob } from '../../../cli/mapping/job.ts';
import { fileWith, URL, words } from './support.ts';

const build = (line, ...more) => buildJob(parseArguments(words(line, ...more)));
const importing = (line, ...more) => build(`import --connect ${URL} --table t ${line}`, ...more).job;
const exporting = (line, ...more) => build(`export --connect ${URL} --table t ${line}`, ...more).job;

describe('import', () => {
  test('the plainest command states nothing but its default format', () => {
    expect(importing('')).toStrictEqual({
      tool: 'import',
      from: { connect: URL, table: 't' },
      to: { defaultFormat: 'text' },
    });
  });

  test.each([
    ['--target-dir d --append', { directory: 'd', mode: 'append' }],
    [
      '--warehouse-dir w --delete-target-dir -fs s3://b',
      { warehouse: 'w', mode: 'overwrite', filesystem: 's3://b' },
    ],
    ['--as-textfile --as-parquetfile -z', { format: 'parquet', compression: 'default' }],
    ['--compression-codec org.apache.hadoop.io.compress.ZStandardCodec', { compression: 'zstd' }],
    ['-D mapred.output.compress=true -D mapred.output.compression.codec=gzip', { compression: 'gzip' }],
    ['-D parquet.compression=GZIP --as-parquetfile', { format: 'parquet', compression: 'gzip' }],
    ['--as-sequencefile --package-name com.shop', { format: 'sequencefile', recordName: 'com.shop.t' }],
    ['--hive-import --target-dir tmp --delete-target-dir', { table: {}, mode: 'append' }],
    [
      '--hive-import --hive-table lake.u --hive-overwrite',
      { table: { database: 'lake', name: 'u' }, mode: 'overwrite' },
    ],
    [
      '--hive-import --create-hive-table --external-table-dir e',
      { table: { ifExists: 'fail', location: 'e' }, mode: 'append' },
    ],
    [
      '--hive-import --map-column-hive a=DECIMAL(9,2),b=DECIMAL(5%2C1),c=STRING',
      { table: { columnTypes: { a: 'DECIMAL(9,2)', b: 'DECIMAL(5,1)', c: 'STRING' } }, mode: 'append' },
    ],
    [
      '--hive-import --hive-partition-key k --hive-partition-value a,b --partition-by shop,d=DAY(at)',
      {
        table: {},
        mode: 'append',
        partitions: [{ name: 'k', value: 'a,b' }, { name: 'shop' }, { name: 'd', column: 'at', unit: 'day' }],
      },
    ],
    [
      '--hcatalog-table u',
      { table: { name: 'u', mustExist: true }, mode: 'append', defaultFormat: 'parquet' },
    ],
    [
      '--hcatalog-table u --drop-and-create-hcatalog-table --hcatalog-partition-keys a,b --hcatalog-partition-values 1,2',
      {
        table: { name: 'u', ifExists: 'recreate' },
        mode: 'overwrite',
        defaultFormat: 'parquet',
        partitions: [
          { name: 'a', value: '1' },
          { name: 'b', value: '2' },
        ],
      },
    ],
    [
      '--mysql-delimiters --fields-terminated-by |',
      { text: { fieldSeparator: ',', lineSeparator: '\n', quote: "'", quoteAlways: false, escape: '\\' } },
    ],
    [
      '--optionally-enclosed-by \' --enclosed-by \\" --hive-drop-import-delims',
      { text: { quote: '"', quoteAlways: true, hiveDelimiterReplacement: '' } },
    ],
    ['--merge-key a,b', { mergeKey: ['a', 'b'] }],
  ])('%s', (line, to) => {
    expect(importing(line).to).toStrictEqual({ defaultFormat: 'text', ...to });
  });

  test.each([
    [
      "row format delimited null defined as ''",
      { format: 'text', text: { nullString: '', nullNonString: '' } },
    ],
    ['STORED AS TEXTFILE', { format: 'text' }],
    [
      'stored as parquet tblproperties ("parquet.compression"="GZIP");',
      { format: 'parquet', compression: 'gzip' },
    ],
    ['stored as orcfile', { format: 'orc' }],
    ['STORED AS ORC TBLPROPERTIES ("orc.compress"="ZLIB")', { format: 'orc', compression: 'deflate' }],
    [
      "row format delimited fields terminated by '\\t' location 's3://b/t'",
      { format: 'text', text: { fieldSeparator: '\t' }, table: { location: 's3://b/t' } },
    ],
  ])('the stanza %s', (stanza, to) => {
    expect(
      importing('--hcatalog-table u --create-hcatalog-table --hcatalog-storage-stanza', stanza).to,
    ).toMatchObject(to);
  });

  test.each([
    ['stored as orc tblproperties ("orc.compress"="LZO")', 'The codec "LZO"'],
    ['stored as orc tblproperties ("transactional"="true")', 'transactional'],
    ['stored as rcfile', 'STORED AS RCFILE is refused'],
    ['clustered by (id) into 4 buckets stored as parquet', 'clustered by (id) into 4 buckets'],
  ])('the stanza %s is refused', (stanza, message) => {
    expect(() =>
      importing('--hcatalog-table u --create-hcatalog-table --hcatalog-storage-stanza', stanza),
    ).toThrow(message);
  });

  test.each([
    ['--append --delete-target-dir', 'cannot be used together'],
    ['--target-dir a --warehouse-dir b', 'cannot be used together'],
    ['--query q', 'cannot be used together'],
    ['--password p --password-file f', 'cannot be used together'],
    ['--target-dir=', '--target-dir has an empty value'],
    ['--incremental append --check-column id --last-value=', '--last-value has an empty value'],
    ['--check-column id', 'needs both --incremental'],
    ['--incremental newest --check-column id', 'append or lastmodified'],
    ['-m four', '--num-mappers needs a number'],
    ['-m 0', 'at least 1'],
    ['--compression-codec org.apache.hadoop.io.compress.BZip2Codec', 'BZip2Codec" is refused'],
    ['--hive-import --hive-partition-key k', 'use --partition-by'],
    ['--hive-import --hive-table a.t --hive-database b', 'says database "a"'],
    ['--partition-by d=week(at)', 'hour, day, month or year'],
    ['--map-column-java a', 'COLUMN=TYPE'],
    ['--external-table-dir e', 'needs --hive-import'],
  ])('%s is refused', (line, message) => {
    expect(() => importing(line)).toThrow(message);
  });

  test('flags that do nothing in Sqoop either get a warning', () => {
    const options = parseArguments(
      words(
        `import --connect ${URL} --table t --target-dir d --hive-table u --append --merge-key id --incremental append --check-column ID`,
      ),
    );
    expect(buildJob(options).job.to).toStrictEqual({ directory: 'd', defaultFormat: 'text', mode: 'append' });
    expect(options.warnings).toEqual([
      expect.stringMatching(/^--hive-table has no/),
      expect.stringMatching(/^--merge-key has no/),
    ]);
  });

  test('--last-value binds a plain command, and only starts a job that is kept', () => {
    const line = `import --connect ${URL} --table t --incremental append --check-column id`;
    const start = { mode: 'append', checkColumn: 'id' };
    expect(build(line).job.incremental).toStrictEqual(start);
    expect(build(`${line} --last-value '7'`).job.incremental).toStrictEqual({
      ...start,
      lastValue: '7',
      resume: false,
    });
    expect(jobFromArguments(words(`${line} --last-value 7`)).incremental).toStrictEqual({
      ...start,
      lastValue: '7',
    });
  });

  test('flags win over the stages file', () => {
    const stages = fileWith(JSON.stringify({ runChecks: { minRows: 1, maxRejected: 2 } }));
    expect(importing(`--stages ${stages} --min-rows 5`).runChecks).toEqual({ minRows: 5, maxRejected: 2 });
    expect(() => importing(`--stages ${fileWith('{"from": {}}')}`)).toThrow('but not "from"');
    expect(() => importing(`--stages ${fileWith('{\n"forks": [],\n}')}`)).toThrow('not valid JSON at line 3');
  });
});

describe('passwords stay outside the job', () => {
  test.each([
    [() => `--connect ${URL} --username me --password hunter2`],
    [() => `--connect ${URL}?user=me&password=hunter2`],
    [() => '--connect jdbc:postgresql://me:hunter2@db.example/shop'],
    [
      () =>
        `--connect ${URL} --connection-param-file ${fileWith('# login\r\nuser = me\r\npassword: hunter2\r\n')}`,
    ],
  ])('case %#', (flags) => {
    const { job, password } = build(`import --table t ${flags()}`);
    expect([password, job.from.connect, job.from.username]).toEqual(['hunter2', URL, 'me']);
    expect(JSON.stringify(job)).not.toContain('hunter2');
    expect(() => jobFromArguments(words(`import --table t ${flags()}`))).toThrow('cannot hold a password');
  });
});

describe('export and merge', () => {
  test('input flags fall back to the output flags', () => {
    expect(
      exporting(
        '--export-dir d --fields-terminated-by ; --escaped-by # --input-escaped-by \\\\ --input-null-string \\\\N',
      ).from,
    ).toStrictEqual({
      directory: 'd',
      text: { fieldSeparator: ';', escape: '\\', nullString: '\\N' },
    });
  });

  test('a catalog table and its partition', () => {
    expect(
      exporting('--hcatalog-table lake.u --hive-partition-key k --hive-partition-value v').from,
    ).toStrictEqual({
      table: { database: 'lake', name: 'u' },
      partition: { k: 'v' },
    });
  });

  test('merge takes the flags of an old script', () => {
    expect(
      build('merge --new-data n --onto o --target-dir t --merge-key id --jar-file t.jar --class-name T').job,
    ).toStrictEqual({
      tool: 'merge',
      from: { newData: 'n', onto: 'o' },
      to: { directory: 't', mergeKey: ['id'] },
    });
    expect(() => build('merge --new-data n')).toThrow('merge needs --onto');
  });
});

describe('overrides', () => {
  const overridden = (saved, line) => buildJob(parseArguments([saved.tool, ...words(line)]), saved).job;

  test.each([
    () =>
      importing(
        '--hive-import --hive-overwrite --hive-partition-key k --hive-partition-value v --as-avrodatafile -z',
      ),
    () => importing('--hcatalog-table u --password-file f'),
    () => ({ tool: 'import', from: { link: 'shop', table: 't' }, to: {} }),
    () => exporting('--hcatalog-table u --update-key id --update-mode allowinsert'),
    () => exporting('--export-dir d'),
    () => build('merge --new-data n --onto o --target-dir t --merge-key id').job,
  ])('none leaves job %# as it is', (saved) => {
    expect(overridden(saved(), '')).toEqual(saved());
  });

  test('a setting replaces its alternatives', () => {
    const saved = importing('--warehouse-dir w --password-file f --null-string x');
    expect(overridden(saved, '--query q --target-dir d --password p --fields-terminated-by ;')).toStrictEqual(
      {
        tool: 'import',
        from: { connect: URL, query: 'q' },
        to: { directory: 'd', defaultFormat: 'text', text: { fieldSeparator: ';', nullString: 'x' } },
      },
    );
  });

  test('a partition value alone replaces the saved one', () => {
    const saved = importing(
      '--hive-import --hive-partition-key k --hive-partition-value 1 --partition-by shop',
    );
    expect(overridden(saved, '--hive-partition-value 2').to.partitions).toEqual([
      { name: 'k', value: '2' },
      { name: 'shop' },
    ]);
  });
});

// A flag that is added to the table, and then forgotten, would be ignored in silence.
describe.each([
  ['import', '--table t --hive-import --as-avrodatafile --incremental append --check-column id'],
  ['export', '--table t --hcatalog-table u --update-key id'],
])('every working flag of %s', (tool, base) => {
  const notInJob =
    /^(json|dry-run|verbose|stack|no-wait|meta-connect|help|throw-on-error|options-file|conf|tokenCacheFile|D|P|outdir|jar-file|autoreset-to-one-mapper)$/;
  const flags = FLAGS.filter(
    (flag) => flag.class === 'works' && flag.tools.includes(tool) && !notInJob.test(flag.name),
  );
  const outcome = (line) => {
    try {
      const options = parseArguments(words(line));
      return { ...buildJob(options), warnings: options.warnings };
    } catch (error) {
      return error.message;
    }
  };

  test('changes the job, or is answered', () => {
    const plain = [
      `${tool} --connect ${URL} ${base}`,
      `${tool} --connect ${URL} --table t ${tool === 'export' ? '--export-dir d' : ''}`,
    ];
    const ignored = flags.filter(({ name, value }) =>
      plain.every(
        (line) =>
          JSON.stringify(outcome(`${line} --${name} ${value && '7'}`)) === JSON.stringify(outcome(line)),
      ),
    );
    expect(ignored.map(({ name }) => name)).toEqual([]);
  });
});

test('an HCatalog import drops delimiters in any format', () => {
  const { converters, to } = importing('--hcatalog-table u --hive-delims-replacement _');
  expect([converters, to.text]).toEqual([[{ type: 'one-line', with: '_' }], {}]);
});

test('-m is a whole number, and is lowered to the limit', () => {
  expect(importing('-m 500').driver).toEqual({ mappers: 256 });
  expect(() => importing('-m 1.5')).toThrow('--num-mappers needs a whole number, not "1.5".');
});

test('a list of quoted names keeps its outer quotes', () => {
  expect(importing('--columns "a","B"').from.columns).toEqual(['"a"', '"B"']);
});

test('flags with no meaning may follow a lone --', () => {
  expect(importing('-- --schema s --verbose --direct').from.schema).toBe('s');
});

test.each(['--import', 'import'])('job --create NAME %s names the missing --', (word) => {
  expect(() => jobFromArguments(['job', '--create', 'j', word])).toThrow(/after a lone --/);
});

test.each([
  ['', 'is empty'],
  ['{\r\n// masks\r\n}', 'not valid JSON at line 2'],
  [
    '{"converters": [{"type": "drop", "columns": ["a"]}],\n"converters": []}',
    '"converters" a second time at line 2',
  ],
  ['{"checks": [{"type": "range", "column": "a",\n"min": 0.1234567890123456789}]}', 'exactly, at line 2'],
  ['{"checks": [{"type": "range", "column": "a", "min": null}]}', 'checks.0.min cannot be null'],
  ['{"checks": [{"type": "Range"}]}', 'checks.0.type must be one of not-null, range,'],
  [
    '{"checks": [{"type": "range", "colum": "a"}]}',
    'checks.0.column is missing; checks.0 has no setting "colum"',
  ],
  ['{"converters": [{"type": "drop", "columns": "a"}]}', 'columns must be a list in [ ]'],
  ['{"converters": [{"type": "drop", "columns": []}]}', 'columns cannot be empty'],
  [
    '{"runChecks": {"minRows": -1, "maxDropPercent": 101}}',
    'at least 0; runChecks.maxDropPercent must be at most 100',
  ],
  ['{"forks": [{"name": "f", "to": {"text": {"quote": "ab"}}}]}', 'quote must be one character'],
])('the stages file %j is refused', (content, message) => {
  expect(() => importing(`--stages ${fileWith(content)}`)).toThrow(message);
});
