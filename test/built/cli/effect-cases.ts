// One case for each flag and property that is classed as working: a command line, the value that the flag is added
// with, and what the run then shows and otherwise does not. effects.test.ts has the tables and the words in capitals.
//
// `before` are commands or SQL that precede the run, `files` lie in its directory, and `without` stands in for the
// flag in the run that lacks it.
import { sqoopJar } from '../merge/sqoop-jar.ts';
import { sqoopSequenceFile } from './old-files.ts';

const PETS = 'import DB --table pets';
const NAMES = `${PETS} --columns id,name`;
const NOTES = 'import DB --table notes';
const HIVE = `${NAMES} --hive-import`;
const CREATE = `${NAMES} --hcatalog-table t --create-hcatalog-table`;
const MANY = 'import DB --table many';
const OWN = 'import DB --table OWN --target-dir out';
const APPEND = `${OWN} --incremental append --check-column id`;
const CHANGES = `${OWN} --incremental lastmodified --check-column at --append`;
const EXPORT = 'export DB --table OWN --columns id,name';
const FROM = `${EXPORT} --export-dir in`;
const TIMES = 'export DB --table OWN --columns id,at --export-dir in';
const MERGE = 'merge --merge-key id';
const SAVE = `job --create j -- import LOGIN --password-file password --table pets --columns id,name --append`;
const ICEBERG = `${NAMES} --as-iceberg`;
const SYNC = 'sync DB --schema other';
// These stop short of a cluster. test/kafka has the effects there.
const TO_TOPIC = `${PETS} --to l/t`;
const ON_S3 = `${NAMES} --target-dir s3://b/t`;
const SPIED = `${ON_S3} -D fs.s3a.endpoint=SPY`;

const rows = (values) => `INSERT INTO OWN (id, name) VALUES ${values}`;
const input = (content, more = {}) => ({ files: { 'in/a': content }, ...more });
const stages = (settings) => ({ files: { stages: settings } });
const loaded = { before: [`${HIVE} --where id=1`] };
const loadedTwice = { before: [ICEBERG, ICEBERG] };
const sides = { before: [`${NAMES} --target-dir a`, `${NAMES} --target-dir b --where id=1`] };
const saved = { before: [SAVE] };
const dropsNameless = stages({ checks: [{ type: 'not-null', column: 'name', onFail: 'drop' }] });
const tellsBatches = {
  files: {
    stages: { checks: [{ type: 'module', module: 'm.js' }] },
    'm.js': `export default () => (rows) => {
      console.log('a batch of', rows.column('id').length);
      return rows.column('id').map(() => true);
    };`,
  },
};

