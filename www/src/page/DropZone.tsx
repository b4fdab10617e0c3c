import { useEffect, useState } from 'preact/hooks';

/** A file input. A drop anywhere on the page counts too, where the browser would otherwise open the file. */
export function DropZone({ compact, onFile }: { compact: boolean; onFile(file: File): void }) {
  const [dragging, setDragging] = useState(false);
  const take = (files: FileList | null | undefined) => files?.[0] && onFile(files[0]);

  useEffect(() => {
    const listening = new AbortController();
    const listen = (type: 'dragover' | 'dragleave' | 'drop') => {
      const handle = (event: DragEvent) => {
        event.preventDefault();
        setDragging(type === 'dragover');
        if (type === 'drop') take(event.dataTransfer?.files);
      };
      addEventListener(type, handle, { signal: listening.signal });
    };
    for (const type of ['dragover', 'dragleave', 'drop'] as const) listen(type);
    return () => listening.abort();
  }, []);

  return (
    <label class="drop-zone" data-compact={compact} data-dragging={dragging}>
      <input
        type="file"
        onChange={({ currentTarget }) => {
          take(currentTarget.files);
          // So that picking the same file again is a change.
          currentTarget.value = '';
        }}
      />
      <strong>{compact ? 'Drop another model' : 'Drop a .pt2, TorchScript or .onnx file here'}</strong>
      <span class="muted">
        or <span class="link">choose a file</span>
      </span>
    </label>
  );
}
