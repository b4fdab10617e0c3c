import { useEffect, useRef, useState } from 'preact/hooks';
import type { Arrival } from '../ui/arrivals.ts';
import type { Given } from '../ui/companions.ts';

/** A folder with more than this was dropped by mistake. The files that lie highest are kept. */
const MAX_FILES = 5000;

async function entriesIn(folder: FileSystemDirectoryEntry): Promise<FileSystemEntry[]> {
  const reader = folder.createReader();
  const entries: FileSystemEntry[] = [];
  for (;;) {
    // Each call gives only some of them.
    const some = await new Promise<FileSystemEntry[]>((resolve) => reader.readEntries(resolve, () => resolve([])));
    if (some.length === 0 || entries.push(...some) > MAX_FILES)
      return entries.filter(({ name }) => !name.startsWith('.'));
  }
}

async function filesBelow(folder: FileSystemDirectoryEntry): Promise<Given[]> {
  const files: Given[] = [];
  const pending: FileSystemEntry[] = [folder];
  for (const entry of pending) {
    if (entry.isDirectory) {
      if (pending.length < MAX_FILES) pending.push(...(await entriesIn(entry as FileSystemDirectoryEntry)));
      continue;
    }
    const file = await new Promise<File | undefined>((resolve) =>
      (entry as FileSystemFileEntry).file(resolve, () => resolve(undefined)),
    );
    if (file) files.push({ path: entry.fullPath.slice(1), file });
  }
  return files;
}

/** The items can be asked only during the event. */
async function filesOf({ items }: DataTransfer): Promise<Given[]> {
  const each = Array.from(items, (item) => {
    const entry = item.webkitGetAsEntry();
    if (entry?.isDirectory) return filesBelow(entry as FileSystemDirectoryEntry);
    const file = item.getAsFile();
    return file ? [{ path: file.name, file }] : [];
  });
  return (await Promise.all(each)).flat();
}

/** Takes files and folders that are dropped anywhere, which the browser would otherwise open. Tells whether some hover. */
export function useDrop(onFiles: (files: Given[], point: Arrival['point']) => void): boolean {
  const [isDragging, setDragging] = useState(false);
  const latest = useRef(onFiles);
  latest.current = onFiles;
  useEffect(() => {
    const listening = new AbortController();
    const { signal } = listening;
    const handle = async (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes('Files')) return;
      event.preventDefault();
      setDragging(event.type === 'dragover');
      if (event.type !== 'drop') return;
      const files = await filesOf(event.dataTransfer);
      latest.current(files, { x: event.clientX, y: event.clientY });
    };
    for (const type of ['dragover', 'dragleave', 'drop'] as const) addEventListener(type, handle, { signal });
    // A view that takes a drop itself keeps it from bubbling.
    addEventListener('drop', () => setDragging(false), { signal, capture: true });
    return () => listening.abort();
  }, []);
  return isDragging;
}
