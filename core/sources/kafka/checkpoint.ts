// What a target remembers of its topics, in the notes of its commits.
import { isDeepStrictEqual } from 'node:util';
import type { Json } from '../../dataset/record.ts';
import { RELOAD } from '../../dataset/reload-advice.ts';
import type { TargetState } from '../../dataset/target-state.ts';
import { FORMAT_VERSION, parseVersioned, type Versioned } from '../../store/versioned.ts';
import { quoted, SluiceError } from '../../support/errors.ts';
import type { ValueColumn } from './values/format.ts';
import type { ByPart } from './values/index.ts';

/** No topic has a colon in its name. */
const TOPIC_PREFIX = 'kafka:topic:';
export const COLUMNS_NOTE = 'kafka:columns';

export interface TopicCheckpoint {
  cluster: string;
  topicId: string;
  /** For each partition, the next offset to read, and the bytes for each offset in the last run that read any. */
  offsets: number[];
  sizes: (number | null)[];
  /** For a merge: all tombstones before this time, in epoch milliseconds, have been applied. */
  caughtUpMs?: number;
  /** For a merge: the columns that the records' keys have turned out not to be. */
  keysDifferFrom?: string[];
}

type Notes = Pick<TargetState, 'notes' | 'location'>;

export const toTopicNote = (topic: string): string => TOPIC_PREFIX + topic;

export function toNote(content: object): Json {
  return JSON.parse(JSON.stringify({ ...content, formatVersion: FORMAT_VERSION })) as Json;
}

function readNote<Content>({ notes, location }: Notes, name: string): Content | undefined {
  if (!Object.hasOwn(notes, name)) return undefined;
  const bytes = Buffer.from(JSON.stringify(notes[name]));
  const { formatVersion: _, ...content } = parseVersioned<Versioned>(
    bytes,
    `The note ${quoted(name)} of ${location}`,
  );
  return content as Content;
}

export function listCheckpointedTopics({ notes }: Notes): string[] {
  return Object.keys(notes).flatMap((name) =>
    name.startsWith(TOPIC_PREFIX) ? name.slice(TOPIC_PREFIX.length) : [],
  );
}

/** One read feeds all branches, so they must all stand at the same offsets. */
export function readCheckpoint([main, ...forks]: Notes[], topic: string): TopicCheckpoint | undefined {
  const read = (target: Notes) => readNote<TopicCheckpoint>(target, toTopicNote(topic));
  const place = (target: Notes) => [read(target)?.topicId, read(target)?.offsets];
  const other = forks.find((fork) => !isDeepStrictEqual(place(fork), place(main)));
  if (!other) return read(main);
  const problem = `The fork at ${other.location} has not got as far in the topic ${quoted(topic)} as ${main.location}, or has got further.`;
  throw new SluiceError('USAGE', problem, `Make the fork a job of its own. ${RELOAD}`);
}

export function readColumns(target: Notes): ByPart<ValueColumn[]> | undefined {
  return readNote(target, COLUMNS_NOTE);
}
