import type { Entry } from '../store/store.ts';
import type { DataFile, KeyRange, Layout } from './record.ts';
import { Numbering } from './summary.ts';

/** `layout` is an index into the list's layouts. A file with one and no `rows` may be a copy. */
type PackedFile = Entry & { layout?: number; rows?: number; keyRange?: KeyRange };

/** Files as JSON that holds each layout once. */
export interface PackedFiles {
  layouts: Layout[];
  files: PackedFile[];
}

export function packFiles(files: readonly DataFile[]): PackedFiles {
  const layouts = new Numbering<Layout>();
  const pack = ({ recorded, ifCopy, ...entry }: DataFile): PackedFile => {
    const layout = recorded?.layout ?? ifCopy;
    return layout ? { ...entry, ...recorded, layout: layouts.assign(layout) } : entry;
  };
  return { files: files.map(pack), layouts: layouts.items };
}

export function unpackFiles({ layouts, files }: PackedFiles): DataFile[] {
  return files.map(({ layout, rows, keyRange, ...entry }) => {
    if (layout === undefined) return entry;
    if (rows === undefined) return { ...entry, ifCopy: layouts[layout] };
    return { ...entry, recorded: { rows, keyRange, layout: layouts[layout] } };
  });
}
