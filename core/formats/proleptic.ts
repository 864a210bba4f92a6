/**
 * The metadata by which a file says that its days before 1582 are on the proleptic Gregorian calendar. Without
 * it Hive takes them for Julian ones, and Spark 3 refuses to guess. Spark asks only which of its versions wrote a
 * file, and 3.1 is the first that is proleptic in every type.
 */
export const PROLEPTIC_KEYS = {
  'writer.date.proleptic': 'true',
  'writer.proleptic': 'true',
  'org.apache.spark.version': '3.1.0',
};
