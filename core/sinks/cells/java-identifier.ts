import { JAVA_WORDS } from '../../formats/avro/schema.ts';

/** Java's white space, which lacks the spaces that do not break. */
const SPACE = /(?![\u00a0\u2007\u202f])[\p{Z}\t-\r\x1c-\x1f]/gu;
const START = /^[\p{L}\p{Nl}\p{Sc}\p{Pc}]/u;
const PART = /[\p{L}\p{Nl}\p{Sc}\p{Pc}\p{Nd}\p{Mc}\p{Mn}\p{Cf}\p{Cc}]/u;

/** A column's qualifier in Sqoop is the name of its field in the generated class. */
export function toJavaIdentifier(name: string): string {
  // By UTF-16 units, as Sqoop does, so a letter that takes two becomes two underscores.
  const cleaned = name.replace(SPACE, '').replace(/[^]/g, (unit) => (PART.test(unit) ? unit : '_'));
  const isTaken = JAVA_WORDS.has(cleaned) || cleaned === 'Text' || cleaned === 'PROTOCOL_VERSION';
  return !START.test(cleaned) || isTaken || name.startsWith('_') ? `_${cleaned}` : cleaned;
}