// prettier-ignore
export const FLAG_CASES = {
  connect: ['list-tables --username USER --password PASSWORD', 'URL', /^pets$/m],
  link: ['list-tables', 'l', /^pets$/m, { before: ['link --create l LOGIN --password-file password'] }],
  username: ['list-tables --connect URL --password PASSWORD', 'USER', /^pets$/m],
  password: ['list-tables LOGIN', 'PASSWORD', /^pets$/m],
  P: ['list-tables LOGIN', '', /^pets$/m],
  'password-file': ['list-tables LOGIN', 'password', /^pets$/m],
  'password-alias': ['list-tables LOGIN', 'alias', /^pets$/m],
  'connection-param-file': ['list-tables DB', 'p', /^elsewhere$/m, { files: { p: 'currentSchema=other' } }],
  schema: ['list-tables DB', 'other', /^elsewhere$/m],

  table: ['import DB', 'notes', 'notes/part-m-00000: 1,', { without: '--table pets' }],
  query: ['import DB --target-dir q', '"SELECT 6 * 7"', 'q/part-m-00000: 42\n', { without: '--table pets' }],
  columns: [PETS, 'name,id', ': Ann,1\n'],
  where: [NAMES, 'id=2', ': 2,Bo\n'],
  'exclude-tables': ['import-all-tables DB --schema other', 'elsewhere', 'Imported 0 rows'],
  'map-column-java': [`${PETS} --columns id`, 'id=Double', ': 1.0\n'],
  unrepresentable: ['import DB --table odd', 'null', ': null\n'],

  'num-mappers': [MANY, '2', '2 files'],
  'split-by': [`${MANY} --dry-run`, 'back', /WHERE.*"back" </],
  'split-limit': [MANY, '5000', '8 files'],
  'boundary-query': [`${MANY} -m 2 --split-by id --dry-run`, '"SELECT 0, 1000"', /"id" < '?50\d\b/],
  consistency: [MANY, 'per-split', 'consistency: per-split'],
  'relaxed-isolation': ['import MYSQL --table pending', '', ': 1\n'],
  'fetch-size': [`${NAMES} --stages stages`, '2', 'a batch of 2', tellsBatches],
  'max-rows-per-second': [`${NAMES} --stages stages`, '2', /a batch of 1.* in [1-9]\d*\.\d+ s/s, tellsBatches],

  'target-dir': [NAMES, 'out', 'out/part-m-00000: 1,Ann'],
  'warehouse-dir': [NAMES, 'w', 'w/pets/part-m-00000: 1,Ann'],
  'lake-link': [NAMES, 'l', 'lake/pets/part-m-00000: 1,Ann', { before: ['link --create l --location lake'] }],
  append: [NAMES, '', 'pets holds 4 lines', { files: { 'pets/old': '0,Zed\n' } }],
  'delete-target-dir': [NAMES, '', 'pets holds 3 lines', { files: { 'pets/old': '0,Zed\n' } }],
  'partition-by': [NAMES, 'name', 'pets/name=Ann/part-m-00000: 1\n'],
  'empty-partition': [`${HIVE} --hive-partition-key p --hive-partition-value=`, 'null', 'p=__HIVE_DEFAULT_PARTITION__'],
  'overwrite-partitions': [`${NAMES} --partition-by name --where id=1`, '', /name=Ann holds 1 lines.*name=Bo holds 1 lines/s, {
    before: [`${NAMES} --partition-by name`], without: '--append',
  }],

  'as-textfile': [CREATE, '', 'part-m-00000: 1\x01Ann'],
  'as-parquetfile': [NAMES, '', '.parquet: PAR1'],
  'legacy-parquet': [`${PETS} --as-parquetfile`, '', 'INT96'],
  'as-orcfile': [NAMES, '', '.orc: ORC'],
  'as-avrodatafile': [NAMES, '', '.avro: Obj\x01'],
  'as-jsonlines': [NAMES, '', '.jsonl: {"id":1,"name":"Ann"}'],
  'as-sequencefile': [NAMES, '', 'part-m-00000: SEQ\x06'],
  compress: [NAMES, '', '.gz: \x1f\x8b'],
  'compression-codec': [NAMES, 'zstd', '.zst: \x28\xb5\x2f\xfd'],

  'fields-terminated-by': [NAMES, ';', '1;Ann'],
  'lines-terminated-by': [NAMES, ';', '1,Ann;2'],
  'enclosed-by': [NAMES, '~', '~1~,~Ann~'],
  'optionally-enclosed-by': [NOTES, '~', '1,~a,b\nc~'],
  'escaped-by': [NOTES, '~', '1,a~,b~\nc'],
  'mysql-delimiters': [NOTES, '', "1,'a,b\nc'"],
  'null-string': [NAMES, 'none', '3,none'],
  'null-non-string': [PETS, 'none', '3,null,none'],
  'hive-drop-import-delims': [NOTES, '', 'a,bc'],
  'hive-delims-replacement': [NOTES, '_', 'a,b_c'],
  'input-fields-terminated-by': [FROM, ';', 'row 1|a|', input('1;a\n')],
  'input-lines-terminated-by': [FROM, ';', 'row 2|b|', input('1,a;2,b;')],
  'input-enclosed-by': [FROM, '~', 'row 1|a|', input('~1~,~a~\n')],
  'input-optionally-enclosed-by': [FROM, '~', 'row 1|a|', input('1,~a~\n')],
  'input-escaped-by': [FROM, '~', 'row 1|a,b|', input('1,a~,b\n')],
  'input-null-string': [FROM, 'none', 'row 1|NULL|', input('1,none\n')],
  'input-null-non-string': [FROM, 'none', 'row NULL|a|', input('none,a\n')],

  'input-writer': [FROM, 'psql-csv', 'row 1|NULL|', input('1,\n')],
  'input-encoding': [FROM, 'windows-1252', 'row 1|é|', input(Buffer.from('1,é\n', 'latin1'))],
  'skip-lines': [FROM, '1', 'Exported 1 row ', input('1,a\n2,b\n')],
  'input-calendar': [`${TIMES} --input-time-zone UTC`, 'julian', '|0999-12-27 00:00:00|', input(sqoopSequenceFile({ at: Date.UTC(1000, 0) }))],
  'input-time-zone': [TIMES, 'Asia/Tokyo', '|1970-01-01 09:00:00|', input(sqoopSequenceFile({ at: 0 }))],
  'input-side': [`${MERGE} --new-data in --onto pets --target-dir m --skip-lines 1`, 'onto', /^m holds 3 lines/m, {
    files: { 'in/a': '1,a\n2,b\n', 'pets/a': 'title\n3,c\n' }, before: [`${NAMES} --where 1=0 --append`],
  }],

  'hive-import': [NAMES, '', 'catalog/default/pets.json'],
  'hive-database': [HIVE, 'd', 'warehouse/d.db/pets/part-m-00000'],
  'hive-table': [HIVE, 't', 'warehouse/t/part-m-00000'],
  'hive-overwrite': [HIVE, '', 'pets holds 3 lines', loaded],
  'create-hive-table': [HIVE, '', /status 1.*exists already/s, loaded],
  'external-table-dir': [HIVE, 'e', /^e\/part-m-00000/m],
  'hive-partition-key': [`${HIVE} --hive-partition-value v`, 'k', 'pets/k=v/part', { without: '--hive-partition-key j' }],
  'hive-partition-value': [`${HIVE} --hive-partition-key k`, 'v', 'pets/k=v/part', { without: '--hive-partition-value w' }],
  'map-column-hive': [HIVE, 'id=BIGINT', '"type":"bigint"'],

  'hcatalog-table': [NAMES, 'pets', 'warehouse/pets holds 4 lines', loaded],
  'hcatalog-database': [CREATE, 'd', 'warehouse/d.db/t/part-m-00000'],
  'create-hcatalog-table': [`${NAMES} --hcatalog-table t`, '', 'catalog/default/t.json'],
  'drop-and-create-hcatalog-table': [`${NAMES} --hcatalog-table pets`, '', 'ParquetHiveSerDe', loaded],
  'hcatalog-storage-stanza': [CREATE, '"stored as avro"', 'AvroSerDe'],
  'hcatalog-partition-keys': [`${CREATE} --hcatalog-partition-values 1,2`, 'a,b', 't/a=1/b=2/part', { without: '--hcatalog-partition-keys b,a' }],
  'hcatalog-partition-values': [`${CREATE} --hcatalog-partition-keys a,b`, '1,2', 't/a=1/b=2/part', { without: '--hcatalog-partition-values 2,1' }],

  incremental: [`${PETS} --check-column seen --last-value 2024-01-02`, 'lastmodified', '2,Bo', { without: '--incremental append' }],
  'check-column': ['import DB --table many --columns id,back --incremental append --last-value 39999', 'back', ': 1,40000\n', { without: '--check-column id' }],
  'last-value': [`${NAMES} --incremental append --check-column id`, '2', ': 3,null\n'],
  'incremental-overlap': [`${CHANGES} --dry-run`, '2000000000', /SELECT.*"at" >= \D*19\d\d-/, {
    before: ["INSERT INTO OWN VALUES (1, 'a', localtimestamp - interval '1 minute')", `${CHANGES} FLAG`],
  }],
  reload: [APPEND, '', ': 1,new', { before: [rows("(1, 'old')"), APPEND, "UPDATE OWN SET name = 'new'"] }],
  'trust-checkpoint': [APPEND, '', ': 21,next', { before: [
    "ALTER TABLE OWN ADD PRIMARY KEY (id); INSERT INTO OWN SELECT n, 'old' FROM generate_series(1, 20) n", APPEND,
    'DELETE FROM OWN WHERE id > 15', APPEND, rows("(16, 'other'), (21, 'next')"),
  ] }],
  'delete-missing': [`${OWN} --merge-key id`, '', '1 deleted', { before: [rows("(1, 'a')"), OWN, 'DELETE FROM OWN'] }],
  'as-iceberg': [NAMES, '', 'version-hint.text'],
  catalog: [ICEBERG, 'SPY', 'answered HTTP 403'],
  'catalog-warehouse': [`${ICEBERG} --catalog SPY`, 'north', 'config?warehouse=north'],
  'catalog-secret': [`${ICEBERG} --catalog SPY`, 'file:token', 'Bearer mine', { files: { token: 'mine' } }],
  'catalog-sigv4': [`${ICEBERG} --catalog SPY`, 'glue', '/glue/aws4_request'],
  'catalog-principal': [`${HIVE} --catalog thrift://SPY`, 'hive/_HOST@A', 'Kerberos', { env: { KRB5CCNAME: 'FILE:none', KRB5_CONFIG: 'none' } }],
  'catalog-tls': [`${HIVE} --catalog thrift://SPY`, '', 'NODE_EXTRA_CA_CERTS'],
  'catalog-framed': [`${HIVE} --catalog thrift://SPY`, '', 'or is over 100 MB'],
  snapshot: [`${EXPORT} --hcatalog-table pets`, 'gone', 'no snapshot, branch or tag "gone"', loadedTwice],
  rollback: ['table', 'pets', 'is back at snapshot', loadedTwice],
  topic: ['export --link l --export-dir in', 't', 'no link'],
  'value-format': [TO_TOPIC, 'avro', 'needs --schema-registry'],
  'schema-registry': [`${TO_TOPIC} --value-format avro`, 'r', 'no link'],
  'to-value-format': [TO_TOPIC, 'avro', 'needs --schema-registry'],
  'to-schema-registry': [`${TO_TOPIC} --value-format avro`, 'r', 'no link'],
  'value-schema': [PETS, 'id=int32', 'is for an import from Kafka'],
  'start-at': ['import --link l --topic t', 'soon', 'which is no time'],
  'max-records': ['import --link l --topic t', '0', 'must be at least 1'],
  'consumer-group': [PETS, 'g', 'is for an import from Kafka'],
  'accept-lost': [PETS, '', 'is for an import from Kafka'],
  'record-key': [`${TO_TOPIC} --merge-key id`, 'id', 'cannot be used together'],
  to: ['table --rollback pets', 'gone', 'no snapshot, branch or tag "gone"', loadedTwice],
  compact: ['table', 'pets', '2 old files removed', loadedTwice],
  purge: ['table', 'pets', '2 old files removed', loadedTwice],
  'merge-key': [HIVE, 'id', 'pets holds 3 lines', loaded],
  'new-data': [`${MERGE} --onto b --target-dir m`, 'a', /^m holds 3 lines/m, { ...sides, without: '--new-data b' }],
  onto: [`${MERGE} --new-data b --target-dir m`, 'a', /^m holds 3 lines/m, { ...sides, without: '--onto b' }],

  'export-dir': [EXPORT, 'other', 'row 2|b|', { files: { 'in/a': '1,a\n', 'other/a': '2,b\n' }, without: '--export-dir in' }],
  call: ['export DB --export-dir in', 'OWN_add', 'row 1|called a|', input('1,a\n', {
    before: ["CREATE PROCEDURE OWN_add(id int, name text) LANGUAGE sql AS $$ INSERT INTO OWN VALUES (id, 'called ' || name) $$"],
    without: '--table OWN --columns id,name',
  })],
  'update-key': [FROM, 'id', /^rows:\nrow 1\|new\|/m, input('1,new\n', { before: [rows("(1, 'old')")] })],
  'update-mode': [`${FROM} --update-key id`, 'allowinsert', 'row 1|a|', input('1,a\n')],
  'staging-table': [FROM, 'OWN_staging', /row 1\|a\|.*_staging/, input('1,a\n', { before: ['CREATE TABLE OWN_staging (id int, name text)'] })],
  replace: [FROM, '', /^rows:\nrow 2\|new\|/m, input('2,new\n', { before: [rows("(1, 'old')")] })],
  'create-table': ['export DB --table OWN_new --columns id,name --export-dir in', '', 'was created', input('1,a\n')],
  'clear-staging-table': [`${FROM} --staging-table OWN_staging`, '', 'row 1|a|', input('1,a\n', {
    before: ["CREATE TABLE OWN_staging AS SELECT 9 AS id, 'left'::text AS name"],
  })],
  'commit-per-split': [`${FROM} -m 2`, '', /status 1.*row 1\|a+\|/s, {
    files: { 'in/a': `1,${'a'.repeat(1 << 20)}\n`, 'in/b': `2,${'b'.repeat(1 << 20)}\n` },
    before: [`CREATE FUNCTION OWN_late() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        FOR i IN 1..40 LOOP EXIT WHEN EXISTS (SELECT FROM OWN WHERE id = 1); PERFORM pg_sleep(0.25); END LOOP;
        RAISE 'refused'; END $$;
      CREATE TRIGGER late AFTER INSERT ON OWN FOR EACH ROW WHEN (NEW.id = 2) EXECUTE PROCEDURE OWN_late()`],
  }],

  validate: [FROM, '', /status 1.*--validate failed/s, input('1,a\n', { before: [
    `CREATE FUNCTION OWN_skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
      CREATE TRIGGER skip BEFORE INSERT ON OWN FOR EACH ROW EXECUTE PROCEDURE OWN_skip()`,
  ] })],
  stages: [NAMES, 'stages', 'pets holds 2 lines', dropsNameless],
  'commit-policy': [`${MANY} --stages stages`, 'successful', 'many/part-m-00000', stages({ checks: [{ type: 'range', column: 'id', max: 39_999 }] })],
  'min-rows': [NAMES, '4', 'status 1'],
  'max-rejected': [`${NAMES} --stages stages`, '0', 'status 1', dropsNameless],
  'max-drop-percent': [`${NAMES} --delete-target-dir --where id=1`, '50', /status 1.*pets holds 3 lines/s, { before: [NAMES] }],

  'class-name': [`${NAMES} --as-avrodatafile`, 'Pet', '"name":"Pet"'],
  'package-name': [`${NAMES} --as-sequencefile`, 'com.shop', 'com.shop.pets'],
  'jar-file': [`${MERGE} --new-data a --onto b --target-dir m --class-name t`, 't.jar', /^m holds 2 lines/m, {
    files: { 'a/a': 'x,1\n', 'b/a': 'y,1\nz,2\n', 't.jar': sqoopJar('t', { name: 'String', id: 'Integer' }) },
  }],
  outdir: ['codegen DB --table pets', 'src', 'src/pets.ts: '],

  create: ['job -- import --link l --table t', 'k', 'home/jobs/k.json', { without: '--create j' }],
  update: ['job -- import --link l --table other', 'j', '"table":"other"', { ...saved, without: '--create j' }],
  show: ['job', 'j', 'db.table = pets', { ...saved, without: '--list' }],
  delete: ['job', 'j', /^(?!.*home\/jobs\/j\.json)/s, { ...saved, without: '--list' }],
  list: ['job', '', 'Available jobs:\n  j\n', { ...saved, without: '--show j' }],
  exec: ['job', 'j', 'pets holds 3 lines', { ...saved, without: '--show j' }],
  history: ['job', 'j', /succeeded +3 /, { before: [SAVE, 'job --exec j'], without: '--show j' }],
  jobs: ['status', '', /LAG.*\nj +succeeded +\S+ +\d+ s +3\n/, { before: [SAVE, 'job --exec j'] }],
  'max-connections': ['link --create l LOGIN', '3', '"maxConnections":3'],
  tables: ['sync DB --schema other', 'x*', 'matches --tables'],
  changes: [SYNC, 'log', 'wal_level'],
  'unbounded-log': [`${SYNC} --changes log`, '', /wal_level(?!.*max_slot_wal_keep_size)/],
  'keep-deleted': [`${SYNC} --dry-run`, '', '_deleted_at'],
  drop: [SYNC, '', 'nothing to remove'],
  every: [`${SYNC} --reload`, '1', 'is for one run'],
  'scan-every': [SYNC, '0', 'scanEveryHours'],
  limit: ['status', '1', /LAST VALUE\n.*succeeded.*\n(?!.*succeeded)/, sides],
  location: ['link --create l', 's3://b/p', '"location":"s3://b/p"', { without: '--location p' }],
  connectors: ['link', '', /^postgresql +connect/m, { without: '--list' }],

  json: [NAMES, '', '"rows":3'],
  'dry-run': [NAMES, '', /^(?!.*part-m-).*SELECT/s],
  verbose: [NAMES, '', /SELECT.*pets/],
  stack: ['import --link sea --table pets --target-dir OWN', 'STACK', 'Imported 3 rows to s3://'],
  'no-wait': ['import --link sea --table pets --target-dir OWN --stack STACK', '', /^status 0\n\d{14}-\w+\n(?!.*Imported)/s],
  'meta-connect': [SAVE, 'shared', 'shared/jobs/j.json'],
  fs: [NAMES, 'root', 'root/pets/part-m-00000'],
  'options-file': [NAMES, 'options', ': 2,Bo\n', { files: { options: '--where\nid = 2\n' } }],
  conf: [NAMES, 'c', 'part-m-00000.deflate', { files: { c: '<configuration><property name="mapred.output.compress" value="true"/></configuration>' } }],
  tokenCacheFile: [`${NAMES} --target-dir webhdfs://127.0.0.1:1/t`, 'password', 'Cannot read the token file'],
  D: [NAMES, 'fs.default.name=root', 'root/pets/part-m-00000'],
  help: [NAMES, '', /^(?!.*part-m-).*usage: sluice import/s],
  'throw-on-error': ['import DB --table absent', '', /^ +at /m],
};

// prettier-ignore
export const PROPERTY_CASES = {
  'fs.defaultFS': [NAMES, 'root', 'root/pets/part-m-00000'],
  'dfs.replication': [`${NAMES} --dry-run`, '2', 'Hadoop: dfs.replication = "2"'],
  'sqoop.metastore.client.autoconnect.url': [SAVE, 'shared', 'shared/jobs/j.json'],
  'mapreduce.output.fileoutputformat.compress': [NAMES, 'true', '.deflate: \x78'],
  'mapreduce.output.fileoutputformat.compress.codec': [`${NAMES} -z`, 'org.apache.hadoop.io.compress.SnappyCodec', '.snappy: '],
  'parquet.compression': [`${PETS} --as-parquetfile`, 'gzip', 'GZIP'],
  'avro.output.codec': [`${NAMES} --as-avrodatafile`, 'snappy', 'avro.codec\x0csnappy'],
  'fs.s3a.access.key': [`${SPIED} -D fs.s3a.secret.key=s`, 'MINE', 'Credential=MINE/'],
  'fs.s3a.secret.key': [SPIED, 'mine', 'signed with the key "mine"'],
  'fs.s3a.session.token': [SPIED, 'mine', 'token mine'],
  'fs.s3a.endpoint': [ON_S3, 'SPY', 'Credential='],
  'fs.s3a.endpoint.region': [SPIED, 'eu-west-1', '/eu-west-1/s3/'],
};
