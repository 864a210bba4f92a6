import type { Entry } from '../store/store.ts';
import type { DataFile, KeyRange, Layout } from './record.ts';

/** `layout` is an index into the list's layouts. A file with one and no `rows` may be a copy. */
type PackedFile = Entry & { layout?: number; rows?: number; keyRange?: KeyRange };

/** Files as JSON that holds each layout once. */
export interface PackedFiles {
  layouts: Layout[];
  files: PackedFile[];
}

export function packFiles(files: readonly DataFile[]): PackedFiles {
  const layouts: Layout[] = [];
  const indexes = new Map<Layout | string, number>();
  const indexOfLayout = (layout: Layout): number => {
    const text = indexes.has(layout) ? layout : JSON.stringify(layout);
    const index = indexes.get(text) ?? layouts.push(layout) - 1;
    indexes.set(text, index).set(layout, index);
    return index;
  };
  const pack = ({ recorded, ifCopy, ...entry }: DataFile): PackedFile => {
    const layout = recorded?.layout ?? ifCopy;
    return layout ? { ...entry, ...recorded, layout: indexOfLayout(layout) } : entry;
  };
  return { files: files.map(pack), layouts };
}

export function unpackFiles({ layouts, files }: PackedFiles): DataFile[] {
  return files.map(({ layout, rows, keyRange, ...entry }) => {
    if (layout === undefined) return entry;
    if (rows === undefined) return { ...entry, ifCopy: layouts[layout] };
    return { ...entry, recorded: { rows, keyRange, layout: layouts[layout] } };
  });
}
