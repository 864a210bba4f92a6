// What each column of a file is, in the terms of a batch.
import type { ColumnType, Field, ScalarType } from '../../batch/types.ts';
import type { StoredField } from '../named-columns.ts';
import { decimalType } from '../stored-values.ts';
import { type Footer, type Type, TYPE_KINDS, type TypeKind } from './messages.ts';
import { INSTANT_KEY, KINDS } from './schema.ts';
import { unsupported } from './tail.ts';

const MOST_DEPTH = 100;
const SPARK_TYPE_KEY = 'spark.sql.catalyst.type';
const ACID_COLUMNS = 'operation,originaltransaction,bucket,rowid,currenttransaction,row';
const STRING = { kind: 'string' } as const;

/** One column of the file's tree. */
export interface Node {
  id: number;
  /** Absent for one that is newer than Sluice. */
  kind: TypeKind | undefined;
  children: Node[];
  /** Of a struct's children. */
  names: string[];
  /** What a column with no children is read as. */
  type: ScalarType;
  /** Of a CHAR. */
  length?: number;
  /** The intervals that Spark stores as integers. */
  interval?: 'months' | 'micros';
}

export interface StoredColumn extends StoredField {
  node: Node;
}

export function storedColumns({ types = [] }: Footer): StoredColumn[] {
  const root = buildTree(types);
  if (root.kind !== 'STRUCT') throw unsupported('A file whose rows are not structs', 'Write it as a table.');
  if (root.names.join().toLowerCase() === ACID_COLUMNS && root.children[5].kind === 'STRUCT') {
    const wayOut = 'Have Hive copy its rows to a table that is not transactional.';
    throw unsupported('A file of a transactional (ACID) Hive table', wayOut);
  }
  return root.children.map((node, index) => ({ node, ...describe(root.names[index], node) }));
}

export function listNodes(node: Node): Node[] {
  return [node, ...node.children.flatMap(listNodes)];
}

function describe(name: string, node: Node): StoredField {
  const nodes = listNodes(node);
  const text: Field = { name, type: STRING };
  if (nodes.some(({ kind }) => !kind)) return { field: text, unsupported: 'of an unknown type' };
  if (nodes.some(({ kind, children }) => kind === 'STRUCT' && children.length === 0))
    return { field: text, unsupported: 'a struct with no fields' };
  const isList = node.kind === 'LIST' && nodes.length === 2;
  if (nodes.length > 1 && !isList) return { field: { ...text, nested: true } };
  const type: ColumnType = isList ? { kind: 'list', element: nodes[1].type } : node.type;
  return { field: { name, type } };
}

/** The types lie in the order of a walk from the root, which also rules out a circle. */
function buildTree(types: readonly Type[]): Node {
  let next = 0;
  const build = (id: number, depth: number): Node => {
    if (id !== next++ || id >= types.length) throw new Error('its types are no tree');
    if (depth > MOST_DEPTH)
      throw unsupported(`A type of more than ${MOST_DEPTH} levels`, 'Write it as text.');
    const { kind: number = 0, subtypes = [], fieldNames: names = [] } = types[id];
    const kind = TYPE_KINDS.at(number);
    const counts: Partial<Record<TypeKind, number>> = {
      LIST: 1,
      MAP: 2,
      STRUCT: names.length,
      UNION: subtypes.length || 1,
    };
    if (kind && subtypes.length !== (counts[kind] ?? 0))
      throw new Error('a type has the wrong number of parts');
    const children = subtypes.map((child) => build(child, depth + 1));
    return { id, kind, children, names, ...findMeaning(kind, types[id]) };
  };
  return build(0, 0);
}

function findMeaning(kind: TypeKind | undefined, stated: Type): Pick<Node, 'type' | 'interval' | 'length'> {
  const { precision, scale = 0, attributes = [] } = stated;
  const attribute = (name: string) =>
    Buffer.from(attributes.find(({ key }) => key === name)?.value ?? []).toString();
  const inSpark = attribute(SPARK_TYPE_KEY);
  if (kind === 'LONG' && inSpark === 'timestamp_ntz') return { type: { kind: 'timestamp', utc: false } };
  if ((kind === 'LONG' || kind === 'INT') && inSpark.startsWith('interval '))
    return { type: STRING, interval: kind === 'INT' ? 'months' : 'micros' };
  switch (kind) {
    case 'DECIMAL':
      if (precision! > 38) throw new Error(`a decimal has ${precision} digits`);
      // Hive before 0.13 stated no precision.
      return { type: precision ? decimalType(precision, scale) : decimalType(38, 18) };
    case 'TIMESTAMP':
    case 'TIMESTAMP_INSTANT':
      return { type: { kind: 'timestamp', utc: kind !== 'TIMESTAMP' || attribute(INSTANT_KEY) === 'true' } };
    case 'CHAR':
      return { type: STRING, length: stated.maximumLength ?? 0 };
    case 'GEOMETRY':
    case 'GEOGRAPHY':
      return { type: { kind: 'binary' } };
    default: {
      const [own] = Object.entries(KINDS).find(([, each]) => each === kind && each !== 'LIST') ?? ['string'];
      return { type: { kind: own } as ScalarType };
    }
  }
}
