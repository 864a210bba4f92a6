import { findCurrent, listAncestry, listNewestFirst, MAIN, type Metadata } from '../../iceberg/metadata.ts';
import { REMOVED_KEY, ROWS_KEY, RUN_KEY } from '../../iceberg/state.ts';
import type { SnapshotReport } from '../../job/report.ts';

export function listHistory(metadata: Metadata): SnapshotReport[] {
  const ancestry = listAncestry(metadata, findCurrent(metadata));
  const refs = Object.entries(metadata.refs).filter(([name]) => name !== MAIN);
  const toCount = (text: string | undefined) => (text === undefined ? undefined : Number(text));
  return listNewestFirst(metadata).map((snapshot) => {
    const { 'snapshot-id': id, summary = {} } = snapshot;
    return {
      id: String(id),
      time: new Date(snapshot['timestamp-ms']).toISOString(),
      operation: summary.operation,
      state: snapshot === ancestry[0] ? 'current' : ancestry.includes(snapshot) ? 'ancestor' : 'aside',
      refs: refs.filter(([, ref]) => ref['snapshot-id'] === id).map(([name]) => name),
      run: summary[RUN_KEY],
      engine: summary['engine-name'] ?? (summary.trino_query_id ? 'trino' : undefined),
      rows: toCount(summary[ROWS_KEY]),
      removed: toCount(summary[REMOVED_KEY]),
    };
  });
}
