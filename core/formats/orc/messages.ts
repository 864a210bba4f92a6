// The parts of orc_proto.proto that Sluice uses.
import { bool, bytes, double, fixed32, message, sint, string, uint, type ValueOf } from './protobuf.ts';

export const MAGIC = 'ORC';

/** Type.Kind, by its number. */
// prettier-ignore
export const TYPE_KINDS = [
  'BOOLEAN', 'BYTE', 'SHORT', 'INT', 'LONG', 'FLOAT', 'DOUBLE', 'STRING', 'BINARY', 'TIMESTAMP', 'LIST', 'MAP', 'STRUCT',
  'UNION', 'DECIMAL', 'DATE', 'VARCHAR', 'CHAR', 'TIMESTAMP_INSTANT', 'GEOMETRY', 'GEOGRAPHY',
] as const;
export type TypeKind = (typeof TYPE_KINDS)[number];

export const STREAM = { PRESENT: 0, DATA: 1, LENGTH: 2, DICTIONARY_DATA: 3, SECONDARY: 5, ROW_INDEX: 6 };
export const ENCODING = { DIRECT: 0, DICTIONARY: 1, DIRECT_V2: 2, DICTIONARY_V2: 3 };
export const CALENDAR = { JULIAN_GREGORIAN: 1, PROLEPTIC_GREGORIAN: 2 };
/** Sluice has no registered code. Readers take an unknown one for a writer that has none of the known faults. */
export const WRITER = { JAVA: 0, PRESTO: 2, TRINO: 4, SLUICE: 0x534c };

/** ORC has no checksums. Ours are CRC-32s in a field that the format leaves unused, and so other readers skip. */
const checksum: [number, typeof fixed32] = [7000, fixed32];

export const ColumnStatistics = message({
  numberOfValues: [1, uint],
  int: [2, message({ minimum: [1, sint], maximum: [2, sint] })],
  double: [3, message({ minimum: [1, double], maximum: [2, double], sum: [3, double] })],
  string: [4, message({ minimum: [1, bytes], maximum: [2, bytes], sum: [3, sint], upperBound: [5, bytes] })],
  bucket: [5, message({ count: [1, uint, 'repeated'] })],
  decimal: [6, message({ minimum: [1, string], maximum: [2, string] })],
  date: [7, message({ minimum: [1, sint], maximum: [2, sint] })],
  binary: [8, message({ sum: [1, sint] })],
  timestamp: [9, message({ minimumUtc: [3, sint], maximumUtc: [4, sint] })],
  hasNull: [10, bool],
});
export type ColumnStatistics = ValueOf<typeof ColumnStatistics>;

export const RowIndex = message({
  entries: [1, message({ positions: [1, uint, 'repeated'], statistics: [2, ColumnStatistics] }), 'repeated'],
});

const ColumnEncoding = message({ kind: [1, uint], dictionarySize: [2, uint] });
export type ColumnEncoding = ValueOf<typeof ColumnEncoding>;

export const StripeFooter = message({
  streams: [1, message({ kind: [1, uint], column: [2, uint], length: [3, uint], checksum }), 'repeated'],
  columns: [2, ColumnEncoding, 'repeated'],
  writerTimezone: [3, string],
});

const Pair = message({ key: [1, string], value: [2, bytes] });

const Type = message({
  kind: [1, uint],
  subtypes: [2, uint, 'repeated'],
  fieldNames: [3, string, 'repeated'],
  maximumLength: [4, uint],
  precision: [5, uint],
  scale: [6, uint],
  attributes: [7, Pair, 'repeated'],
});
export type Type = ValueOf<typeof Type>;

/** Its checksum is that of the stripe's footer. */
const StripeInformation = message({
  offset: [1, uint],
  indexLength: [2, uint],
  dataLength: [3, uint],
  footerLength: [4, uint],
  numberOfRows: [5, uint],
  checksum,
});
export type StripeInformation = ValueOf<typeof StripeInformation>;

export const StripeStatistics = message({ columns: [1, ColumnStatistics, 'repeated'] });

/** Each of its stripes is a StripeStatistics, which stays encoded since a wide table has many. */
export const Metadata = message({ stripes: [1, bytes, 'repeated'] });

export const Footer = message({
  headerLength: [1, uint],
  contentLength: [2, uint],
  stripes: [3, StripeInformation, 'repeated'],
  types: [4, Type, 'repeated'],
  metadata: [5, Pair, 'repeated'],
  numberOfRows: [6, uint],
  /** Each is a ColumnStatistics. */
  statistics: [7, bytes, 'repeated'],
  rowIndexStride: [8, uint],
  writer: [9, uint],
  encryption: [10, message({ variants: [3, bytes, 'repeated'] })],
  calendar: [11, uint],
  softwareVersion: [12, string],
});
export type Footer = ValueOf<typeof Footer>;

/** Its checksum is that of the file's footer, and the second that of the metadata. */
export const PostScript = message({
  footerLength: [1, uint],
  compression: [2, uint],
  compressionBlockSize: [3, uint],
  version: [4, uint, 'repeated'],
  metadataLength: [5, uint],
  writerVersion: [6, uint],
  checksum,
  metadataChecksum: [7001, fixed32],
  magic: [8000, string],
});
export type PostScript = ValueOf<typeof PostScript>;
