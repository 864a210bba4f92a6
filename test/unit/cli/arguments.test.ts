import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { parseArguments } from '../../../cli/arguments.ts';
import { FLAGS, spelling } from '../../../cli/flags/table.ts';
import { readSettingsFile } from '../../../cli/settings-file.ts';
import { parseOptionsFile } from '../../../cli/local-files.ts';
import { parseDelimiter, unescapeJava } from '../../../cli/mapping/text.ts';
import { SluiceError } from '../../../core/support/errors.ts';
import { fileWith, words } from './support.ts';

const parse = (line, ...more) => parseArguments(words(line, ...more));

function messageOf(...args) {
  try {
    parseArguments(args);
  } catch (error) {
    return error.message;
  }
  throw new Error('The arguments were accepted.');
}

describe('spellings', () => {
  test.each(['-m 3', '--m 3', '-m3', '--m=3', '--num-mappers 3', '-num-mappers 3', '--num-mappers=3'])(
    '%s',
    (line) => {
      expect(parse(`import ${line}`).number('num-mappers')).toBe(3);
    },
  );

  test('a repeated flag keeps its first value, with a warning', () => {
    const options = parse('import -table a --table b');
    expect(options.text('table')).toBe('a');
    expect(options.warnings).toEqual(['--table is repeated; its first value counts.']);
  });

  test('a value loses one pair of double quotes, unless it is attached with =', () => {
    const options = parse('import --table "a" --enclosed-by " --where="b"="c"');
    expect(['table', 'enclosed-by', 'where'].map((name) => options.text(name))).toEqual([
      'a',
      '"',
      '"b"="c"',
    ]);
  });

  test('values may be empty or start with a dash, and blank words are skipped', () => {
    const options = parse('import --last-value -5', ' ', '', ' --null-string', '', '--null-non-string', '-');
    expect(Object.fromEntries(options.values)).toEqual({
      'last-value': ['-5'],
      'null-string': [''],
      'null-non-string': ['-'],
    });
  });

  test.each([['-D', 'fs.defaultFS=s3://a=b'], ['-Dfs.defaultFS=s3://a=b'], ['-D fs.default.name=s3://a=b']])(
    '%s',
    (...args) => {
      expect(parse('import', ...args).filesystem).toBe('s3://a=b');
    },
  );

  test('--schema follows a lone --, and nothing else does', () => {
    expect(parse('import --table t -- --schema sales').text('schema')).toBe('sales');
    expect(() => parse('import -- --where x')).toThrow('Put --where before it');
  });

  test('job keeps what follows -- for the other tool, and takes its verb without dashes', () => {
    const options = parse('job create nightly -- import -- --schema s');
    expect([options.text('create'), options.rest]).toEqual(['nightly', words('import -- --schema s')]);
  });
});

describe('mistakes', () => {
  test.each([
    ['import –table t', /typographic dash.*Did you mean --table\?/],
    ['import —target-dir t', /Did you mean --target-dir\?/],
    ['import -–split-by t', /Did you mean --split-by\?/],
    ['import –m 1', /Did you mean -m\?/],
    ['import --tabel t', /Did you mean --table\?/],
    ['import --Table t', /Did you mean --table\?/],
    ['import --Direct', /Did you mean --direct\?/],
    ['import --as-parquet', /Did you mean --as-parquetfile\?/],
    ['import --hive_import', /Did you mean --hive-import\?/],
    ['import --zzzzzzzz', /sluice help import/],
    ['import --export-dir d', /import has no flag --export-dir. It belongs to export/],
    ['import --table --append', /--table needs a value/],
    ['import --append=false', /--append takes no value/],
    ['import --where id > 5', /Unrecognized argument ">" after --where/],
    ['improt', /Did you mean import\?/],
    ['--table t', /The tool comes first/],
    ['import-mainframe', /import-mainframe is refused/],
  ])('%s', (line, message) => {
    expect(() => parse(line)).toThrow(message);
  });

  test.each([
    ['-phunter2'],
    ['--pasword=hunter2'],
    ['--passwordhunter2'],
    ['--password hunter2'],
    ['–password hunter2'],
    ['--password', 'two', 'hunter2'],
    ['-P', 'hunter2'],
    ['jdbc:mysql://me:hunter2@host/db'],
    ['-D', 'fs.s3a.bucket.b.secret.key=hunter2'],
    ['--accumulo-password', 'two', 'hunter2'],
  ])('a misplaced password is not repeated: %s', (...args) => {
    expect(messageOf('import', ...args)).not.toContain('hunter2');
  });

  test('any words give options or a SluiceError', () => {
    const word = fc.oneof(
      fc.string(),
      fc.constantFrom('--', '-', '-D', '=', ...FLAGS.map(({ name }) => spelling(name))),
    );
    const outcome = (args) => {
      try {
        return parseArguments(['import', ...args]).tool === 'import';
      } catch (error) {
        return error instanceof SluiceError;
      }
    };
    fc.assert(fc.property(fc.array(word, { maxLength: 4 }), outcome), { seed: 4, numRuns: 2000 });
  });
});

