import { type ComponentChildren, createContext } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { formatShape } from '../ui/format.ts';
import { kindOfFile } from './inputs/choice.ts';
import type { Dims } from './tensors.ts';

/** Whether something around the view takes the files that no card wants. The page does, and a preview does not. */
export const PassesDrops = createContext(false);

interface Props {
  side: 'Input' | 'Output';
  name: string;
  type: string;
  dims: Dims;
  /** Tells whether the card has a use for the file. */
  take(file: File): boolean;
  /** Says what the card takes. */
  refuse(): void;
  children: ComponentChildren;
}

/** The card of one input or output. It takes a file that is dropped on it, and leaves models and their files to the page. */
export function TensorCard({ side, name, type, dims, take, refuse, children }: Props) {
  const [isTarget, setTarget] = useState(false);
  const passesDrops = useContext(PassesDrops);

  function hover(event: DragEvent) {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    event.stopPropagation();
    setTarget(true);
  }

  function drop(event: DragEvent) {
    const [file, ...others] = Array.from(event.dataTransfer?.files ?? []);
    if (!file) return;
    event.preventDefault();
    setTarget(false);
    if (passesDrops && others.length > 0) return;
    if (take(file)) return event.stopPropagation();
    // A value that was aimed at one input must not end up in another.
    const kind = kindOfFile(file);
    if (passesDrops && (side === 'Output' || !kind || kind === 'text')) return;
    event.stopPropagation();
    refuse();
  }

  return (
    <section
      class={isTarget ? 'card try-card target' : 'card try-card'}
      aria-label={`${side} ${name}`}
      onDragOver={hover}
      onDragLeave={() => setTarget(false)}
      onDrop={drop}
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
