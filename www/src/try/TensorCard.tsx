import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { formatShape } from '../ui/format.ts';
import type { Dims } from './tensors.ts';

interface Props {
  side: 'Input' | 'Output';
  name: string;
  type: string;
  dims: Dims;
  onFiles(files: File[]): void;
  children: ComponentChildren;
}

/** The card of one input or output. It takes the files that are dropped on it, which the page would open as a model. */
export function TensorCard({ side, name, type, dims, onFiles, children }: Props) {
  const [isTarget, setTarget] = useState(false);
  const taking = (isOver: boolean, action?: (files: File[]) => void) => (event: DragEvent) => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    event.stopPropagation();
    setTarget(isOver);
    action?.(Array.from(event.dataTransfer.files));
  };
  return (
    <section
      class={isTarget ? 'card try-card target' : 'card try-card'}
      aria-label={`${side} ${name}`}
      onDragOver={taking(true)}
      onDragLeave={() => setTarget(false)}
      onDrop={taking(false, onFiles)}
    >
      <div class="row try-heading">
        <h3 class="mono">{name}</h3>
        <span class="badge">{type}</span>
        <span class="muted">{formatShape(dims)}</span>
      </div>
      {children}
    </section>
  );
}
