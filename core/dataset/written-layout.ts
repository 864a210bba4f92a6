import type { ByteSource } from '../batch/bytes.ts';
import { detectFormat, loadFormat } from '../formats/registry.ts';
import type { DataFile, Layout } from './record.ts';

/**
 * The layout by which a file is read exactly as Sluice writes. Undefined for a file that describes itself or that
 * someone else saved, which is read as users' files are.
 */
export async function findWrittenLayout(file: DataFile, source: ByteSource): Promise<Layout | undefined> {
  const { recorded, ifCopy } = file;
  if (!ifCopy) return recorded?.layout;
  const format = { ...ifCopy.format, ...(await detectFormat(source)) };
  if (format.name !== ifCopy.format.name) return undefined;
  const { wasEdited } = await loadFormat(format.name);
  return (await wasEdited?.(source, format, ifCopy.fields)) ? undefined : { ...ifCopy, format };
}
