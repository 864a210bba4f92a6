// A file's stripes as a merge sees them: ranges to rule out by their bounds, and to carry over into a new file.
import type { ByteSource } from '../../batch/bytes.ts';
import { type Field, indexOfField, sameType } from '../../batch/types.ts';
import { readChunks } from '../byte-reader.ts';
import type { RowGroup, RowGroups } from '../format.ts';
import { Metadata, StripeStatistics, WRITER } from './messages.ts';
import { explained, openFile } from './reader.ts';
import { toBounds, toSummary } from './statistics.ts';
import { readMessage, type Stripe } from './tail.ts';
import { OrcWriter } from './writer.ts';

export async function listStripes(file: ByteSource): Promise<RowGroups> {
  const { tail, columns } = await openFile(file);
  const { footer, postScript, chunking, metadata } = tail;
  const fields = columns.map(({ field }) => field);
  const isOurs = footer.writer === WRITER.SLUICE;
  // The first writer's statistics were wrong.
  const hasStatistics = (postScript.writerVersion ?? 0) > 0 && metadata.end > metadata.start;
  const statistics = await explained(file, async () => {
    if (!hasStatistics) return [];
    const { stripes = [] } = Metadata.decode(
      await readMessage(file, metadata, chunking, postScript.metadataChecksum),
    );
    return stripes.length === tail.stripes.length
      ? stripes.map((each) => StripeStatistics.decode(each).columns)
      : [];
  });
  const describe = ({ start, end, rows, stated }: Stripe, index: number): RowGroup => ({
    section: { start, end },
    rows,
    bounds(name) {
      const at = indexOfField(fields, name);
      const own = at < 0 ? undefined : statistics[index]?.[columns[at].node.id];
      // Other writers' bounds are trusted for integers only: the rest depend on zones, calendars and orders.
      if (!own || !(isOurs || (fields[at].type.kind.startsWith('int') && own.int))) return undefined;
      return toBounds(
        toSummary(isOurs ? own : { numberOfValues: own.numberOfValues, int: own.int }, rows),
        fields[at].type,
      );
    },
    // Only a whole stripe of ours suits, with the writer's own columns and compression.
    async copyTo(writer, kept) {
      const own = statistics[index];
      if (!isOurs || !own || kept.rows < rows || !(writer instanceof OrcWriter)) return false;
      const { compression, blockBytes } = writer.settings;
      if (compression !== tail.compression || blockBytes !== postScript.compressionBlockSize) return false;
      if (!sameColumns(fields, writer.fields)) return false;
      const summaries = own.slice(1).map((column) => toSummary(column, rows));
      await writer.writeEncoded(stated, summaries, readChunks(file, start, end));
      return true;
    },
  });
  return { fields, ids: fields.map(() => undefined), rowGroups: tail.stripes.map(describe) };
}

function sameColumns(stored: readonly Field[], wanted: readonly Field[]): boolean {
  return (
    stored.length === wanted.length &&
    stored.every(({ name, type }, index) => name === wanted[index].name && sameType(type, wanted[index].type))
  );
}