describe('classes', () => {
  test.each(FLAGS.filter((flag) => flag.class === 'refused'))(
    '--$name is refused by name',
    ({ name, value }) => {
      expect(() => parse(`import --${name} ${value && 'x'}`)).toThrow(`${spelling(name)} is refused`);
    },
  );

  test("Sqoop's default validator is accepted", () => {
    expect(parse('import --validator org.apache.sqoop.validation.RowCountValidator').has('validator')).toBe(
      true,
    );
  });

  test.each([
    'sqoop.bigdecimal.format.string=false',
    'sqoop.avro.logical_types.decimal.enable=false',
    'sqoop.made.up=1',
    'mapreduce.output.basename=orders',
    'fs.s3a.server-side-encryption-algorithm=SSE-KMS',
    'mapreduce.map.java.opts=-Duser.timezone=GMT+8',
    'user.timezone=Asia/Tokyo',
  ])('-D %s would change the result', (property) => {
    expect(() => parse(`import -D ${property}`)).toThrow(`-D "${property.split('=')[0]}" is refused`);
  });

  test.each([
    'mapreduce.job.queuename=etl',
    'mapreduce.map.java.opts=-Xmx2g',
    'org.apache.sqoop.splitter.allow_text_splitter=true',
    'sqoop.avro.logical_types.decimal.enable=true',
    'sqoop.export.records.per.statement=1',
  ])('-D %s has no meaning', (property) => {
    expect(parse('import -D', property)).toEqual(parse('import'));
  });

  test("S3 properties become the SDK's variables", () => {
    expect(parse('import -Dfs.s3a.access.key=id -Dfs.s3a.endpoint=s3.example').environment).toEqual({
      AWS_ACCESS_KEY_ID: 'id',
      AWS_ENDPOINT_URL_S3: 'https://s3.example',
    });
  });
});

describe('options files', () => {
  const lines = [
    '# nightly',
    'import',
    '',
    '  --table  ',
    '"order lines"',
    '--where',
    'a = 1 \\',
    "  AND b LIKE 'x%'",
  ];

  test.each([
    ['LF', lines.join('\n')],
    ['BOM and CRLF', `\ufeff${lines.join('\r\n')}\r\n`],
    ['CR', lines.join('\r')],
  ])('expand in place, the tool included: %s', (_, text) => {
    expect(parse('--options-file', fileWith(text), '-m', '1')).toEqual(
      parse('import --table', 'order lines', '--where', "a = 1 AND b LIKE 'x%'", '-m', '1'),
    );
  });

  test.each([
    ['import\n--table\n"orders', /Line 3 .* quote at one end/],
    ['import\n--where\n"a \\\nb"', /Line 3 .* continues a quoted value/],
    ['import\n--table \\', /no line to join/],
    ['import\n--table orders', /two lines of an options file/],
    ['import\n--options-file\nother', /cannot name another/],
    [Buffer.from('\ufeffimport', 'utf16le'), /not UTF-8/],
  ])('%j is refused', (text, message) => {
    expect(() => parse('--options-file', fileWith(text))).toThrow(message);
  });

  test('quoted lines come back as they were', () => {
    const value = fc.string().filter((text) => !/[\r\n]/.test(text));
    const roundTrip = (values) => {
      expect(parseOptionsFile(values.map((each) => `'${each}'`).join('\n'), 'file')).toEqual(values);
    };
    fc.assert(fc.property(fc.array(value), roundTrip), { seed: 4 });
  });
});

describe('escapes', () => {
  test.each([
    [',', ','],
    ['||', '|'],
    ['\\', '\\'],
    ['\\\\', '\\'],
    ['\\t', '\t'],
    ['\\"', '"'],
    ['\\0', '\0'],
    ['\\01', '\x01'],
    ['\\001', '\x01'],
    ['\\0001', '\x01'],
    ['\\054', ','],
    ['\\0x1F', '\x1f'],
    ['þ', 'þ'],
  ])('the delimiter %s', (text, character) => {
    expect(parseDelimiter('--flag', text)).toBe(character);
  });

  test.each(['', '\\1', '\\x01', '\\u0001', '\\r\\n', '\\09', '😀'])(
    'the delimiter %j is refused',
    (text) => {
      expect(() => parseDelimiter('--flag', text)).toThrow('--flag');
    },
  );

  test.each([
    ['\\\\N', '\\N'],
    ['\\N', '\\N'],
    ['a\\tb', 'a\tb'],
    ['\\u00e9\\101', 'éA'],
    ['\\\\\\\\N', '\\\\N'],
  ])('the token %s', (text, token) => {
    expect(unescapeJava(text)).toBe(token);
  });
});

test('an accent apart from its letter is refused in files, unless it is escaped', () => {
  const loose = 'Zürich'.normalize('NFD');
  expect(() => parseOptionsFile(`# ${loose}\n--where\ncity = '${loose}'`, 'file')).toThrow(/Line 3 .*NFD/);
  const read = (value) => readSettingsFile('job file', fileWith(`{\n"where": "${value}"}`));
  expect(() => read(loose)).toThrow(/NFD.*line 2/);
  expect([read('Zu\\u0308rich').where, read('Zürich x́').where]).toEqual([loose, 'Zürich x́']);
});

test.each([
  ['import --table t --verbose', '1'],
  ['export --table t -- --schema s --verbose', '1'],
  ['job --exec nightly --verbose', '1'],
  ['import --table t', ''],
])('%s leaves SLUICE_VERBOSE as %j', (line, value) => {
  vi.stubEnv('SLUICE_VERBOSE', '');
  parseArguments(line.split(' ')).setEnvironment();
  expect(process.env.SLUICE_VERBOSE).toBe(value);
  vi.unstubAllEnvs();
});
