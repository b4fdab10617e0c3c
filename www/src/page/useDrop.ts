import { useEffect, useState } from 'preact/hooks';

/** Takes files that are dropped anywhere, which the browser would otherwise open. Tells whether some hover. */
export function useDrop(onFiles: (files: [File, ...File[]]) => void): boolean {
  const [isDragging, setDragging] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const { signal } = listening;
    const handle = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes('Files')) return;
      event.preventDefault();
      setDragging(event.type === 'dragover');
      const [first, ...others] = Array.from(event.dataTransfer.files);
      if (first && event.type === 'drop') onFiles([first, ...others]);
    };
    for (const type of ['dragover', 'dragleave', 'drop'] as const) addEventListener(type, handle, { signal });
    // A view that takes a drop itself keeps it from bubbling.
    addEventListener('drop', () => setDragging(false), { signal, capture: true });
    return () => listening.abort();
  }, []);
  return isDragging;
}
